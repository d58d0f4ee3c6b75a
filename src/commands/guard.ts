import { existsSync, utimesSync } from "node:fs";
import type { Logger } from "pino";
import { ensureFolder } from "../fs/atomic.ts";
import { Presence } from "../fs/presence.ts";
import { Watcher } from "../fs/watcher.ts";
import { GuardedPod } from "../guard/guarded-pod.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { Pings } from "../guard/ping.ts";
import { Supervisor, type SupervisorParts } from "../guard/supervisor.ts";
import type { Settings } from "../policy/facts.ts";
import { ClusterWatch } from "../probe/cluster/watch.ts";
import { clusterNodeOf } from "../rehearsal/node.ts";
import { rehearse } from "../rehearsal/rehearse.ts";
import { Reports } from "../report/reports.ts";
import { type Folders, guardLayout } from "../store/layout.ts";
import { Surge } from "../surge/surge.ts";
import { type Args, type Command, type Flag, flag, UsageError } from "./command.ts";
import { FILE_FLAGS, fileSettingsOf } from "./file-flags.ts";
import * as flags from "./flags.ts";
import { recordGuardFlags } from "./guard-file.ts";
import { printGuardPod } from "./guard-pod.ts";
import { exitWhenKubeletChanges } from "./kubelet-changes.ts";
import { createLog } from "./log.ts";
import { callsLine, rehearsalNodeOf } from "./rehearsing.ts";
import { onOrOff, text } from "./values.ts";
import { exitOnSignals, podPartsOf, watchingOf } from "./watching.ts";

const onlyFlag = flag("only", "Guard only these pods or files, separated by commas", text);
const annotateFlag = flag("annotate", "Mark a restored manifest; false restores its exact bytes", onOrOff, "true");
const printFlag = flag("print-manifest", "Print guard's own static pod, with these flags, and exit", onOrOff);
const OWN_FLAGS: Flag<unknown>[] = [
  onlyFlag,
  annotateFlag,
  flags.surge,
  ...FILE_FLAGS,
  ...flags.PLACE_FLAGS,
  flags.timeout,
  ...flags.WATCH_FLAGS,
];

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
    const reportSettings = flags.reportSettingsOf(args);
    const settings = { annotate: args.need(annotateFlag), files: fileSettingsOf(args) };
    if (args.get(printFlag)) return printGuardPod(args, OWN_FLAGS);

    const folders = flags.existingFolders(args);
    const presence = await claim(folders);
    const log = createLog(args);
    exitOnSignals(log);
    recordGuardFlags(args, log);
    // Only the shipped unit and pod set this, and nothing would start any other guard again.
    if (process.env.STARTUP_MONITOR_GUARD_FILE) exitWhenKubeletChanges(args, log);
    const reports = await Reports.load(reportSettings, true, log);
    return supervisorOf(args, { only, settings, log, presence, reports }).run();
  },
};

type GuardOptions = Pick<SupervisorParts, "only" | "settings" | "presence"> & { log: Logger; reports: Reports };

/** `apply` runs one too, where no guard does. */
export function supervisorOf(args: Args, { reports, ...options }: GuardOptions): Supervisor {
  const { log } = options;
  const folders = flags.foldersOf(args);
  const watching = watchingOf(args, log, reports, { stopLingering: true });
  const settings: Settings = {
    ...flags.settingsOf(args, args.need(flags.timeout)),
    nudge: options.settings.annotate,
    whenKubeletIgnores: "wait",
  };
  const node = rehearsalNodeOf(args, watching.access);
  return new Supervisor({
    ...options,
    settings: { ...options.settings, reportsOnly: settings.onFailure === "report" || undefined },
    folders,
    watcher: new Watcher(folders.manifests),
    onForgotten: (name) => reports.forget(name),
    guardedPodFor(layout, record) {
      const podLog = log.child({ target: layout.name });
      const parts = podPartsOf(watching, layout.name, podLog);
      const target = new GuardedTarget(layout, record, parts.targetOptions);
      const cluster = new ClusterWatch(clusterNodeOf(node));
      const { timeoutMs } = settings;
      const surge = new Surge({
        target,
        node,
        statusLog: parts.statusLog,
        timeoutMs,
        whyOff: flags.whySurgeIsOff(args),
      });
      return new GuardedPod({
        ...parts,
        surge,
        // The old server has no client to keep waiting, and may finish its requests.
        onReplacing: (previous) => parts.onReplacing?.(surge.isServing ? undefined : previous),
        observer: { ...parts.observer, cluster: (question) => cluster.results(question) },
        settings,
        target,
        log: podLog,
        async rehearse(manifest) {
          const rehearsal = await rehearse(manifest, node);
          if (rehearsal.calls.length > 0) podLog.info({}, `rehearsed its changed files; ${callsLine(rehearsal)}`);
          return rehearsal;
        },
        announceFiles: (status, news) => reports.announceFiles(layout.name, status, news),
      });
    },
  });
}

/** Makes sure that this is the only guard. A resource folder that cannot be written does not stop it. */
async function claim(folders: Folders): Promise<Presence> {
  const { own } = guardLayout(folders);
  const pings = new Pings();
  const presence = new Presence(own, () => pings.answerFor(folders));
  try {
    ensureFolder(own);
    // By this, `status` knows that guard may not have seen every manifest yet.
    utimesSync(own, new Date(), new Date());
  } catch {
    // The supervisor tries again, and says what is wrong.
  }
  if ((await presence.show(2)) || !existsSync(own)) return presence;
  throw new Error(`another guard is running on ${folders.resources}: one is enough`);
}
