/**
 * Data settings, and what a program has stored under them. `place` is a prefix or a data directory. `key` is the key
 * that encrypts, or 0 for none, and a pod that has one has all the earlier ones and identity too. `minor` is the version.
 */

/** What an edit can do to the settings. */
export const CHANGES = {
  place: (data, edit) => ({ ...data, place: edit }),
  "first-place": (data) => ({ ...data, place: 0 }),
  "add-key": (data) => ({ ...data, key: Math.min(data.key + 1, 2) }),
  "drop-keys": (data) => ({ ...data, key: 0 }),
  upgrade: (data) => ({ ...data, minor: data.minor + 1 }),
  downgrade: (data) => ({ ...data, minor: Math.max(data.minor - 1, 0) }),
};

export function canRead(reader, written) {
  return reader.place === written.place && reader.key >= written.key && reader.minor >= written.minor;
}

export class StoredData {
  #written = new Set();

  add(data) {
    this.#written.add(data);
  }

  /** A person who has had a revision accepted has given up what it cannot read. */
  abandonFor(accepted) {
    for (const written of this.unreadableBy(accepted)) this.#written.delete(written);
  }

  unreadableBy(reader) {
    return [...this.#written].filter((written) => !canRead(reader, written));
  }
}
