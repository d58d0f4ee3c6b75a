/** Reads the state file of format 2, which had only a list of trials. The record is worked out from that list once. */
import * as z from "zod/mini";
import type { DataMark, Failure, TargetRecord } from "../policy/record.ts";
import { goalOf, isAtRest, liveRevision, REASON } from "../policy/states.ts";
import type { Stored } from "./history.ts";
import { baseline, goal, probing, rescueStage, trial } from "./state-format-3.ts";

const [number, text] = [z.number(), z.string()];

/** What a trial had then, and has no longer. */
const dropped = z.object({
  arrival: z.enum(["installed", "edited", "retried", "found"]),
  progress: z.enum(["None", "Unknown", "Served", "Ready"]),
  version: z.optional(text),
  replacedVersion: z.optional(text),
  state: z.looseObject({
    /** `exact` marked the undoing of an unusable save. */
    fallback: z.optional(z.extend(goal, { exact: z.optional(z.boolean()), rescue: z.optional(rescueStage) })),
  }),
});

const oldTrial = z.pipe(
  z.extend(z.omit(trial, { arrival: true, state: true }), dropped.shape),
  z.transform(({ arrival, progress, version, replacedVersion, state, ...kept }) => ({
    ...{ progress, version, replacedVersion, exact: state.fallback?.exact, rescue: state.fallback?.rescue },
    trial: trial.parse({
      ...kept,
      state,
      arrival: arrival === "retried" ? "edited" : arrival,
      wasReady: progress === "Ready" || undefined,
    }),
  })),
);

type OldTrial = z.infer<typeof oldTrial>;

const journal = z.object({
  current: z.optional(oldTrial),
  past: z.array(oldTrial),
  fallbacks: z.record(text, number),
  baseline: z.optional(baseline),
  probing: z.optional(probing),
});

export const format2Schema: z.ZodMiniType<Stored> = z.pipe(journal, z.transform(migrated));

function migrated({ current, past, fallbacks, ...kept }: z.infer<typeof journal>): Stored {
  const all = current ? [current, ...past] : past;
  // Those whose manifests were given to the kubelet as pods, newest first.
  const tried = all.filter(({ exact, trial }) => !exact && (trial.digest !== undefined || goalOf(trial.state)));
  const isInterrupted = current?.exact === true && tried[0] !== undefined;
  const live = isInterrupted ? tried[0] : current;
  const before = live && tried.find(({ trial }) => liveRevision(trial) !== live.trial.revision)?.trial;
  const [good, ...previous] = goodRevisions(tried);
  const failedPod = goalOf(live?.trial.state)?.failedPod;
  const record: TargetRecord = {
    ...kept,
    current: live && { ...live.trial, replaced: before && liveRevision(before) },
    unusable: isInterrupted ? current.trial : undefined,
    good,
    previous,
    data: markOf(tried),
    failures: failuresOf(tried),
    lastTrial: Math.max(0, ...all.map(({ trial }) => trial.id)),
    lastRevision: Math.max(-1, ...all.map(({ trial }) => trial.revision)),
    rescue:
      live?.rescue && failedPod
        ? { ...live.rescue, trial: live.trial.id, pod: failedPod, revision: live.trial.revision }
        : undefined,
  };
  const ended = past.filter((each) => each !== live).map(({ trial }) => trial);
  return { record, history: { past: ended, fallbacks } };
}

/** Newest first. A fallback overrules the acceptance of every revision after its target. */
function goodRevisions(tried: OldTrial[]): number[] {
  let good: number[] = [];
  for (const { trial } of tried.toReversed()) {
    const { state, revision, arrival, wasReady } = trial;
    const to = goalOf(state)?.to;
    const hadWorked = arrival === "found" && wasReady && state.phase === "Trial" && trial !== tried[0]?.trial;
    if (to !== undefined) good = [to, ...good.filter((each) => each < to)];
    else if (state.phase === "Healthy" || hadWorked) good = [revision, ...good.filter((each) => each !== revision)];
  }
  return good;
}

/** No settings were stored. With `upTo` at the last verdict, those of every revision since are read and count as used. */
function markOf(tried: OldTrial[]): DataMark {
  const finished = tried.findIndex(({ trial }) => isAtRest(trial.state) || goalOf(trial.state));
  const unfinished = finished < 0 ? tried : tried.slice(0, finished);
  const versions: DataMark["versions"] = {};
  for (const [index, { trial, version, replacedVersion }] of [...tried.entries()].toReversed()) {
    const before = tried[index + 1]?.trial;
    const replaced = before ? liveRevision(before) : trial.revision - 1;
    if (replacedVersion) versions[replaced] ??= replacedVersion;
    if (version) versions[trial.revision] = version;
  }
  const gap = unfinished.some(({ progress }) => progress === "Served") ? { hasClue: false } : undefined;
  return { used: [], gap, upTo: tried[finished]?.trial.revision, versions };
}

function failuresOf(tried: OldTrial[]): Record<string, Failure> {
  const failures = new Map<string, Failure>();
  for (const { trial } of tried.toReversed()) {
    const { digest = "", state, changed } = trial;
    const cause = goalOf(state)?.cause ?? ("cause" in state ? state.cause : undefined);
    const isUndone = goalOf(state) !== undefined && cause?.reason !== REASON.manual;
    if (state.phase === "Healthy") failures.delete(digest);
    if (cause)
      failures.set(digest, { undone: (failures.get(digest)?.undone ?? 0) + Number(isUndone), at: changed, cause });
  }
  failures.delete("");
  return Object.fromEntries(failures);
}
