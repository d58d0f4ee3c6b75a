/** A copy has failed. Is that the change's doing, or would a copy of the live manifest fail in the same way? */
import { isDeepStrictEqual } from "node:util";
import type { KnownComponent } from "../components/component.ts";
import { dialledHost } from "../components/listeners.ts";
import type { Cause } from "../manifest/cause.ts";
import type { Probe } from "../manifest/pod.ts";
import type { Answer } from "../policy/evidence.ts";
import { isolationDoubt, mountedScript } from "./isolation.ts";
import { wouldStartAgain } from "./live-pod.ts";
import type { Context } from "./node.ts";
import type { Coverage, Outcome } from "./outcome.ts";
import { aimedProbes, askProbes, counterpart } from "./probes.ts";
import { type Result, runCopy } from "./run-copy.ts";

/** Only time makes a working pod fail like this, and its next start would fail too. */
export const EXPIRED = /expired/i;

export async function comparedWithLive(
  result: Result,
  live: KnownComponent | undefined,
  context: Context,
  coverage: Coverage,
): Promise<Outcome> {
  const { outcome, answers } = result;
  if (outcome.kind !== "failed") return outcome;
  const excused = answers
    ? await excuseProbes(result, answers, live, context, coverage)
    : live && (await excuseExit(result, outcome.cause, live, context));
  return excused ?? outcome;
}

/** A copy has none of the cluster's accounts and roles, so it may turn away a probe that the real pod lets in. */
async function excuseProbes(
  result: Result,
  answers: Answer[],
  live: KnownComponent | undefined,
  context: Context,
  { unchecked }: Coverage,
): Promise<Outcome | undefined> {
  const { component, form } = result.plan;
  const statuses = answers.map(statusOf);
  const failing = (form.kind === "full" ? form.probes : []).flatMap((probe, index) =>
    answers[index]?.kind === "unhealthy"
      ? { index, status: statuses[index], needsAccount: component.copy.needsAccount?.(authorizationOf(probe)) }
      : [],
  );
  if (!failing.every(({ status, needsAccount }) => status === 403 || (status === 401 && needsAccount)))
    return undefined;
  const cannotTell = (why: string): Outcome | undefined =>
    failing.every(({ needsAccount }) => needsAccount)
      ? { kind: "notRehearsed", why: `a copy started, but does not know the account of its probes, and ${why}` }
      : undefined;
  if (!live) return cannotTell("there is no live pod to ask");

  const ofLivePod = await askLivePod(component, live);
  const refuses = ({ index }: { index: number }): boolean => (statusOf(ofLivePod[index]) ?? 500) < 500;
  if (failing.some(refuses)) return undefined;
  if (failing.some(({ index }) => ofLivePod[index]?.kind !== "healthy")) return cannotTell("the live pod is not ready");

  const ofLiveCopy = await copyOfLive(result, live, context);
  if (ofLiveCopy?.outcome.kind === "passed") return undefined;
  if (!ofLiveCopy?.answers) return cannotTell("the live manifest could not be rehearsed to compare");
  if (failing.some(({ index, status }) => statusOf(ofLiveCopy.answers?.[index]) !== status)) return undefined;
  if (!(await wouldStartAgain(live, context))) {
    return cannotTell("the pod's files may have changed since it last passed them");
  }
  unchecked.push("the probes that need the cluster's accounts or roles, which a copy of the live manifest fails too");
  return { kind: "passed" };
}

function askLivePod(component: KnownComponent, live: KnownComponent): Promise<Answer[]> {
  const probes = aimedProbes(component, (listener) => {
    const ofLive = counterpart(listener, live);
    return { host: dialledHost(ofLive), port: ofLive.port };
  });
  return askProbes(probes, live.name);
}

function authorizationOf({ httpGet }: Probe): string {
  return httpGet?.httpHeaders?.find(({ name }) => /^authorization$/i.test(name))?.value ?? "";
}

function statusOf(answer: Answer | undefined): number | undefined {
  return answer?.kind === "unhealthy" ? answer.status : undefined;
}

async function excuseExit(
  result: Result,
  { message }: Cause,
  live: KnownComponent,
  context: Context,
): Promise<Outcome | undefined> {
  if (EXPIRED.test(message) || namesChange(message, result.plan.component, live)) return undefined;
  if (!(await wouldStartAgain(live, context))) return undefined;
  const outcome = (await copyOfLive(result, live, context))?.outcome;
  // Two runs differ in their times and ports.
  const [ours, theirs] = [message, outcome?.kind === "failed" ? outcome.cause.message : ""].map((text) =>
    text.replace(/\d+/g, "0"),
  );
  if (ours !== theirs) return undefined;
  return {
    kind: "notRehearsed",
    why: `a copy of the live manifest, whose pod works, fails in the same way: ${message}`,
  };
}

/** Most errors quote what was changed, and then nobody has to wait for a second copy. */
function namesChange(message: string, { pod }: KnownComponent, live: KnownComponent): boolean {
  const wordsIn = (text: string): string[] => text.match(/\w[\w.-]{2,}\w/g) ?? [];
  const [before, said] = [JSON.stringify(live.pod.spec), message].map((text) => new Set(wordsIn(text)));
  return wordsIn(JSON.stringify(pod.spec)).some((word) => !before?.has(word) && said?.has(word));
}

/** It is asked the change's probes. */
async function copyOfLive(result: Result, live: KnownComponent, context: Context): Promise<Result | undefined> {
  const { component } = result.plan;
  if (isDeepStrictEqual(component.pod.spec, live.pod.spec)) return result;
  if (isolationDoubt(live) ?? mountedScript(live, context.host)) return undefined;
  context.progress(`rehearsing the live ${live.name}, to compare`);
  return runCopy(live, context, { probesOf: component }).catch(() => undefined);
}
