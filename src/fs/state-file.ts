import { renameSync, statSync } from "node:fs";
import * as z from "zod/mini";
import { EMPTY_JOURNAL, type Journal } from "../monitor/journal.ts";
import type { Trial } from "../monitor/trial.ts";
import { messageOf } from "../text.ts";
import { cachedByStamp, stampOf, unlessAbsent } from "./files.ts";
import { parseRecord, writeRecord } from "./record-file.ts";

const [number, text, flag] = [z.number(), z.string(), z.boolean()];
const wallTime = number.check(z.minimum(0), z.maximum(8e15));
const cause = z.object({ reason: text, message: text });
const deadline = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("running"), boot: text, at: number }),
  z.object({ kind: z.literal("paused"), left: number }),
]);
const fallback = { to: number, cause, verbatim: z.optional(flag) };

const trial: z.ZodMiniType<Trial> = z.object({
  id: number,
  revision: number,
  installation: z.optional(text),
  digest: z.optional(text),
  began: wallTime,
  changed: wallTime,
  reboots: number,
  rewrites: z.optional(number),
  wasReady: flag,
  adopted: z.optional(flag),
  noWayBack: z.optional(text),
  origin: z.object({
    since: number,
    before: z.optional(z.record(text, z.record(text, number))),
    stamps: z.optional(z.array(number)),
    replacedPod: z.optional(text),
    pod: z.optional(text),
    rewritten: z.optional(number),
    unsure: z.optional(flag),
    trusted: flag,
  }),
  state: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("trying"), deadline, finding: z.optional(cause) }),
    z.object({ kind: z.literal("accepted") }),
    z.object({ kind: z.literal("stranded"), cause, final: flag }),
    z.object({ kind: z.literal("swapping"), ...fallback, failedPod: z.optional(text) }),
    z.object({
      kind: z.literal("returning"),
      ...fallback,
      deadline,
      failedPod: z.optional(text),
      overdue: z.optional(cause),
      rescue: z.optional(z.object({ stage: z.enum(["stop", "forget", "revive"]), round: text })),
    }),
    z.object({ kind: z.literal("returned"), ...fallback }),
  ]),
});

const journalSchema = z.object({ current: z.optional(trial), past: z.array(trial), fallbacks: z.record(text, number) });
const parseJournal = cachedByStamp((path) => parseRecord(path, journalSchema));

/** A target's journal. Nothing that is wrong with the file can stop the work: the journal then lives in memory. */
export class StateFile {
  /** Ours until someone else writes the file. */
  #unsaved?: { journal: Journal; overStamp?: string };
  #unreadable = false;

  constructor(
    private readonly path: string,
    private readonly warn: (problem: string | undefined) => void,
  ) {}

  load(): { journal: Journal; stamp?: string } {
    let stamp: string | undefined;
    try {
      const stats = unlessAbsent(() => statSync(this.path, { throwIfNoEntry: false }));
      stamp = stampOf(stats);
      if (this.#unsaved && this.#unsaved.overStamp === stamp) return { journal: this.#unsaved.journal, stamp };
      const journal = stats ? parseJournal(this.path, stats) : EMPTY_JOURNAL;
      this.#unsaved = undefined;
      this.#unreadable = false;
      return { journal, stamp };
    } catch (error) {
      this.#unreadable = true;
      this.warn(`cannot use ${this.path} (${messageOf(error)}); going by the manifests alone`);
      return { journal: this.#unsaved?.journal ?? EMPTY_JOURNAL, stamp };
    }
  }

  get isBehind(): boolean {
    return this.#unsaved !== undefined;
  }

  remember(journal: Journal): void {
    this.#unsaved = { journal, overStamp: this.load().stamp };
  }

  save(journal: Journal): void {
    try {
      // It may be a newer release's, so it is kept.
      if (this.#unreadable) unlessAbsent(() => renameSync(this.path, `${this.path}.unreadable`));
      this.#unreadable = false;
      writeRecord(this.path, journal);
      this.#unsaved = undefined;
      this.warn(undefined);
    } catch (error) {
      this.remember(journal);
      this.warn(`cannot write ${this.path} (${messageOf(error)}); going on from memory`);
    }
  }
}
