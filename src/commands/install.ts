import template from "../../manifests/monitor-pod.yaml";
import { readInput } from "../fs/input.ts";
import { withLock } from "../fs/lock.ts";
import { readTree } from "../fs/tree.ts";
import { refuseConflicts } from "../install/conflicts.ts";
import { renderOwnPod } from "../install/own-pod.ts";
import { withPlaceholdersFilled } from "../install/placeholders.ts";
import { type Plan, planInstall } from "../install/plan.ts";
import { renderPod } from "../install/render.ts";
import type { InstallRequest } from "../install/request.ts";
import { writeInstall } from "../install/write.ts";
import { hasSingleControlPlaneNode } from "../kube/openshift.ts";
import { allowsApiReferences } from "../kubelet/config.ts";
import { strictKubeletVersion } from "../kubelet/version.ts";
import { MAX_MANIFEST_BYTES } from "../manifest/parse.ts";
import { namespaceOf } from "../manifest/pod.ts";
import { apiReference } from "../manifest/validate.ts";
import { setHold } from "../report/upgrade-gate.ts";
import { diffOf } from "../status/diff.ts";
import { EXIT, MONITOR_START_MS } from "../status/wait-for-verdict.ts";
import { layoutOf } from "../store/layout.ts";
import { messageOf } from "../text.ts";
import { checkRevision } from "./check-revision.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { extraPaths, passedOn, proxyEnvironment, standardVolumes } from "./pass-on.ts";
import { checkTimeout } from "./rehearsing.ts";
import { print, printDiff, warn } from "./terminal.ts";
import * as parse from "./values.ts";
import { waitFor, waitTimeout } from "./wait.ts";

const podFile = flag(
  "pod-file",
  "The pod's manifest, in which REVISION, NODE_NAME and NODE_ENVVAR_NAME are replaced; - for stdin",
  parse.pathOrStdin,
);
const revisionFlag = flag("revision", "The revision's number (the next)", parse.wholeNumber);
const filesFlag = flag("files", "A folder of supporting files, copied into the revision's folder", parse.path);
const copyFlag = flag("copy", "Make the live manifest a regular file, not a symlink", parse.onOrOff);
const monitorFlag = flag(
  "startup-monitor",
  "Install the monitor too; auto does so on a single control-plane node",
  (text) => (text === "auto" ? text : parse.onOrOff(text)),
);
const dryRun = flag("dry-run", "Show the diff, and write nothing", parse.onOrOff);
const checkFlag = flag("check", "Rehearse the revision first, and exit 7 if it would fail", parse.onOrOff);
const waitFlag = flag("wait", "Swap only once the monitor runs, and then wait for the verdict", parse.onOrOff);
const nameFlag = { ...flags.targetName, help: "The static pod (its name in --pod-file)" };

export const install: Command = {
  name: "install",
  summary: "Store a revision of a static pod and make it live",
  example: "install --pod-file=pod.yaml --startup-monitor --image=localhost/startup-monitor:1 --wait",
  flags: [
    ...[podFile, revisionFlag, filesFlag, copyFlag, monitorFlag, flags.image],
    ...[flags.force, dryRun, checkFlag, checkTimeout, waitFlag, waitTimeout],
    ...[nameFlag, ...flags.PLACE_FLAGS, flags.timeout, ...flags.WATCH_FLAGS],
  ],
  run,
};

async function run(args: Args): Promise<number> {
  const request = requestOf(args);
  const { layout } = request;
  const monitored = await wantsMonitor(args);
  // Not under the lock, which a fallback may need meanwhile.
  const rehearsed = args.get(checkFlag) ? checkedPlan(request, args) : undefined;
  const refusal = rehearsed && (await checkRevision(args, rehearsed));
  if (refusal) return refusal;
  if (args.get(dryRun)) return show(checkedPlan(request, args), monitored ? args : undefined);

  const awaitMonitorMs = args.get(waitFlag)
    ? Math.min(MONITOR_START_MS, args.get(waitTimeout) ?? MONITOR_START_MS)
    : undefined;
  const installed = await withLock(layout.lock, async () => {
    const plan = checkedPlan(request, args);
    if (rehearsed && rehearsed.revision !== plan.revision)
      throw new Error("another install came first: run this again");
    if (plan.dataRisk) warn(`revision ${plan.revision} may not be able to read what is stored: ${plan.dataRisk}`);
    const monitorPod = monitored ? monitorPodFor(plan, args) : undefined;
    const undoHold = monitored ? await holdUpgrades(args, layout.name) : undefined;
    if (await writeInstall(plan, { monitorPod, awaitMonitorMs, copy: args.get(copyFlag) ?? false, print })) {
      return plan;
    }
    await undoHold?.();
    return undefined;
  });
  if (!installed) {
    warn(`the monitor did not start, so the live manifest is unchanged: is ${args.get(flags.image)} on the node?`);
    return EXIT.unjudged;
  }

  print(`installed revision ${installed.revision} of ${layout.name}, ${monitored ? "with" : "without"} the monitor`);
  return args.get(waitFlag) ? (await waitFor(args, [layout.name])).code : 0;
}

function requestOf(args: Args): InstallRequest {
  const path = args.need(podFile);
  if (args.get(monitorFlag)) args.need(flags.image);
  const unused = [flags.image, flags.timeout, ...flags.WATCH_FLAGS]
    .filter((each) => !(args.get(checkFlag) && flags.OBSERVER_FLAGS.includes(each)))
    .find((each) => args.typed(each).length > 0);
  if (unused && args.get(monitorFlag) === undefined) warn(`--${unused.name} has no effect without --startup-monitor`);
  if (args.get(flags.stopLingering) && (args.get(flags.runtimeEndpoint) ?? "none") === "none") {
    warn("--stop-lingering has no effect without --runtime-endpoint, which gives the monitor's pod the socket");
  }
  // The monitor would refuse the same flags, but on the node, where nobody is looking.
  flags.reportSettingsOf(args);
  const bytes = readInput(path, MAX_MANIFEST_BYTES);
  const source = {
    path,
    bytes,
    node: flags.nodeOf(args),
    kubeletVersion: strictKubeletVersion(flags.hostFilesOf(args)),
  };
  const name = args.get(nameFlag) ?? renderPod(source, args.get(revisionFlag) ?? 1).pod.metadata.name;
  const folder = args.get(filesFlag);
  return {
    layout: layoutOf(flags.existingFolders(args), name),
    source,
    revision: args.get(revisionFlag),
    files: folder === undefined ? undefined : readTree(folder),
    force: args.get(flags.force) ?? false,
  };
}

function checkedPlan(request: InstallRequest, args: Args): Plan {
  const { source, force } = request;
  const plan = planInstall(request);
  const knowsKubelet = source.kubeletVersion || allowsApiReferences(flags.hostFilesOf(args));
  const reference = knowsKubelet || force ? undefined : apiReference(plan.manifest.pod);
  if (reference) throw new Error(`${source.path}: ${reference}; if this node's is older, give --force`);
  refuseConflicts(request, plan);
  return plan;
}

async function wantsMonitor(args: Args): Promise<boolean> {
  const wanted = args.get(monitorFlag) ?? false;
  if (wanted !== "auto") return wanted;
  return hasSingleControlPlaneNode(flags.apiOf(args, "--startup-monitor=auto")).catch((error: unknown) => {
    throw new Error(`cannot tell the topology (${messageOf(error)}): give --startup-monitor=true or false`);
  });
}

function monitorPodFor({ layout: { name }, revision, manifest: { pod } }: Plan, args: Args): Buffer {
  const node = flags.nodeOf(args);
  const fill = (text: string): string => withPlaceholdersFilled(text, revision, node);
  const timeout = args.typed(flags.timeout).at(-1) ?? flags.timeout.fallback;
  return renderOwnPod({
    template: fill(template)
      .replaceAll("TARGET_NAMESPACE", `"${namespaceOf(pod)}"`)
      .replaceAll("TARGET_NAME", name),
    image: args.need(flags.image),
    fixedArgs: [
      `--target-name=${name}`,
      `--revision=${revision}`,
      `--node-name=${node}`,
      `--${flags.timeout.name}=${timeout}`,
    ],
    args: passedOn(args, [flags.manifestsDir, flags.resourceDir, flags.lockFile, ...flags.WATCH_FLAGS]).map(fill),
    env: proxyEnvironment(args),
    moved: standardVolumes(args),
    extra: extraPaths(args, fill),
  });
}

/** On a single node the API is gone once the swap is made, so the gate closes first. Gives the way to undo that. */
async function holdUpgrades(args: Args, name: string): Promise<(() => Promise<unknown>) | undefined> {
  const gate = args.get(flags.operatorCondition);
  if (!gate) return undefined;
  const hold = (holding: boolean): Promise<boolean> =>
    setHold(flags.apiOf(args, "--operator-condition"), gate, { node: flags.nodeOf(args), name }, holding);
  try {
    return (await hold(true)) ? undefined : () => hold(false);
  } catch (error) {
    const problem = `cannot hold upgrades: ${messageOf(error)}`;
    if (!args.get(flags.force)) throw new Error(`${problem}; --force installs without the hold`);
    warn(problem);
    return undefined;
  }
}

function show(plan: Plan, monitorArgs: Args | undefined): number {
  const { revision, replaces, manifest, layout } = plan;
  if (monitorArgs) monitorPodFor(plan, monitorArgs);
  printDiff(
    diffOf({ label: layout.installedManifest, file: replaces }, { label: `revision ${revision}`, file: manifest }),
  );
  print(`would install revision ${revision} of ${layout.name}, ${monitorArgs ? "with" : "without"} the monitor`);
  return 0;
}
