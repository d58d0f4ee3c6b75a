/**
 * Finds out whether a manifest would work, without touching the live pod:
 *
 * 1. Validate it as the kubelet would, with its hostPath volumes.
 * 2. Get its images onto the node.
 * 3. For a control-plane component, check the addresses, files and servers that isolating a copy will hide.
 * 4. Have the kubelet run an isolated copy beside the live pod, until it exits or passes its probes.
 */
import { posix } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import { kubeletVersion } from "../kubelet/version.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import { parseManifest } from "../manifest/parse.ts";
import { allContainers, fullName, type Pod } from "../manifest/pod.ts";
import { validate } from "../manifest/validate.ts";
import { hostPathProblems } from "../probe/host-paths.ts";
import { messageOf, plainText } from "../text.ts";
import { addressProblem } from "./check-addresses.ts";
import { fileProblem } from "./check-files.ts";
import { serverProblem } from "./check-servers.ts";
import { removeLeftoverCopies } from "./copy-files.ts";
import { ensureImages } from "./images.ts";
import { startInert } from "./inert-pod.ts";
import { isolationDoubt, otherContainers, runsDirectly, wordsOf } from "./isolation.ts";
import { type Context, liveComponent, liveManifests, type Node } from "./node.ts";
import { KUBELET_DOWN } from "./observe.ts";
import { type Coverage, failed, type Outcome, type Rehearsal, Stop } from "./outcome.ts";
import type { Plan } from "./plan.ts";
import { runCopy } from "./run-copy.ts";

export const DEFAULT_TIMEOUT_MS = 120_000;
const IMAGES_PRESENT = "its images are on the node";

/** Never throws: what keeps it from a verdict is an outcome too. */
export async function rehearse(
  manifest: Buffer | Pod,
  node: Node,
  { timeoutMs = DEFAULT_TIMEOUT_MS, progress = () => {} }: Partial<Pick<Context, "timeoutMs" | "progress">> = {},
): Promise<Rehearsal> {
  const coverage: Coverage = { checked: [], unchecked: [] };
  const outcome = await steps(manifest, { ...node, timeoutMs, progress }, coverage).catch(
    (error): Outcome =>
      error instanceof Stop ? error.outcome : { kind: "couldNotRun", why: plainText(messageOf(error)) },
  );
  return { ...outcome, ...coverage };
}

async function steps(manifest: Buffer | Pod, context: Context, coverage: Coverage): Promise<Outcome> {
  const { host, manifestsDir } = context;
  await removeLeftoverCopies(manifestsDir);
  const pod = validPod(manifest);
  coverage.checked.push("the manifest is valid");
  if ((await context.kubelet.state()) === "down") throw new Error(KUBELET_DOWN);

  const [unmountable] = hostPathProblems(pod, host);
  if (unmountable) return failed("VolumeUnmountable", unmountable);
  if (pod.spec.volumes?.some(({ hostPath }) => hostPath)) {
    if (host.root === undefined) coverage.unchecked.push("its hostPath volumes, which cannot be seen from here");
    else coverage.checked.push("its hostPath volumes can be mounted");
  }

  const hasImages = await ensureImages(pod, context);
  if (hasImages) coverage.checked.push(IMAGES_PRESENT);

  const live = liveManifests(manifestsDir).findLast((file) => fullName(file.pod) === fullName(pod))?.pod;
  const component = knownComponentOf(pod);
  const doubt = component && (isolationDoubt(component) ?? mountedScript(component, context));
  if (component && !doubt) return rehearseComponent(component, live && knownComponentOf(live), context, coverage);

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

function validPod(manifest: Buffer | Pod): Pod {
  const parsed = parseManifest(Buffer.isBuffer(manifest) ? manifest : Buffer.from(JSON.stringify(manifest)));
  if (parsed.kind === "invalid") {
    throw parsed.tooLarge ? new Error(parsed.problem) : new Stop(failed("InvalidManifest", parsed.problem));
  }
  const problem = validate(parsed.pod, kubeletVersion());
  if (problem) throw new Stop(failed("InvalidManifest", problem));
  return parsed.pod;
}

async function rehearseComponent(
  component: KnownComponent,
  live: KnownComponent | undefined,
  context: Context,
  coverage: Coverage,
): Promise<Outcome> {
  // A pod under a new name does not replace the component that runs, and cannot have its ports.
  const replaced = live ? live.listeners : liveComponent(context.manifestsDir, component.name) && [];
  const hidden =
    (await addressProblem(component, replaced)) ??
    fileProblem(component, live, context.host, coverage) ??
    (await serverProblem(component, live, context, coverage));
  if (hidden) return { kind: "failed", cause: hidden };
  coverage.checked.push("its addresses are on the node, and its probes ask the port that it will listen on");

  const { outcome, plan } = await runCopy(component, context);
  if (outcome.kind === "passed") describeCopy(plan, coverage);
  return outcome;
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

/** A script may bear the program's own name. */
function mountedScript({ name, pod, container }: KnownComponent, { host }: Node): string | undefined {
  const [program = ""] = wordsOf(container);
  const mountPaths = container.volumeMounts?.map(({ mountPath }) => mountPath) ?? [];
  const candidates = program.includes("/")
    ? [program]
    : mountPaths.map((path) => (posix.basename(path) === name ? path : posix.join(path, name)));
  const isScript = (path: string): boolean => {
    const onHost = hostPathOf(pod, container, path);
    return onHost !== undefined && host.read(onHost)?.toString("latin1", 0, 2) === "#!";
  };
  return candidates.some(isScript) ? `${name} is a script that is mounted from the node` : undefined;
}

/** A new first word before the component's flags is either a wrapper or a slip. */
function mayBeMisspelt(component: KnownComponent, live: Pod | undefined): boolean {
  const [program, next = ""] = component.container.command?.length ? wordsOf(component.container) : [];
  const isNew = !live || !allContainers(live).some(({ command }) => command?.[0] === program);
  return isNew && next.startsWith("--") && !runsDirectly(component) && otherContainers(component).length === 0;
}

async function findProgram({ name, pod, container }: KnownComponent, context: Context): Promise<void> {
  const runs = await startInert(pod, [container], context, (run) => run?.status?.kind === "exited");
  const { status } = runs[container.name] ?? {};
  if (status?.kind === "exited" && /not found|no such file|permission denied/.test(status.message ?? "")) {
    throw new Stop(failed("StartError", `${name} could not be started: ${status.message}`));
  }
}
