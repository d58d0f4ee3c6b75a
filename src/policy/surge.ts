/** When a surge pod is of use, and when it would be unsafe. No verdict depends on any of this. */
import { changedDataSettings, whyCannotRead } from "../components/data.ts";
import type { Revision } from "./disk.ts";
import type { Facts, Judging } from "./facts.ts";
import { runningContainers } from "./health.ts";
import type { DataMark } from "./record.ts";
import { awaitedApproval, isAtRest } from "./states.ts";
import { isRestarting } from "./verdict.ts";

/** A name for the change that keeps the real server from its clients, for as long as there is one. */
export function changeUnderWay({ current }: Judging, facts: Facts): string | undefined {
  const { id, state, arrival } = current;
  // An approval is of the new server, so that must be the one that answers.
  const isOnTrial = state.phase === "Trial" && arrival === "edited" && !awaitedApproval(current);
  if (isOnTrial || state.phase === "FallingBack") return `trial ${id}`;
  // An editor that renames the file restarts the pod, even for a comment.
  const isSavedAgain = isAtRest(state) && facts.answer?.kind === "unhealthy" && isRestarting(facts, current);
  return isSavedAgain ? `save ${facts.live.changedAt}` : undefined;
}

/** Then it is too late to start one, or the pod has only reloaded a file. */
export function isLivePodServing({ running, answer }: Facts): boolean {
  return running.kind === "new" && answer?.kind === "healthy";
}

/** A server that we took to share its port may not, as when its image has a user of its own. */
export function isKeptFromItsPort(facts: Facts): boolean {
  return runningContainers(facts).some(({ runs }) => runs.at(-1)?.lastError?.line.includes("address already in use"));
}

export function dataChange(settings: string[]): string {
  return `the change touches a data setting (${settings.join(", ")}), and two servers must not run with different ones`;
}

/** Why this revision, with its files as they are now, must not be started on the data that is stored. */
export function whyUnsafeForData({ number, settings }: Revision, { used }: DataMark): string | undefined {
  if (!settings.encryption) return "its encryption configuration cannot be read from here";
  const own = used.filter(({ revision }) => revision === number);
  const changed = own.flatMap((writer) => changedDataSettings(writer.settings, settings));
  if (changed.length > 0) return dataChange([...new Set(changed)]);
  const isUnreadable = used.some((writer) => whyCannotRead(settings, writer.settings));
  return isUnreadable ? `revision ${number} may not be able to read what has been stored since` : undefined;
}
