/** What the target's watcher tells `status` and the other commands of its surge pod. */
import * as z from "zod/mini";
import { isOccupied } from "../fs/lock.ts";
import type { StatusLog } from "../monitor/status-log.ts";
import { isEqual } from "../policy/equal.ts";
import type { Layout } from "../store/layout.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import { messageOf } from "../text.ts";

const surgeRecord = z.object({
  /** `Served` is one that has handed its clients back. `None` has a message, and a revision if it ended early. */
  phase: z.enum(["Starting", "Serving", "Stopping", "Served", "None"]),
  revision: z.optional(z.number()),
  pod: z.optional(z.string()),
  message: z.optional(z.string()),
  /** What it is about: the latest trial, and the change or a command's request. */
  trial: z.number(),
  change: z.string(),
});

type SurgeRecord = z.infer<typeof surgeRecord>;
/** Its fields are public. */
export type SurgeStatus = Omit<SurgeRecord, "trial" | "change">;

export function readSurgeRecord(layout: Layout): SurgeRecord | undefined {
  return readRecord(layout.surge, surgeRecord);
}

export function isSurgePodRunning(status: SurgeStatus | undefined): boolean {
  return status !== undefined && status.phase !== "Served" && status.phase !== "None";
}

/** A watcher that was killed has left its record behind, and no longer holds its lock. */
export async function surgeStatusOf(layout: Layout, trial: number | undefined): Promise<SurgeStatus | undefined> {
  const isWatched = isSurgePodRunning(readSurgeRecord(layout)) && (await isOccupied(layout.surgeLock));
  // Read again, since the watcher may have told of its end, and let go, while the lock was tried.
  const record = readSurgeRecord(layout);
  if (!record) return undefined;
  const { trial: about, change: _, ...status } = record;
  const isCurrent = isSurgePodRunning(status) ? isWatched : about === trial;
  return isCurrent ? status : undefined;
}

export function describeSurge({ phase, revision, message }: SurgeStatus): string {
  const pod = `a surge pod of revision ${revision}`;
  if (phase === "Starting") return `${pod} is starting`;
  if (phase === "Serving") return `${pod} is serving the clients`;
  if (phase === "Stopping") return `${pod} is stopping, and new connections go to the real server`;
  if (phase === "Served") return `${pod} served the clients during this change`;
  return revision === undefined ? `no surge pod: ${message}` : `${pod} ended early: ${message}`;
}

export function hasEndedEarly({ phase, revision }: SurgeStatus): boolean {
  return phase === "None" && revision !== undefined;
}

/** The watcher's side: each status goes to its log once, and to the record. */
export class SurgeLog {
  #about = { change: "", trial: 0 };
  #told?: SurgeRecord;

  constructor(
    private readonly layout: Layout,
    private readonly statusLog: StatusLog,
  ) {}

  isAbout(change: string, trial: number): void {
    this.#about = { change, trial };
  }

  /** Also where that was said by a process that has ended, or could not be stored. */
  hasRefused(change: string): boolean {
    return [this.#told, readSurgeRecord(this.layout)].some((told) => told?.change === change && told.phase === "None");
  }

  tell(status: SurgeStatus): void {
    const { layout, statusLog } = this;
    const record = { ...status, ...this.#about };
    if (isEqual(record, this.#told)) return;
    // Another change may be refused for the same reason.
    if (status.phase === "None") statusLog.note("info", "surge", undefined);
    statusLog.note(hasEndedEarly(status) ? "warn" : "info", "surge", describeSurge(status));
    this.#told = record;
    try {
      writeRecord(layout.surge, record);
    } catch (error) {
      statusLog.note("warn", "surge record", `cannot store the surge pod's status: ${messageOf(error)}`);
    }
  }
}
