/** The record may be older than the truth. A command that shows it asks the pod first, and writes nothing. */
import type { Cause } from "../manifest/cause.ts";
import type { Observer } from "../monitor/interfaces.ts";
import { observe } from "../monitor/observe.ts";
import { decide } from "../policy/decide.ts";
import type { Disk, Live } from "../policy/disk.ts";
import { NO_MEMORY, type Settings } from "../policy/facts.ts";
import type { Trial } from "../policy/states.ts";
import { Timers } from "../policy/timers.ts";
import { relapseCause } from "../policy/verdict.ts";

/** For a command that takes one turn, which no deadline outlasts. */
export const ONE_TURN: Settings = {
  timeoutMs: 0,
  earlyFallback: false,
  onFailure: "report",
  nudge: false,
  whenKubeletIgnores: "fail",
};

/** Why a pod that has had its verdict fails its probes now, if it does. */
export async function freshFailure(disk: Disk, live: Live, observer: Observer): Promise<Cause | undefined> {
  const facts = await observe(disk, live, observer, "all");
  if (facts.answer?.kind !== "unhealthy") return undefined;
  return relapseCause({ ...NO_MEMORY, facts, settings: ONE_TURN, timers: new Timers({}, facts.now.ms) });
}

/** How a fallback that nobody is watching stands, and whether a kubelet shows signs of starting it. */
export async function freshFallback(
  disk: Disk,
  live: Live,
  observer: Observer,
): Promise<{ trial?: Trial; isComing: boolean }> {
  const facts = await observe(disk, live, observer, "all");
  const { running, answer } = facts;
  // Nobody was asking, so the wait for the failed pod to be stopped counts from the swap.
  const since = { answering: { since: facts.monotonic(live.changedAt), about: live.changedAt } };
  const record = decide(facts, ONE_TURN, NO_MEMORY)?.record ?? facts.record;
  const trial = decide({ ...facts, record }, ONE_TURN, { ...NO_MEMORY, since })?.record.current;
  return { trial, isComing: running.kind !== "unknown" || answer?.kind === "healthy" };
}
