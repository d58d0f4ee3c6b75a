/** The files that a copy does not open: those of flags that were taken from it, and those that only a leader reads. */
import { ownStats } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { hostPathOf, locate } from "../manifest/mounts.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { isOnWritableMount, REPORTING_FLAGS } from "./isolating-flags.ts";
import type { Component } from "./isolation.ts";
import type { Coverage } from "./outcome.ts";

const READ_LATE =
  /^(cluster-signing-.*-file|root-ca-file|service-account-private-key-file|pv-recycler-.*-filepath-.*|.*-kubeconfig)$/;

export function fileProblem(
  component: Component,
  live: Component | undefined,
  host: HostFiles,
  { unchecked }: Coverage,
): Cause | undefined {
  const named = [...component.settings].filter(([, path]) => path && isResolved(path));
  // One that the live pod does not mount either is in the image.
  const inputs = named
    .filter(([flag]) => READ_LATE.test(flag) || REPORTING_FLAGS.includes(flag))
    .filter(([flag, path]) => isMounted(component, path) || live?.settings.get(flag) !== path || isMounted(live, path));
  if (inputs.length > 0 && host.root === undefined) {
    const flags = inputs.map(([flag]) => `--${flag}`).join(", ");
    unchecked.push(`that the files of ${flags} exist, since the node's files cannot be seen from here`);
  }
  const found = [
    ...inputs.map(([flag, path]) => ({ flag, path, problem: inputProblem(component, path, host) })),
    ...named.map(([flag, path]) => ({ flag, path, problem: outputProblem(component, flag, path, host) })),
  ].find(({ problem }) => problem);
  return found && cause("FileUnusable", `--${found.flag}: ${found.path} ${found.problem}`);
}

function outputProblem(component: Component, flag: string, path: string, host: HostFiles): string | undefined {
  if (flag === "audit-log-path") return isFolder(component, path, host) ? "is a directory" : undefined;
  const isData = /^(data|wal)-dir$/.test(flag) && hostPathOf(component.pod, component.container, path);
  return isData && !isOnWritableMount(component, path) ? "is mounted read-only" : undefined;
}

function inputProblem(component: Component, path: string, host: HostFiles): string | undefined {
  if (!isMounted(component, path)) return "is in no volume that the container mounts";
  if (isFolder(component, path, host)) return "is a directory";
  const onHost = hostPathOf(component.pod, component.container, path);
  const located = onHost && host.locate(onHost);
  if (!located || ownStats(located)) return undefined;
  return `leads to no file on the node${onHost === path ? "" : `, where it would be ${onHost}`}`;
}

function isMounted({ pod, container }: Component, path: string): boolean {
  return locate(pod, container, path).volume !== undefined;
}

/** Or will be one, once the kubelet has made it. */
function isFolder({ pod, container }: Component, path: string, host: HostFiles): boolean {
  const { volume, path: onHost } = locate(pod, container, path);
  if (!volume?.hostPath) return false;
  const located = host.locate(onHost);
  const stats = located && ownStats(located);
  if (stats) return stats.isDirectory();
  const { path: root, type = "" } = volume.hostPath;
  return root === onHost && (type.startsWith("Directory") || (type === "" && located !== undefined));
}
