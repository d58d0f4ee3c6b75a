/** Two failures whose words do not say what to change. */
import { posix } from "node:path";
import { type Cause, cause } from "../manifest/cause.ts";
import { type HostPathExists, isWithin, locate } from "../manifest/mounts.ts";
import { API_SERVER, type Container, type Pod } from "../manifest/pod.ts";
import { knownComponentOf } from "./component-of.ts";

const MISSING_FILE = /(?<![\w.-])(\/[\w./@+-]+)\\?"?(?:: no such file| is in no volume)/i;
const HEALTH_PATHS = "anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}, {path: /healthz}]}";

export function withFix(failure: Cause, pod: Pod, isOnNode: HostPathExists = () => undefined): Cause {
  const fix = anonymousProbesFix(failure, pod) ?? unmountedFileFix(failure, pod, isOnNode);
  return fix ? cause(failure.reason, `${failure.message}; fix: ${fix}`) : failure;
}

function anonymousProbesFix({ message }: Cause, pod: Pod): string | undefined {
  const component = knownComponentOf(pod);
  if (component?.name !== API_SERVER || !/\/(livez|readyz|healthz)\S* answered 401\b/.test(message)) return undefined;
  const steps = [
    component.settings.has("anonymous-auth") && "remove --anonymous-auth",
    `put \`${HEALTH_PATHS}\` in the file of --authentication-config`,
  ];
  const how = steps.filter(Boolean).join(", and ");
  return `the kubelet's probes have no credentials, so allow anonymous access to the health paths alone: ${how}`;
}

function unmountedFileFix({ message }: Cause, pod: Pod, isOnNode: HostPathExists): string | undefined {
  const [, path] = message.match(MISSING_FILE) ?? [];
  const { containers } = pod.spec;
  const naming = containers.find((each) => JSON.stringify(each).includes(path ?? ""));
  const container = naming ?? knownComponentOf(pod)?.container ?? containers[0];
  if (!path || !container || locate(pod, container, path).volume || isOnNode(path) === false) return undefined;
  const seenAs = mountedPath(pod, container, path);
  if (seenAs) return `the container has the node's ${path} at ${seenAs}, so give it that path`;
  const name =
    posix
      .parse(path)
      .name.toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .replace(/^-|-$/g, "") || "file";
  const mount = `\`{name: ${name}, mountPath: ${path}, readOnly: true}\` to the volumeMounts of ${container.name}`;
  const volume = `\`{name: ${name}, hostPath: {path: ${path}, type: File}}\` to the pod's volumes`;
  const why = isOnNode(path) ? `${path} is on the node, and is not mounted, so` : `if ${path} is a file of the node,`;
  return `${why} add ${mount}, and ${volume}`;
}

function mountedPath(pod: Pod, container: Container, onNode: string): string | undefined {
  for (const { mountPath } of container.volumeMounts ?? []) {
    const { volume, path } = locate(pod, container, mountPath);
    if (volume?.hostPath && isWithin(onNode, path)) return posix.join(mountPath, posix.relative(path, onNode));
  }
  return undefined;
}
