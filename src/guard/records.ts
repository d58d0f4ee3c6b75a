import * as z from "zod/mini";
import { removeDurably } from "../fs/atomic.ts";
import { isOccupied } from "../fs/lock.ts";
import { type Folders, type Layout, layoutOf, targetsWithOwnFolder } from "../store/layout.ts";
import { readRecord, removeSpare } from "../store/record-file.ts";

const guardRecord = z.object({
  /** Its name in the manifests folder. */
  file: z.string().check(z.regex(/^[^./][^/]*$/)),
  /** The namespace and name of its pod when it was first seen. */
  pod: z.string(),
  annotate: z.boolean(),
  /** It runs with --on-failure=report. */
  reportsOnly: z.optional(z.boolean()),
  /** Guard has stood aside since it last looked, so what it finds next is not its to undo. */
  stoodAside: z.optional(z.boolean()),
  /** Tells the cluster that its revisions belong to from the next. */
  cluster: z.optional(z.string()),
  /** Guard's flags about the pod's files, which `rollback` and `retry` follow too. */
  files: z.optional(z.object({ track: z.array(z.string()), ignore: z.array(z.string()), restore: z.boolean() })),
});

export type GuardRecord = z.infer<typeof guardRecord>;

export function readGuardRecord(layout: Layout): GuardRecord | undefined {
  return readRecord(layout.spareGuardRecord, guardRecord) ?? readRecord(layout.guardRecord, guardRecord);
}

export function removeGuardRecord(layout: Layout): void {
  removeSpare(layout.spareGuardRecord);
  removeDurably(layout.guardRecord);
}

/** A guard holds a lock on each folder that has the record of a target that it guards. */
export async function isBeingGuarded({ own, spare }: Layout): Promise<boolean> {
  return (await isOccupied(own)) || isOccupied(spare);
}

export function guardedTargets(folders: Folders): { layout: Layout; record: GuardRecord }[] {
  return targetsWithOwnFolder(folders).flatMap((name) => {
    const layout = layoutOf(folders, name);
    const record = readGuardRecord(layout);
    return record ? [{ layout, record }] : [];
  });
}
