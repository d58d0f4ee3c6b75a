import { isDeepStrictEqual } from "node:util";
import type { KnownComponent } from "../components/component.ts";
import { LOOPBACK } from "../components/listeners.ts";
import type { Cause } from "../manifest/cause.ts";
import type { HostPathExists } from "../manifest/mounts.ts";
import { ETCD, type Pod } from "../manifest/pod.ts";
import { checkTcp } from "../net/checks.ts";
import type { Answer } from "../policy/evidence.ts";
import { probeUrl } from "../probe/manifest-probes.ts";
import { newCopyName, withCopy } from "./copy-files.ts";
import { type Context, liveComponent, liveManifests } from "./node.ts";
import { observe, type Runs } from "./observe.ts";
import type { Outcome } from "./outcome.ts";
import { type Plan, planCopy } from "./plan.ts";
import { freePorts, listen } from "./ports.ts";
import { askProbes, PROBE_TIMEOUT_MS } from "./probes.ts";
import { requireRoom } from "./room.ts";
import { type Finding, findingOf, type Look } from "./verdict.ts";

/** More than a copy and its scratch etcd have listeners. */
const PORTS_NEEDED = 12;
/** A copy outlives its rehearsal's timeout by this, so that the kubelet's stopping it is never taken for a crash. */
export const LIFETIME_MARGIN_MS = 10_000;

export interface Result {
  outcome: Outcome;
  plan: Plan;
  /** One for each probe, where the copy ran and failed by them. */
  answers?: Answer[];
  /** What `inspect` found. */
  fault?: Cause;
}

class ScratchEtcdFailed extends Error {}

export interface CopyOptions {
  /** Whose probes the copy is asked, if not its own. */
  probesOf?: KnownComponent;
  /** Looks for a fault in a copy that is up, before it is removed. */
  inspect?(plan: Plan): Promise<Cause | undefined>;
}

export async function runCopy(component: KnownComponent, context: Context, options: CopyOptions): Promise<Result> {
  const { probesOf, inspect } = options;
  const attempt = (etcd: KnownComponent | string): Promise<Result> =>
    withCopy(
      context.manifestsDir,
      async (otherCopies) =>
        planCopy(component, {
          name: newCopyName(),
          lifetimeMs: context.timeoutMs + LIFETIME_MARGIN_MS,
          freePorts: await freePorts(PORTS_NEEDED, otherCopies),
          spareMemory: await requireRoom(context, otherCopies),
          exists: hostPathExists(context),
          etcd,
          probesOf,
        }),
      async (plan) => {
        const seen = await watch(plan, context);
        const isUp = seen.outcome.kind === "passed" || seen.answers !== undefined;
        return { plan, ...seen, fault: isUp ? await inspect?.(plan) : undefined };
      },
    );
  try {
    return await attempt(liveComponent(context.manifestsDir, ETCD) ?? "etcd is not a static pod on this node");
  } catch (error) {
    if (error instanceof ScratchEtcdFailed) return attempt(error.message);
    throw error;
  }
}

/** Where the node's files cannot be seen, what a live pod mounts is taken to be there. */
export function hostPathExists({ host, manifestsDir }: Context): HostPathExists {
  const mounted = liveManifests(manifestsDir).flatMap(({ pod }) => hostPathsOf(pod));
  return (path) => host.has(path) ?? (mounted.includes(path) || undefined);
}

function hostPathsOf({ spec }: Pod): string[] {
  return spec.volumes?.flatMap(({ hostPath }) => hostPath?.path ?? []) ?? [];
}

async function watch(plan: Plan, context: Context): Promise<Omit<Result, "plan">> {
  const { form, component } = plan;
  let calledEtcd = false;
  const standIn = form.kind === "light" ? await listen(LOOPBACK, form.etcdPort) : undefined;
  standIn?.once("connection", () => {
    calledEtcd = true;
  });
  try {
    let steady: { finding?: Finding; since: number } = { since: 0 };
    let waitingFor = "";
    for await (const runs of observe(plan.pod, context)) {
      if (form.kind === "full" && form.hasScratchEtcd) assertRunning(runs[ETCD]);
      const { health, answers } = await ask(plan);
      const probes = answers.find(({ kind }) => kind === "unhealthy") ?? answers[0] ?? { kind: "unprobeable" };
      const look = { runs, calledEtcd, health, probes };
      const finding = findingOf(plan, look);
      if (!isDeepStrictEqual(finding, steady.finding)) steady = { finding, since: performance.now() };
      else if (finding && performance.now() - steady.since >= finding.steadyMs) {
        return { outcome: finding.outcome, answers: finding.isByProbes && answers };
      }
      waitingFor = standingOf(component, look);
      context.progress(`rehearsing ${component.name}: ${waitingFor}`);
    }
    const why = `the copy gave no verdict within ${context.timeoutMs / 1000} s (--check-timeout): ${waitingFor}`;
    return { outcome: { kind: "couldNotRun", why } };
  } finally {
    standIn?.close();
  }
}

function assertRunning(etcd: Runs[string]): void {
  if (etcd?.status?.kind !== "exited" && etcd?.lastError?.kind !== "usage") return;
  throw new ScratchEtcdFailed(`the scratch etcd did not start: ${etcd.lastError?.line ?? "it exited"}`);
}

async function ask({ form, component, health: url }: Plan): Promise<{ health: Answer; answers: Answer[] }> {
  if (form.kind === "light") {
    const open: Answer = { kind: "healthy", identified: false };
    const health = (await checkTcp(url.hostname, Number(url.port), PROBE_TIMEOUT_MS)) ?? open;
    return { health, answers: [] };
  }
  // In this order, so that a probe that fails was asked of a server that was already up.
  const health = await probeUrl(url, PROBE_TIMEOUT_MS);
  return { health, answers: await askProbes(form.probes, component.name) };
}

function standingOf({ name }: KnownComponent, { runs, health, probes }: Look): string {
  if (!runs[name]) return "its container has not started (is its image on the node?)";
  const failure = [probes, health].find((answer) => answer.kind === "unhealthy");
  if (!failure) return "it runs";
  return failure.contact === "answered" ? failure.cause.message : "it does not answer yet";
}
