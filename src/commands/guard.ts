import template from "../../manifests/guard-pod.yaml";
import { ensureFolder } from "../fs/atomic.ts";
import { guardLayout } from "../fs/layout.ts";
import { occupy } from "../fs/lock.ts";
import { Watcher } from "../fs/watcher.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { kubeadmScratchFolder } from "../guard/records.ts";
import { Sentry } from "../guard/sentry.ts";
import { Supervisor } from "../guard/supervisor.ts";
import { renderOwnPod } from "../install/own-pod.ts";
import { hasRunnableProbe } from "../manifest/pod.ts";
import { Reports } from "../report/reports.ts";
import { type Args, type Command, type Flag, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { createLog } from "./log.ts";
import { extraPaths, passedOn, standardVolumes } from "./pass-on.ts";
import { onOrOff, text } from "./values.ts";
import { exitOnSignals, watchOf } from "./watching.ts";

const onlyFlag = flag("only", "Guard only these pods or files, separated by commas", text);
const annotateFlag = flag("annotate", "Mark a restored manifest; false restores its exact bytes", onOrOff, "true");
const printFlag = flag("print-manifest", "Print guard's own static pod, with these flags, and exit", onOrOff);
const OWN_FLAGS: Flag<unknown>[] = [onlyFlag, annotateFlag, ...flags.PLACE_FLAGS, flags.timeout, ...flags.WATCH_FLAGS];

export const guard: Command = {
  name: "guard",
  summary: "Undo hand edits that break a static pod",
  example:
    "guard --print-manifest --image=localhost/startup-monitor:1 > /etc/kubernetes/manifests/startup-monitor-guard.yaml",
  flags: [...OWN_FLAGS, printFlag, flags.image],
  async run(args) {
    const only = args.typed(onlyFlag).flatMap((list) =>
      list
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean),
    );
    const hasUrl = args.get(flags.probeUrl) !== undefined;
    if (hasUrl && only.length !== 1) throw new UsageError("--probe-url is for one pod: name it with --only");
    const settings = flags.reportSettingsOf(args);
    if (args.get(printFlag)) return printManifest(args);

    const folders = flags.existingFolders(args);
    const { own } = guardLayout(folders);
    ensureFolder(own);
    if (!(await occupy(own, 2))) throw new Error(`another guard is running on ${folders.resources}: one is enough`);
    const log = createLog(args);
    exitOnSignals(log);
    const reports = await Reports.load(settings, true, log);
    const annotate = args.need(annotateFlag);
    return new Supervisor({
      folders,
      only,
      annotate,
      log,
      watcher: new Watcher(folders.manifests),
      sentryFor(layout, record, lacksDependency) {
        const { name } = layout;
        const ownLog = log.child({ target: name });
        const { narrator, senses, surroundings } = watchOf(args, name, ownLog, reports);
        const policy = flags.policyOf(args, name, args.need(flags.timeout));
        return new Sentry({
          node: flags.nodeOf(args),
          policy: { ...policy, nudge: annotate ? "unpinned" : "never", resident: true },
          target: new GuardedTarget(layout, record, surroundings),
          senses,
          narrator,
          log: ownLog,
          canProbe: (pod) => hasUrl || hasRunnableProbe(pod),
          lacksDependency,
        });
      },
    }).run();
  },
};

function printManifest(args: Args): number {
  // The pod asks the kubelet for its node's name, so that one manifest serves every node.
  const node = args.get(flags.nodeName) === undefined ? ["--node-name=$(NODE_NAME)"] : [];
  process.stdout.write(
    renderOwnPod({
      template,
      image: args.need(flags.image),
      fixedArgs: ["guard", ...node],
      args: passedOn(args, OWN_FLAGS),
      moved: { ...standardVolumes(args), kubeadm: kubeadmScratchFolder(flags.foldersOf(args)) },
      extra: extraPaths(args),
    }),
  );
  return 0;
}
