import { problemWithPause, whyNodeIsPaused } from "../guard/pause.ts";
import { kubectlConfigs } from "../kube/kubeconfig.ts";
import { folderInUse } from "../kubelet/static-pod-path.ts";
import { staticPodsOfAllNodes } from "../status/all-nodes.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { statusDiff } from "../status/status-diff.ts";
import { freshViewOf, withUnreadFolder } from "../status/view.ts";
import { messageOf } from "../text.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { observersOf } from "./node-access.ts";
import { isJson } from "./result.ts";
import { diffOptionsOf, showSecrets } from "./show-secrets.ts";
import { printStatus } from "./status-text.ts";
import { watchFlag, watchStatus } from "./status-watch.ts";
import { print, printJson, printTable, warn } from "./terminal.ts";
import { onOrOff } from "./values.ts";

const diffFlag = flag("diff", "Show what changed between last-known-good and the judged revision", onOrOff);
const allNodes = flag("all-nodes", "Ask the API for every node's static pods", onOrOff);

export const status: Command = {
  name: "status",
  operand: flags.podOperand("Show all that is known of this static pod"),
  summary: "Show how each static pod stands, and what is wrong",
  example: "status kube-apiserver --diff",
  flags: [
    ...flags.PLACE_FLAGS,
    flags.output,
    diffFlag,
    showSecrets,
    watchFlag,
    allNodes,
    flags.kubeconfig,
    ...flags.OBSERVER_FLAGS,
  ],
  async run(args) {
    const json = isJson(args);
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
      const paused = whyNodeIsPaused(folders);
      print(`nothing is installed or guarded on this node${paused ? `; guard is ${paused}` : ""}`);
    } else {
      printStatus(targets, args.get(flags.targetName) !== undefined);
    }
    return 0;
  },
};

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
