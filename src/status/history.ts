import { readManifest } from "../fs/manifests.ts";
import { describeChanges } from "../manifest/pod-changes.ts";
import { type Status, timestamp } from "../policy/status.ts";
import type { Layout } from "../store/layout.ts";
import { revisionNumbers } from "../store/revisions.ts";
import { copyPath, readSnapshot } from "../tracked/snapshot.ts";
import { type DiffOptions, manifestDiff } from "./diff.ts";
import { changedEntries, fileDiffs } from "./file-diff.ts";
import type { View } from "./view.ts";

/** One verdict on one revision, as `history --output=json` gives it. Its fields are public. */
export interface HistoryEntry extends Pick<Status, "revision" | "time" | "reason" | "message" | "fallbackTo"> {
  phase: View["phase"];
  lastKnownGood: boolean;
  /** The revision that it was made from. */
  comparedWith?: number;
  changes: string[];
}

/** Newest first. A revision has an entry for each of its trials, and one if it has had none. */
export function historyOf(layout: Layout, view: View): HistoryEntry[] {
  const stored = revisionNumbers(layout);
  const numbers = [...new Set([...stored, ...view.trials.map(({ revision }) => revision)])].toSorted((a, b) => b - a);
  const trialsOf = (number: number): Status[] => view.trials.filter(({ revision }) => revision === number);
  // After a fallback, the next edit starts from the manifest that was restored.
  const stayedUntil = (older: number, next: number): boolean => {
    const earlier = view.trials.slice(view.trials.findLastIndex(({ revision }) => revision === next) + 1);
    return earlier.find(({ revision }) => revision === older)?.fallbackTo === undefined;
  };
  return numbers.flatMap((revision) => {
    const comparedWith = stored.find((older) => older < revision && stayedUntil(older, revision));
    const changes = changesOf(layout, comparedWith, revision);
    const untried = {
      phase: "Untried",
      time: timestamp(readManifest(layout.revisionManifest(revision)).changedAt),
    } as const;
    const trials = trialsOf(revision);
    const verdicts: Omit<HistoryEntry, "revision" | "lastKnownGood" | "changes">[] =
      trials.length > 0 ? trials : [view.revision === revision ? view : untried];
    return verdicts.map(({ phase, time, reason, message, fallbackTo }) => ({
      ...{ revision, phase, time, reason, message, fallbackTo },
      ...{ lastKnownGood: revision === view.lastKnownGood, comparedWith, changes },
    }));
  });
}

function changesOf(layout: Layout, base: number | undefined, revision: number): string[] {
  const after = readManifest(layout.revisionManifest(revision));
  if (after.kind !== "valid") return [after.kind === "missing" ? "(no longer stored)" : "(not a valid manifest)"];
  const before = base === undefined ? undefined : readManifest(layout.revisionManifest(base));
  if (base === undefined || before?.kind !== "valid") return ["(nothing older to compare with)"];
  const files = changedFiles(layout, base, revision).map(({ path }) => path);
  const changes = [...describeChanges(before.pod, after.pod), ...files];
  if (changes.length > 0) return changes;
  return [before.bytes.equals(after.bytes) ? "(no change)" : "(comments or layout)"];
}

/** `copies` are where its old and new contents are stored, if both are. */
function changedFiles(layout: Layout, base: number, revision: number): { path: string; copies?: string[] }[] {
  const [before, after] = [readSnapshot(layout.revisionFolder(base)), readSnapshot(layout.revisionFolder(revision))];
  return changedEntries(before, after).map(([old, next]) => {
    const isCopied = old.kind === "copied" && next.kind === "copied";
    return {
      path: old.path,
      copies: isCopied ? [copyPath(before.folder, old), copyPath(after.folder, next)] : undefined,
    };
  });
}

export function revisionDiff(layout: Layout, entry: HistoryEntry, options: DiffOptions): string {
  const { revision, comparedWith } = entry;
  const ofManifest = revisionManifestDiff(layout, entry, options);
  if (comparedWith === undefined) return ofManifest;
  const diffs = fileDiffs((number) => readSnapshot(layout.revisionFolder(number)), comparedWith, revision, options);
  const stored = changedFiles(layout, comparedWith, revision).flatMap(({ path, copies }) =>
    copies ? `both copies of ${path} are stored: compare ${copies.join(" and ")}` : [],
  );
  return [ofManifest, ...diffs, ...stored].join("\n");
}

function revisionManifestDiff(layout: Layout, { revision, comparedWith }: HistoryEntry, options: DiffOptions): string {
  const after = readManifest(layout.revisionManifest(revision));
  if (after.kind === "missing") return `revision ${revision} is no longer stored`;
  const before = comparedWith === undefined ? undefined : readManifest(layout.revisionManifest(comparedWith));
  if (before?.kind === "valid" && before.bytes.equals(after.bytes))
    return `the manifest is that of revision ${comparedWith}`;
  return manifestDiff(
    before?.kind === "valid"
      ? { label: `revision ${comparedWith}`, file: before }
      : { label: "nothing", file: { kind: "missing" } },
    { label: `revision ${revision}`, file: after },
    options,
  );
}
