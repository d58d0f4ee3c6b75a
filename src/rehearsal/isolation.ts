/** When a copy can be kept from the cluster with certainty. In any doubt, no copy is started. */
import { posix } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { logRunnerOf } from "../manifest/log-runner.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import { allContainers, type Container } from "../manifest/pod.ts";

/** A copy does without kube-log-runner, which only moves the output. */
export function wordsOf(container: Container): string[] {
  const { command = [], args = [] } = container;
  return logRunnerOf(container)?.command ?? [...command, ...args].map(String);
}

export function runsDirectly({ name, container }: KnownComponent): boolean {
  return Boolean(container.command?.length) && posix.basename(wordsOf(container)[0] ?? "") === name;
}

/** Why flags of ours might not be the last word on where the copy listens and connects. */
export function isolationDoubt(component: KnownComponent): string | undefined {
  const { name, pod, container, settings } = component;
  const [, ...words] = wordsOf(container);
  if (!container.command?.length) return `the image's entrypoint starts ${name}, and may do more than that`;
  if (!runsDirectly(component)) return `${name} is started by a wrapper or a script`;
  if (words.some((word) => /^[^=]*\$\(/.test(word)) || container.envFrom?.length) {
    return "some of its settings come from variables that only the kubelet can fill in";
  }
  const overriding = component.copy.overrulingFlags.find((flag) => settings.get(flag) && settings.get(flag) !== "off");
  if (overriding) return `--${overriding} can overrule the flags that isolate a copy`;
  if (!pod.spec.hostNetwork) return "the pod is not on the host's network";
  const helper = otherContainers(component).find((other) => writesForComponent(other, container));
  return helper && `container ${helper.name} may prepare files for ${name}, and is not safe to run twice`;
}

/** They are left out of a copy. */
export function otherContainers({ pod, container }: KnownComponent): Container[] {
  return allContainers(pod).filter((other) => other !== container);
}

function writesForComponent(other: Container, component: Container): boolean {
  const mounted = component.volumeMounts?.map(({ name }) => name) ?? [];
  return other.volumeMounts?.some(({ name, readOnly }) => !readOnly && mounted.includes(name)) ?? false;
}

/** A script may bear the program's own name. */
export function mountedScript({ name, pod, container }: KnownComponent, host: HostFiles): string | undefined {
  const [program = ""] = wordsOf(container);
  const mountPaths = container.volumeMounts?.map(({ mountPath }) => mountPath) ?? [];
  const candidates = program.includes("/")
    ? [program]
    : mountPaths.map((path) => (posix.basename(path) === name ? path : posix.join(path, name)));
  const isScript = (path: string): boolean => {
    const onHost = hostPathOf(pod, container, path);
    return onHost !== undefined && host.read(onHost)?.toString("latin1", 0, 2) === "#!";
  };
  return candidates.some(isScript) ? `${name} is a script that is mounted from the node` : undefined;
}
