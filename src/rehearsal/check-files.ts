/** The files that a copy does not open: those of flags that were taken from it, and those that only a leader reads. */

import type { KnownComponent } from "../components/component.ts";
import { ownStats } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { logRunnerOf } from "../manifest/log-runner.ts";
import { hostPathOf, locate } from "../manifest/mounts.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { isOnWritableMount } from "./isolating-flags.ts";
import type { Coverage } from "./outcome.ts";

export function fileProblems(
  component: KnownComponent,
  live: KnownComponent | undefined,
  host: HostFiles,
  { unchecked }: Coverage,
): Cause[] {
  const { readLate, reportingFlags } = component.copy;
  const named = [...component.settings].filter(([, path]) => path && isResolved(path));
  // One that the live pod does not mount either is in the image.
  const inputs = named
    .filter(([flag]) => readLate?.test(flag) || reportingFlags?.includes(flag))
    .filter(([flag, path]) => isMounted(component, path) || live?.settings.get(flag) !== path || isMounted(live, path));
  if (inputs.length > 0 && host.root === undefined) {
    const flags = inputs.map(([flag]) => `--${flag}`).join(", ");
    unchecked.push(`that the files of ${flags} exist, since the node's files cannot be seen from here`);
  }
  const found = [
    ...inputs.map(([flag, path]) => ({ flag, path, problem: inputProblem(component, path, host) })),
    ...named.map(([flag, path]) => ({ flag, path, problem: outputProblem(component, flag, path, host) })),
  ];
  return found.flatMap(({ flag, path, problem }) =>
    problem ? cause("FileUnusable", `--${flag}: ${path} ${problem}`) : [],
  );
}

/** A copy runs without it. */
export function logRunnerProblems(component: KnownComponent, host: HostFiles): Cause[] {
  const { name, logFile, unknownFlags = [] } = logRunnerOf(component.container) ?? {};
  const isDirectory = logFile && isFolder(component, logFile, host);
  return [
    ...unknownFlags.map((flag) => cause("Exited", `${name} has no flag --${flag}`)),
    ...(isDirectory ? [cause("FileUnusable", `--log-file of ${name}: ${logFile} is a directory`)] : []),
  ];
}

/** The same files, by their paths on the node. A copy that passes says nothing of what is in them. */
export function unreadFiles({ pod, container, settings, copy }: KnownComponent): string[] {
  const isUnread = (flag: string): boolean => Boolean(copy.readLate?.test(flag) || copy.reportingFlags?.includes(flag));
  const pathsOf = (wanted: boolean): string[] =>
    [...settings].flatMap(
      ([flag, path]) => (isUnread(flag) === wanted && path && hostPathOf(pod, container, path)) || [],
    );
  const read = pathsOf(false);
  return [...new Set(pathsOf(true))].filter((path) => !read.includes(path));
}

function outputProblem(component: KnownComponent, flag: string, path: string, host: HostFiles): string | undefined {
  if (flag === "audit-log-path") return isFolder(component, path, host) ? "is a directory" : undefined;
  const isData = component.copy.dataFlags?.includes(flag) && hostPathOf(component.pod, component.container, path);
  return isData && !isOnWritableMount(component, path) ? "is mounted read-only" : undefined;
}

function inputProblem(component: KnownComponent, path: string, host: HostFiles): string | undefined {
  if (!isMounted(component, path)) return "is in no volume that the container mounts";
  if (isFolder(component, path, host)) return "is a directory";
  const onHost = hostPathOf(component.pod, component.container, path);
  if (!onHost || host.has(onHost) !== false) return undefined;
  return `leads to no file on the node${onHost === path ? "" : `, where it would be ${onHost}`}`;
}

function isMounted({ pod, container }: KnownComponent, path: string): boolean {
  return locate(pod, container, path).volume !== undefined;
}

/** Or will be one, once the kubelet has made it. */
function isFolder({ pod, container }: KnownComponent, path: string, host: HostFiles): boolean {
  const { volume, path: onHost } = locate(pod, container, path);
  if (!volume?.hostPath) return false;
  const located = host.locate(onHost);
  const stats = located && ownStats(located);
  if (stats) return stats.isDirectory();
  const { path: root, type = "" } = volume.hostPath;
  return root === onHost && (type.startsWith("Directory") || (type === "" && located !== undefined));
}
