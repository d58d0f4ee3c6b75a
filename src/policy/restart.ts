/**
 * A restart that a person has asked for is a goal of its trial. The kubelet restarts a pod only for another manifest:
 *
 * 1. owed:  the live file is set aside, and the same manifest with a nudge takes its place.
 * 2. begun: once the pod has stopped, `nudge.ts` asks for the file back, and the kubelet makes the pod again.
 *
 * That pod has the UID of the one before it, so only a start tells them apart.
 */
import { fallbackNote } from "../manifest/annotations.ts";
import { type Disk, liveTrial } from "./disk.ts";
import type { Facts, Judging } from "./facts.ts";
import { requestFor } from "./record.ts";
import { goalOf, isAtRest, type RestartStage } from "./states.ts";
import { amend } from "./transitions.ts";

export function restartStage(disk: Disk): RestartStage | undefined {
  const { live, record } = disk;
  if (live.kind !== "revision") return undefined;
  const trial = liveTrial(disk);
  if (!trial) return requestFor(record, live.digest)?.restart;
  return isAtRest(trial.state) || goalOf(trial.state) ? undefined : trial.restart;
}

/** Each stage ends when the disk, or the pod, shows that it is done. */
export function withRestartProgress(record: Judging, facts: Facts): Judging {
  if (record.current.restart === "owed" && isNudged(facts)) return amend(record, { restart: "begun" });
  const hasStarted = isComingBack(record, facts) && facts.running.kind === "new";
  return hasStarted ? amend(record, { restart: undefined }) : record;
}

/** The pod has stopped, and its own file is live again. */
export function isComingBack({ current }: Judging, facts: Facts): boolean {
  return current.restart === "begun" && facts.live.kind === "revision" && !isNudged(facts);
}

function isNudged({ live }: Facts): boolean {
  return live.kind === "revision" && live.nudges > 0 && !fallbackNote(live.pod);
}
