/**
 * Finds out whether a manifest would work, without touching the live pod:
 *
 * 1. Validate it as the kubelet would, with its hostPath volumes, and compare it with the manifest before it.
 * 2. Get its images onto the node.
 * 3. For a control-plane component, check the addresses, files and servers that isolating a copy will hide.
 * 4. Have the kubelet run an isolated copy beside the live pod, until it exits or passes its probes.
 * 5. See that the cluster checks which pass with the live pod pass with the change too.
 *
 * A check that the live manifest fails too, although its pod works, says nothing about the change.
 */
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import { withFix } from "../components/fixes.ts";
import { logRunnerOf } from "../manifest/log-runner.ts";
import { type InvalidManifest, type Manifest, parseManifest } from "../manifest/parse.ts";
import { allContainers, fullName, type Pod } from "../manifest/pod.ts";
import { hostPathProblems } from "../probe/host-paths.ts";
import { messageOf, plainText } from "../text.ts";
import { checkAccess, forecastCluster } from "./check-cluster.ts";
import { unreadFiles } from "./check-files.ts";
import { manifestProblem } from "./check-manifest.ts";
import { comparedWithLive } from "./compare-copies.ts";
import { removeLeftoverCopies } from "./copy-files.ts";
import { hiddenProblem } from "./hidden-problems.ts";
import { ensureImages } from "./images.ts";
import { startInert } from "./inert-pod.ts";
import { isolationDoubt, mountedScript, otherContainers, runsDirectly, wordsOf } from "./isolation.ts";
import { type Context, liveManifests, type Node } from "./node.ts";
import { KUBELET_DOWN } from "./observe.ts";
import { type Coverage, failed, noCoverage, type Outcome, type Rehearsal, Stop } from "./outcome.ts";
import type { Plan } from "./plan.ts";
import { runCopy } from "./run-copy.ts";

export const DEFAULT_TIMEOUT_MS = 120_000;
const IMAGES_PRESENT = "its images are on the node";

/** Never throws: what keeps it from a verdict is an outcome too. */
export async function rehearse(
  manifest: Buffer,
  node: Node,
  { timeoutMs = DEFAULT_TIMEOUT_MS, progress = () => {} }: Partial<Pick<Context, "timeoutMs" | "progress">> = {},
): Promise<Rehearsal> {
  const coverage = noCoverage();
  const parsed = parseManifest(manifest);
  const outcome = await steps(parsed, { ...node, timeoutMs, progress }, coverage).catch(
    (error): Outcome =>
      error instanceof Stop ? error.outcome : { kind: "couldNotRun", why: plainText(messageOf(error)) },
  );
  if (outcome.kind !== "failed" || parsed.kind !== "valid") return { ...outcome, ...coverage };
  return { ...outcome, ...coverage, cause: withFix(outcome.cause, parsed.pod, (path) => node.host.has(path)) };
}

async function steps(parsed: Manifest | InvalidManifest, context: Context, coverage: Coverage): Promise<Outcome> {
  const { host, manifestsDir } = context;
  await removeLeftoverCopies(manifestsDir);
  const pod = podOf(parsed);
  const live = liveManifests(manifestsDir).findLast((file) => fullName(file.pod) === fullName(pod))?.pod;
  const problem = await manifestProblem(pod, live, context, coverage);
  if (problem) return { kind: "failed", cause: problem };
  if ((await context.kubelet.state()) === "down") throw new Error(KUBELET_DOWN);

  const [unmountable] = hostPathProblems(pod, host);
  if (unmountable) return failed("VolumeUnmountable", unmountable);
  if (pod.spec.volumes?.some(({ hostPath }) => hostPath)) {
    if (host.root === undefined) coverage.unchecked.push("its hostPath volumes, which cannot be seen from here");
    else coverage.checked.push("its hostPath volumes can be mounted");
  }

  const hasImages = await ensureImages(pod, context);
  if (hasImages) coverage.checked.push(IMAGES_PRESENT);

  const component = knownComponentOf(pod);
  const doubt = component && (isolationDoubt(component) ?? mountedScript(component, host));
  if (component && !doubt) return rehearseComponent(component, live && knownComponentOf(live), context, coverage);

  const earlier = live && knownComponentOf(live);
  const useless = component && earlier && (await forecastCluster(component, earlier, context, coverage));
  if (useless) return { kind: "failed", cause: useless };
  if (component && hasImages && mayBeMisspelt(component, live)) await findProgram(component, context);
  else if (!hasImages || (await context.kubelet.state()) !== "up") await proveImages(pod, context);
  if (!hasImages) coverage.checked.push(IMAGES_PRESENT);
  coverage.unchecked.push("whether it starts and passes its probes");
  return { kind: "notRehearsed", why: doubt ?? "only a control-plane component can be run twice without harm" };
}

/** Shows that a kubelet is at work and has the images, where neither it nor the runtime can be asked. */
async function proveImages(pod: Pod, context: Context): Promise<void> {
  const containers = allContainers(pod).map(({ name, image, imagePullPolicy }) => ({ name, image, imagePullPolicy }));
  await startInert(pod, containers, context);
}

function podOf(parsed: Manifest | InvalidManifest): Pod {
  if (parsed.kind === "valid") return parsed.pod;
  throw parsed.tooLarge ? new Error(parsed.problem) : new Stop(failed("InvalidManifest", parsed.problem));
}

async function rehearseComponent(
  component: KnownComponent,
  live: KnownComponent | undefined,
  context: Context,
  coverage: Coverage,
): Promise<Outcome> {
  const hidden = await hiddenProblem(component, live, context, coverage);
  if (hidden) return { kind: "failed", cause: hidden };
  if (hasNewLogRunner(component, live)) await findProgram(component, context);

  const result = await runCopy(component, context, { inspect: (plan) => checkAccess(plan, live, context, coverage) });
  coverage.calls.push(...(component.copy.calls ?? []));
  const outcome = await comparedWithLive(result, live, context, coverage);
  if (outcome.kind === "failed") return outcome;
  const useless = result.fault ?? (live && (await forecastCluster(component, live, context, coverage)));
  if (useless) return { kind: "failed", cause: useless };
  if (outcome.kind !== "passed") return outcome;
  describeCopy(result.plan, coverage);
  return { ...outcome, unreadFiles: unreadFiles(component) };
}

function describeCopy({ component, form }: Plan, { checked, unchecked }: Coverage): void {
  const { container, settings, copy } = component;
  if (form.kind === "light") {
    checked.push("a copy accepted its flags and files, in the lighter form that has no etcd");
    unchecked.push(`its probes and its memory limit, since ${form.why}`);
  } else {
    checked.push(`a copy started${form.hasScratchEtcd ? " on a scratch etcd" : ""}, and passed its health checks`);
  }
  const probes = [container.startupProbe, container.livenessProbe, container.readinessProbe];
  if (probes.some((probe) => probe?.exec ?? probe?.grpc)) unchecked.push("its exec and grpc probes");
  unchecked.push(
    ...otherContainers(component).map((other) => `container ${other.name}, which the copy leaves out`),
    ...(copy.reportingFlags ?? [])
      .filter((flag) => settings.has(flag))
      .map((flag) => `what is in the file of --${flag}`),
    copy.notShown,
  );
}

/** A new first word before the component's flags is either a wrapper or a slip. */
function mayBeMisspelt(component: KnownComponent, live: Pod | undefined): boolean {
  const [program, next = ""] = component.container.command?.length ? wordsOf(component.container) : [];
  const isNew = !live || !allContainers(live).some(({ command }) => command?.[0] === program);
  return isNew && next.startsWith("--") && !runsDirectly(component) && otherContainers(component).length === 0;
}

function hasNewLogRunner({ container }: KnownComponent, live: KnownComponent | undefined): boolean {
  const isSame = container.image === live?.container.image && container.command?.[0] === live?.container.command?.[0];
  return logRunnerOf(container) !== undefined && !isSame;
}

async function findProgram({ name, pod, container }: KnownComponent, context: Context): Promise<void> {
  const runs = await startInert(pod, [container], context, (run) => run?.status?.kind === "exited");
  const { status } = runs[container.name] ?? {};
  if (status?.kind === "exited" && /not found|no such file|permission denied/.test(status.message ?? "")) {
    throw new Stop(failed("StartError", `${name} could not be started: ${status.message}`));
  }
}
