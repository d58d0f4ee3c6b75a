import { dirname } from "node:path";
import { type HostPath, kubeconfigFolders } from "../install/own-pod.ts";
import type { Args, Flag } from "./command.ts";
import * as flags from "./flags.ts";

const PATH_FLAGS: Flag<unknown>[] = [
  ...[flags.manifestsDir, flags.resourceDir, flags.lockFile, flags.podLogsDir, flags.kubeconfig],
  ...[flags.onEvent, flags.notifyUrlFile, flags.metricsFile, flags.logFile],
];

/** The flags that were given, for the command line of a pod, where a relative path would mean something else. */
export function passedOn(args: Args, passed: Flag<unknown>[]): string[] {
  return passed.flatMap((each) =>
    args.typed(each).map((text) => `--${each.name}=${PATH_FLAGS.includes(each) ? (each.parse(text) ?? "") : text}`),
  );
}

/** The volumes that both pod templates have, by name. */
export function standardVolumes(args: Args): Record<string, string> {
  const lock = args.get(flags.lockFile);
  return {
    manifests: args.need(flags.manifestsDir),
    resources: args.need(flags.resourceDir),
    "pod-logs": args.need(flags.podLogsDir),
    ...(lock && { locks: dirname(lock) }),
  };
}

/** The other folders that those flags lead to. */
export function extraFolders(args: Args, fill: (text: string) => string = String): HostPath[] {
  const folderOf = (each: Flag<string | undefined>, readOnly: boolean): HostPath[] => {
    const file = args.get(each);
    return file ? [{ path: dirname(fill(file)), readOnly }] : [];
  };
  const kubeconfig = args.get(flags.kubeconfig);
  return [
    ...(kubeconfig ? kubeconfigFolders(fill(kubeconfig)) : []),
    ...[flags.onEvent, flags.notifyUrlFile].flatMap((each) => folderOf(each, true)),
    ...[flags.metricsFile, flags.logFile].flatMap((each) => folderOf(each, false)),
  ];
}
