import { now } from "../fs/clock.ts";
import { InstalledTarget } from "../fs/installed-target.ts";
import { layoutOf } from "../fs/layout.ts";
import { occupy, type Release } from "../fs/lock.ts";
import { Watcher } from "../fs/watcher.ts";
import { Api } from "../kube/api.ts";
import { acknowledge } from "../kube/openshift.ts";
import { API_SERVER } from "../manifest/pod.ts";
import type { Policy } from "../monitor/facts.ts";
import { describes } from "../monitor/follow.ts";
import { Loop } from "../monitor/loop.ts";
import { seeOut } from "../monitor/see-out.ts";
import type { Trial } from "../monitor/trial.ts";
import { Reports } from "../report/reports.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { createLog } from "./log.ts";
import { wholeNumber } from "./values.ts";
import { exitOnSignals, watchOf } from "./watching.ts";

const revisionFlag = flag("revision", "The revision on trial", wholeNumber);
const nodeFlag = { ...flags.nodeName, help: "This node's name" };
/** OpenShift's default. */
const timeoutFlag = { ...flags.timeout, fallback: "33s" };

export const monitor: Command = {
  name: "$0",
  summary: "Watch one revision of a static pod, and fall back if it does not become healthy",
  example: "--target-name=kube-apiserver --revision=8 --node-name=node1 --fallback-timeout-duration=300s",
  flags: [revisionFlag, ...flags.TARGET_FLAGS, nodeFlag, timeoutFlag, ...flags.WATCH_FLAGS],
  run,
};

async function run(args: Args): Promise<number> {
  const [name, revision, node] = [args.need(flags.targetName), args.need(revisionFlag), args.need(nodeFlag)];
  const policy: Policy = { ...flags.policyOf(args, name, args.need(timeoutFlag)), nudge: "pinned", resident: false };
  const settings = flags.reportSettingsOf(args);
  const layout = layoutOf(flags.existingFolders(args), name);
  const log = createLog(args);
  exitOnSignals(log);

  const { credentials } = settings;
  const reports = await Reports.load(settings, policy.resident, log);
  const { narrator, senses, surroundings } = watchOf(args, name, log, reports, credentials);
  const target = new InstalledTarget(layout, revision, surroundings);
  const watcher = new Watcher(layout.folders.manifests);
  let present: Release | undefined;
  const showPresence = async (): Promise<void> => {
    present ??= await occupy(layout.revisionFolder(revision), 0).catch(() => undefined);
  };

  log.info({ name, node, revision, timeoutSeconds: policy.timeoutMs / 1000 }, `watching ${layout.installedManifest}`);
  await showPresence();
  await seeOut(new Loop({ node, policy, target, senses, narrator }), narrator, {
    now,
    async sleep(ms) {
      await Promise.allSettled([watcher.sleep(ms), showPresence(), target.catchUp()]);
    },
    async acknowledge() {
      const awaited = credentials && name === API_SERVER && (await acknowledge(new Api(credentials), node, revision));
      if (awaited) log.info({ revision }, `acknowledged revision ${revision} to the operator`);
    },
    hasUndeliveredReports: () => reports.hasUndelivered,
    retire: (trial) => retire(target, trial),
  });

  present?.();
  reports.close();
  await watcher.close();
  log.info({}, "done: the monitor's own manifest is gone; waiting for SIGTERM");
  // To exit would count as a restart of the container, and the operator reports Degraded after two.
  return new Promise(() => setInterval(() => {}, 2 ** 31 - 1));
}

async function retire(target: InstalledTarget, trial: Trial): Promise<boolean> {
  let retired = false;
  await target.exclusively(() => {
    const disk = target.read();
    const { current } = disk.journal;
    retired = describes(current, disk) && current.id === trial.id && current.state.kind === trial.state.kind;
    if (retired) target.retire();
  });
  return retired;
}
