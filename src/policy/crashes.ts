/** What the restarts of the new pod's containers prove. */
import { blamedFiles } from "./changed-files.ts";
import type { Run } from "./evidence.ts";
import type { Facts, Memory, Turn } from "./facts.ts";
import { isProbed, runningContainers } from "./health.ts";
import type { ContainerRuns } from "./running.ts";
import type { Trial } from "./states.ts";

/** A container that has restarted, and is not known to be well again. */
export function crashingContainer(turn: Turn): ContainerRuns | undefined {
  const { answer } = turn.facts;
  // One restart of a container that now answers is history, and the probe says what is wrong now.
  const least = answer?.kind === "unhealthy" && answer.contact === "answered" ? 3 : 2;
  return runningContainers(turn.facts).find(
    (container) => isDown(turn, container) && (ownStarts(turn, container) >= least || hasExited(container.runs.at(-1))),
  );
}

export function ownStarts({ excusedStarts }: Turn, { name, starts }: ContainerRuns): number {
  return starts - (excusedStarts[name] ?? 0);
}

/**
 * A container that will go on crashing however long we wait. When in doubt there is none. Trouble outside
 * the pod excuses all but a refused command line.
 */
export function hopelessContainer(turn: Turn, excused: boolean): ContainerRuns | undefined {
  return runningContainers(turn.facts).find((container) => {
    const { runs } = container;
    const starts = ownStarts(turn, container);
    const [earlier, last] = [runs.at(-2), runs.at(-1)];
    if (hasUsageError(earlier) && (starts >= 2 || hasUsageError(last))) return true;
    if (excused || runs.slice(-3).some(({ lastError }) => lastError?.kind === "passing")) return false;
    return (
      (hasExited(last) && (starts >= 2 || blamesChangedFile(turn.facts, last))) ||
      (starts >= 3 && isDown(turn, container))
    );
  });
}

/** Whether this turn is the first to see a restart. */
export function hasJustRestarted({ timers }: Turn, { name, runs }: ContainerRuns): boolean {
  return timers.held(`started ${name}`) && !timers.held(`started ${name} ${runs.at(-1)?.restart}`);
}

/** Notes each container's present start, for the next turn to compare with. */
export function noteStarts({ facts, timers }: Turn): void {
  for (const { name, runs } of runningContainers(facts)) {
    timers.lasted(`started ${name}`);
    timers.lasted(`started ${name} ${runs.at(-1)?.restart}`);
  }
}

/** Excuses every start before each container's latest. */
export function startsSoFar(facts: Facts): Memory["excusedStarts"] {
  return Object.fromEntries(runningContainers(facts).map(({ name, starts }) => [name, Math.max(0, starts - 1)]));
}

/** A good revision that is installed again keeps its pod, whose earlier restarts are not this trial's. */
export function startsBeforeTrial({ state, revision }: Trial, facts: Facts): Memory["excusedStarts"] {
  return state.phase === "Trial" && revision === facts.lastKnownGood ? startsSoFar(facts) : {};
}

/** Where a file is newer than the manifest, the starts before it was saved were another revision's. */
export function startsWithOlderFiles(facts: Facts): Memory["excusedStarts"] {
  const { files, live } = facts;
  if (!files || files.writtenAt <= live.changedAt) return {};
  const since = (runs: Run[]): number =>
    Math.max(1, runs.filter(({ startedAt }) => startedAt > files.writtenAt).length);
  return Object.fromEntries(
    runningContainers(facts).map(({ name, starts, runs }) => [name, Math.max(0, starts - since(runs))]),
  );
}

function isDown(turn: Turn, container: ContainerRuns): boolean {
  const { facts } = turn;
  const [earlier, last] = [container.runs.at(-2), container.runs.at(-1)];
  if (hasExited(last) || hasJustRestarted(turn, container)) return true;
  if (isProbed(facts, container.name)) return facts.answer?.kind === "unhealthy";
  // Without the runtime, a log that ends in an error again is the only sign.
  return !last?.status && last?.lastError !== undefined && earlier?.lastError !== undefined;
}

/** A pod that has restarted before may wait minutes for its next start, which would only read the same file again. */
function blamesChangedFile({ files }: Facts, run: Run | undefined): boolean {
  return !!files && !!run?.lastError && blamedFiles(run.lastError.line, files).length > 0;
}

function hasExited(run: Run | undefined): boolean {
  return run?.status?.kind === "exited";
}

function hasUsageError(run: Run | undefined): boolean {
  return run?.lastError?.kind === "usage";
}
