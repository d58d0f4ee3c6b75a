import { renameSync, type Stats, statSync } from "node:fs";
import { cachedByStamp, stampOf, unlessAbsent } from "../fs/files.ts";
import { EMPTY_RECORD, LOST_RECORD } from "../policy/record.ts";
import { messageOf } from "../text.ts";
import { NO_HISTORY, type Stored } from "./history.ts";
import type { Layout } from "./layout.ts";
import { parseRecord, writeRecordOrSpare } from "./record-file.ts";
import { format1Schema } from "./state-format-1.ts";
import { format2Schema } from "./state-format-2.ts";
import { format3Schema, STATE_FORMAT } from "./state-format-3.ts";

const FORMATS = { 1: format1Schema, 2: format2Schema, [STATE_FORMAT]: format3Schema };
const parseState = cachedByStamp((path) => parseRecord(path, FORMATS));

/** A target's record and history. Nothing that is wrong with the file can stop the work: they then live in memory. */
export class StateFile {
  /** As last read or saved. It is ours until someone else writes the file. */
  #held?: { stored: Stored; stamp?: string };
  #unreadable = false;
  /** The resource folder does not hold what memory does. */
  isBehind = false;

  constructor(
    private readonly paths: Pick<Layout, "state" | "spareState">,
    private readonly warn: (problem: string | undefined) => void = () => {},
  ) {}

  load(): Stored & { stamp?: string } {
    let stamp: string | undefined;
    try {
      const file = this.#latestFile();
      stamp = stampOf(file?.stats);
      if (file && !(this.isBehind && this.#held?.stamp === stamp)) {
        this.#held = { stored: parseState(file.path, file.stats), stamp };
        this.#unreadable = false;
        this.isBehind = file.path !== this.paths.state;
      }
      if (!file && this.#held) this.isBehind = true;
    } catch (error) {
      this.#unreadable = true;
      this.isBehind = this.#held !== undefined;
      this.warn(`cannot use ${this.paths.state} (${messageOf(error)}); going by the manifests alone`);
    }
    const blank = { record: this.#unreadable ? LOST_RECORD : EMPTY_RECORD, history: NO_HISTORY };
    return { ...(this.#held?.stored ?? blank), stamp };
  }

  remember(stored: Stored): void {
    this.#held = { stored, stamp: this.load().stamp };
    this.isBehind = true;
  }

  save(stored: Stored): void {
    const { state, spareState } = this.paths;
    try {
      writeRecordOrSpare(state, spareState, { ...stored.record, ...stored.history }, STATE_FORMAT, () => {
        // It may be a newer release's, so it is kept.
        if (this.#unreadable) unlessAbsent(() => renameSync(state, `${state}.unreadable`));
      });
      this.#unreadable = false;
      this.#held = { stored };
      this.isBehind = false;
      this.warn(undefined);
    } catch (error) {
      this.warn(`cannot write ${state} (${messageOf(error)}); going on from memory`);
      this.remember(stored);
    }
  }

  /** A write of the file itself is complete only once the spare has been removed. */
  #latestFile(): { path: string; stats: Stats } | undefined {
    for (const path of [this.paths.spareState, this.paths.state]) {
      const stats = statOf(path);
      if (stats) return { path, stats };
    }
    return undefined;
  }
}

function statOf(path: string): Stats | undefined {
  return unlessAbsent(() => statSync(path, { throwIfNoEntry: false }));
}
