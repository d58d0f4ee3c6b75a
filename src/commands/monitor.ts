import { now } from "../fs/clock.ts";
import { Presence } from "../fs/presence.ts";
import { Watcher } from "../fs/watcher.ts";
import { Api } from "../kube/api.ts";
import { acknowledge } from "../kube/openshift.ts";
import { API_SERVER } from "../manifest/pod.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import { Loop } from "../monitor/loop.ts";
import { untilDone } from "../monitor/until-done.ts";
import type { Settings } from "../policy/facts.ts";
import { Reports } from "../report/reports.ts";
import { InstalledTarget } from "../store/installed-target.ts";
import { layoutOf } from "../store/layout.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { createLog } from "./log.ts";
import { wholeNumber } from "./values.ts";
import { exitOnSignals, podPartsOf, watchingOf } from "./watching.ts";

const revisionFlag = flag("revision", "The revision on trial", wholeNumber);
const nodeFlag = { ...flags.nodeName, help: "This node's name" };
/** OpenShift's default. */
const timeoutFlag = { ...flags.timeout, fallback: "33s" };

export const monitor: Command = {
  name: "monitor",
  summary: "Watch one revision, and fall back if it does not become healthy. This runs where no command is named",
  example: "--target-name=kube-apiserver --revision=8 --node-name=node1 --fallback-timeout-duration=300s",
  flags: [revisionFlag, flags.targetName, ...flags.PLACE_FLAGS, nodeFlag, timeoutFlag, ...flags.WATCH_FLAGS],
  run,
};

async function run(args: Args): Promise<number> {
  const [name, revision, node] = [args.need(flags.targetName), args.need(revisionFlag), args.need(nodeFlag)];
  const settings: Settings = {
    ...flags.settingsOf(args, args.need(timeoutFlag)),
    nudge: true,
    whenKubeletIgnores: "fail",
  };
  const reportSettings = flags.reportSettingsOf(args);
  const layout = layoutOf(flags.existingFolders(args), name);
  const log = createLog(args);
  exitOnSignals(log);

  const { credentials } = reportSettings;
  const reports = await Reports.load(reportSettings, false, log);
  const watching = watchingOf(args, log, reports, { stopLingering: false });
  const parts = podPartsOf(watching, name, log, credentials);
  const target = new InstalledTarget(layout, revision, parts.targetOptions);
  const watcher = new Watcher(layout.folders.manifests);
  const presence = new Presence(layout.revisionFolder(revision));

  log.info({ name, node, revision, timeoutSeconds: settings.timeoutMs / 1000 }, `watching ${layout.installedManifest}`);
  await presence.show().catch(() => false);
  await untilDone({
    loop: new Loop({ ...parts, settings, target, watchesAfterVerdict: false }),
    settings,
    statusLog: parts.statusLog,
    now,
    async sleep(ms) {
      await Promise.allSettled([watcher.sleep(ms), presence.show(), target.catchUp()]);
    },
    async acknowledge() {
      const awaited = credentials && name === API_SERVER && (await acknowledge(new Api(credentials), node, revision));
      if (awaited) log.info({ revision }, `acknowledged revision ${revision} to the operator`);
    },
    hasUndeliveredReports: () => reports.hasUndelivered,
    removeOwnPod: async (judged) => (await ifUnchanged(target, judged, () => target.removeMonitorPod())) === "written",
  });

  presence.end();
  reports.close();
  await watcher.close();
  log.info({}, "done: the monitor's own manifest is gone; waiting for SIGTERM");
  // To exit would count as a restart of the container, and the operator reports Degraded after two.
  return new Promise(() => setInterval(() => {}, 2 ** 31 - 1));
}
