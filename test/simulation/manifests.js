/** The manifests that people save, and what their programs really do. The product is told none of this. */
import { memoized } from "./memoized.js";

export const SECRET = "hunter2";
export const GRACE_MS = 10_000;
/** What a pod with files reads as it starts. It dies of one that says "broken". */
export const CONFIG_FOLDER = "/etc/config";
export const CONFIG_FILES = ["audit", "admission", "tracing"].map((name) => `${CONFIG_FOLDER}/${name}.yaml`);
const IMAGE = "operand:1";

const dies = (kind, line) => () => ({ lastError: kind && { kind, line }, reachedData: kind && false });
const portInUse = dies("passing", "bind: address already in use");
const noSuchFile = dies("fatal", "Error: open /etc/needed: no such file or directory");

/** `exit` says what a start dies of, if anything. One that lives listens, and is `ready` at some ages. */
export const BEHAVIOURS = {
  good: { works: true },
  slow: { works: true, ready: (age) => age >= 20_000 },
  "port-in-use": { works: true, exit: (start) => start < 2 && portInUse() },
  "needs-file": { works: true, exit: (_, outside) => !outside.hasFile && noSuchFile() },
  flapping: { ready: (age) => age % 12_000 < 5000 },
  unready: { ready: () => false },
  unauthorized: { ready: () => false, status: 401 },
  mistyped: { exit: dies("usage", "Error: unknown flag: --x") },
  fatal: { exit: dies("fatal", "Error: bad setting") },
  silent: { exit: dies() },
  imageless: {},
  refused: {},
  unparsable: {},
};

/** `edit` makes the contents unlike any other edit's, and `data` is where the program keeps what it stores. */
export function manifestText({ name, isProbed, hasFiles }, { behaviour, edit, data }) {
  if (behaviour === "unparsable") return `{"edit": ${edit}, "token": "${SECRET}", "spec": {`;
  const container = {
    name,
    image: behaviour === "imageless" ? "absent:1" : IMAGE,
    command: [name, `--behaviour=${behaviour}`, `--edit=${edit}`, `--etcd-prefix=${data}`, `--token=${SECRET}`],
    livenessProbe: isProbed ? { httpGet: { port: 8080 } } : undefined,
  };
  if (hasFiles) {
    container.command.push(...CONFIG_FILES.map((path, index) => `--config-${index}=${path}`));
    container.volumeMounts = [{ name: "config", mountPath: CONFIG_FOLDER }];
  }
  const hostPID = behaviour === "refused" ? "true" : undefined;
  const spec = { hostNetwork: true, hostPID, terminationGracePeriodSeconds: GRACE_MS / 1000, containers: [container] };
  if (hasFiles) spec.volumes = [{ name: "config", hostPath: { path: CONFIG_FOLDER, type: "Directory" } }];
  return JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
}

/** The pod that the kubelet makes of a text, if it makes one. */
export const podOf = memoized((text) => {
  if (!text.trimEnd().endsWith("}")) return undefined;
  const { metadata, spec } = JSON.parse(text);
  if (spec.hostPID) return undefined;
  const [{ name, image, command }] = spec.containers;
  const [behaviour, edit, data] = command.slice(1).map((flag) => flag.split("=")[1]);
  const annotations = Object.entries(metadata.annotations ?? {}).toSorted();
  const mark = (suffix) => annotations.find(([key]) => key.endsWith(`/${suffix}`))?.[1];
  return {
    uid: metadata.uid ?? `hash of ${edit} ${image} ${metadata.labels?.revision} ${annotations}`,
    container: name,
    hasImage: image === IMAGE,
    graceMs: spec.terminationGracePeriodSeconds * 1000,
    behaviour,
    edit: Number(edit),
    data,
    isNudged: mark("nudge") !== undefined,
    rescueStage: mark("rescue")?.split(" ")[0],
  };
});

/** What a start dies of, if anything. */
export function exitOf({ behaviour, starts }, outside) {
  const broken = behaviour !== "mistyped" && outside.brokenFile();
  return broken ? dies("fatal", `Error: cannot parse ${broken}`)() : BEHAVIOURS[behaviour].exit?.(starts, outside);
}

export function hasImage({ spec }) {
  return spec.containers[0].image === IMAGE;
}
