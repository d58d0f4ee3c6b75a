import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

/** A file, or with no contents a folder. A folder comes before what is in it. */
export interface Entry {
  path: string;
  mode: number;
  contents?: Buffer;
}

/** Everything under a folder, with links followed, since a mounted ConfigMap or Secret is made of them. */
export function readTree(root: string, folder = ""): Entry[] {
  return (
    readdirSync(join(root, folder))
      // The kubelet's own bookkeeping in such a mount.
      .filter((name) => !name.startsWith(".."))
      .toSorted()
      .flatMap((name) => {
        const path = join(folder, name);
        const stats = statSync(join(root, path));
        const mode = stats.mode & 0o777;
        if (stats.isDirectory()) return [{ path, mode }, ...readTree(root, path)];
        if (!stats.isFile()) throw new Error(`${join(root, path)} is neither a file nor a folder`);
        return [{ path, mode, contents: readFileSync(join(root, path)) }];
      })
  );
}

export function haveSameContents(a: Entry[], b: Entry[]): boolean {
  const matches = (entry: Entry, other: Entry | undefined): boolean =>
    entry.path === other?.path && (entry.contents ? other.contents?.equals(entry.contents) === true : !other.contents);
  return a.length === b.length && a.every((entry, index) => matches(entry, b[index]));
}
