import { renameSync, type Stats, statSync } from "node:fs";
import { cachedByStamp, stampOf, unlessAbsent } from "../fs/files.ts";
import { EMPTY_JOURNAL, type Journal } from "../policy/journal.ts";
import { messageOf } from "../text.ts";
import type { Layout } from "./layout.ts";
import { FIRST_FORMAT, parseRecord, writeRecordOrSpare } from "./record-file.ts";
import { journalSchema, STATE_FORMAT } from "./state-format.ts";
import { format1Schema } from "./state-format-1.ts";

const parseJournal = cachedByStamp((path) =>
  parseRecord(path, { [FIRST_FORMAT]: format1Schema, [STATE_FORMAT]: journalSchema }),
);

/** A target's journal. Nothing that is wrong with the file can stop the work: the journal then lives in memory. */
export class StateFile {
  /** The journal as last read or saved. It is ours until someone else writes the file. */
  #held?: { journal: Journal; stamp?: string };
  #unreadable = false;
  /** The resource folder does not hold what memory does. */
  isBehind = false;

  constructor(
    private readonly paths: Pick<Layout, "state" | "spareState">,
    private readonly warn: (problem: string | undefined) => void = () => {},
  ) {}

  load(): { journal: Journal; stamp?: string } {
    let stamp: string | undefined;
    try {
      const file = this.#latestFile();
      stamp = stampOf(file?.stats);
      if (file && !(this.isBehind && this.#held?.stamp === stamp)) {
        this.#held = { journal: parseJournal(file.path, file.stats), stamp };
        this.#unreadable = false;
        this.isBehind = file.path !== this.paths.state;
      }
      if (!file && this.#held) this.isBehind = true;
    } catch (error) {
      this.#unreadable = true;
      this.warn(`cannot use ${this.paths.state} (${messageOf(error)}); going by the manifests alone`);
    }
    return { journal: this.#held?.journal ?? EMPTY_JOURNAL, stamp };
  }

  remember(journal: Journal): void {
    this.#held = { journal, stamp: this.load().stamp };
    this.isBehind = true;
  }

  save(journal: Journal): void {
    const { state, spareState } = this.paths;
    try {
      // It may be a newer release's, so it is kept.
      if (this.#unreadable) unlessAbsent(() => renameSync(state, `${state}.unreadable`));
      this.#unreadable = false;
      writeRecordOrSpare(state, spareState, journal, STATE_FORMAT);
      this.#held = { journal };
      this.isBehind = false;
      this.warn(undefined);
    } catch (error) {
      this.warn(`cannot write ${state} (${messageOf(error)}); going on from memory`);
      this.remember(journal);
    }
  }

  #latestFile(): { path: string; stats: Stats } | undefined {
    return [this.paths.state, this.paths.spareState]
      .flatMap((path) => {
        const stats = statOf(path);
        return stats ? [{ path, stats }] : [];
      })
      .toSorted((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)[0];
  }
}

function statOf(path: string): Stats | undefined {
  return unlessAbsent(() => statSync(path, { throwIfNoEntry: false }));
}
