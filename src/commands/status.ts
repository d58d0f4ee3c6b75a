import { problemWithPause, whyPaused } from "../guard/pause.ts";
import { kubectlConfigs } from "../kube/kubeconfig.ts";
import { folderInUse } from "../kubelet/static-pod-path.ts";
import { staticPodsOfAllNodes } from "../status/all-nodes.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { statusDiff } from "../status/status-diff.ts";
import { freshViewOf, type View, withUnreadFolder } from "../status/view.ts";
import { messageOf, plainText } from "../text.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { observersOf } from "./node-access.ts";
import { diffOptionsOf, showSecrets } from "./show-secrets.ts";
import { watchFlag, watchStatus } from "./status-watch.ts";
import { print, printDiff, printJson, printTable, warn } from "./terminal.ts";
import { onOrOff } from "./values.ts";

const TRIALS_SHOWN = 5;
const diffFlag = flag("diff", "Show what changed between last-known-good and the judged revision", onOrOff);
const allNodes = flag("all-nodes", "Ask the API for every node's static pods", onOrOff);

export const status: Command = {
  name: "status",
  summary: "Show how each static pod on this node stands, and why",
  example: "status --target-name=kube-apiserver --diff",
  flags: [
    ...flags.TARGET_FLAGS,
    flags.output,
    diffFlag,
    showSecrets,
    watchFlag,
    allNodes,
    flags.kubeconfig,
    ...flags.OBSERVER_FLAGS,
  ],
  async run(args) {
    const json = args.get(flags.output) === "json";
    if (args.get(watchFlag)) return watchStatus(args, [diffFlag, allNodes]);
    if (args.get(allNodes)) return showAllNodes(args, json);
    const folders = flags.existingFolders(args);
    await untilGuardHasLooked(folders);
    const pauseProblem = problemWithPause(folders);
    if (pauseProblem) warn(pauseProblem);
    const unread = folderInUse(flags.hostFilesOf(args), folders.manifests)?.problem;
    const targets = await Promise.all(
      chosenTargets(args).map(async (target) => {
        const fresh = await freshViewOf(target, flags.nodeOf(args), observersOf(args, target.layout.name));
        const view = withUnreadFolder(fresh.view, folders.manifests, unread);
        return { ...view, diff: args.get(diffFlag) ? statusDiff(target, view, diffOptionsOf(args)) : undefined };
      }),
    );
    if (json) {
      printJson({ targets });
    } else if (targets.length === 0) {
      const paused = whyPaused(folders);
      print(`nothing is installed or guarded on this node${paused ? `; guard is ${paused}` : ""}`);
    } else {
      printTable([
        ["TARGET", "PHASE", "REVISION", "LAST-KNOWN-GOOD", "TIME-LEFT", "REASON", "WATCHER"],
        ...targets.map(rowOf),
      ]);
      for (const target of targets) printDetails(target, target.diff, args.get(flags.targetName) !== undefined);
    }
    return 0;
  },
};

function rowOf(view: View): (string | number | undefined)[] {
  const left = view.secondsLeft === undefined ? undefined : `${view.secondsLeft}s`;
  const process = view.owner === "guard" ? "guard" : "monitor";
  const idle =
    view.owner === "guard" || view.phase === "Trial" || view.phase === "FallingBack"
      ? `${process} not running`
      : undefined;
  const watcher = view.watcher === "none" ? idle : `${process} ${view.watcher}`;
  return [view.name, view.phase, view.revision, view.lastKnownGood, left, view.reason, watcher];
}

function printDetails(view: View, diff: string | undefined, isNamed: boolean): void {
  const notes = [
    view.message,
    view.paused && `guard is ${view.paused}`,
    view.pending && "the latest change has not been judged yet",
    view.shadowedBy && `shadowed by ${view.shadowedBy}, which the kubelet runs instead: move it out of the folder`,
    view.judgedBy === "restarts" && "it has no probe that can be run, so it is judged by its restarts",
    view.keptLogs && `the failed pod's logs are in ${view.keptLogs}`,
    ...(view.findings ?? []).map(({ message }) => !view.message?.includes(message) && message),
    ...fileNotes(view, isNamed),
  ].filter((note) => typeof note === "string");
  if (notes.length === 0 && view.trials.length < 2 && !diff) return;
  print(`\n${view.name}:`);
  for (const note of notes) print(`  ${plainText(note)}`);
  if (view.trials.length > 1) {
    const rows = view.trials
      .slice(0, TRIALS_SHOWN)
      .map(({ revision, phase, time, reason }) => [revision, phase, time, reason]);
    printTable([["REVISION", "PHASE", "TIME", "REASON"], ...rows], "  ");
  }
  if (diff) printDiff(diff);
}

/** A control plane reads dozens of keys and certificates, which are listed only for a target that is named. */
function fileNotes({ files = [], untrackedFolders = [] }: View, isNamed: boolean): string[] {
  const listed = files.filter(({ secret }) => isNamed || !secret);
  return [
    ...listed.map(({ path, secret }) => (secret ? `watches ${path} (a secret)` : `tracks ${path}`)),
    ...untrackedFolders.map((path) => `does not track the files in ${path}`),
  ];
}

async function showAllNodes(args: Args, json: boolean): Promise<number> {
  if (args.get(diffFlag)) throw new UsageError("--diff reads this node's files, so it does not go with --all-nodes");
  const all = await staticPodsOfAllNodes(flags.apiOf(args, "--all-nodes", kubectlConfigs())).catch((error: unknown) => {
    throw new Error(`${messageOf(error)}; without --all-nodes, status needs no API`);
  });
  const targets = all.filter(({ name }) => name === (args.get(flags.targetName) ?? name));
  if (json) {
    printJson({ targets });
    return 0;
  }
  const rows = targets.map(({ node, name, ready, phase, revision, fallbackTo, reason, message }) => {
    const fallback = phase && `from revision ${revision}, ${reason}: ${message}`;
    return [node, name, phase ? fallbackTo : revision, ready ? "yes" : "no", fallback];
  });
  printTable([["NODE", "TARGET", "REVISION", "READY", "FALLBACK"], ...rows]);
  return 0;
}
