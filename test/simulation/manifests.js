/** The manifests that people save, and what their programs really do. The product is told none of this. */
import { memoized } from "./memoized.js";

export const SECRET = "hunter2";
export const GRACE_MS = 10_000;
/** What a pod with files reads as it starts. It dies of one that says "broken". */
export const CONFIG_FOLDER = "/etc/config";
export const CONFIG_FILES = ["audit", "admission", "tracing"].map((name) => `${CONFIG_FOLDER}/${name}.yaml`);
export const KEY_FOLDER = "/etc/encryption";
/** By the key that encrypts. */
export const KEY_FILES = new Map([1, 2].map((key) => [key, `${KEY_FOLDER}/${key}.yaml`]));
const DATA_FOLDER = "/var/lib/etcd";

/** `major` is for those that store data. Without one that `isNeededByApi`, the kubelet hears from no API server. */
export const PROGRAMS = {
  "kube-apiserver": { name: "kube-apiserver", isProbed: true, isApiServer: true, isNeededByApi: true, major: 1 },
  etcd: { name: "etcd", isProbed: true, isNeededByApi: true, major: 3 },
  web: { name: "web", isProbed: true },
  "kube-vip": { name: "kube-vip", isProbed: false },
};

const dies = (kind, line) => () => ({ code: 1, lastError: kind && { kind, line }, reachedData: kind && false });
const diesOfFile = (line) => ({ ...dies("fatal", line)(), isOfFile: true });
const portInUse = dies("passing", "bind: address already in use");
const noSuchFile = () => diesOfFile("Error: open /etc/needed: no such file or directory");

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
  "fatal-after-data": { exit: () => ({ ...dies("fatal", "Error: a hook failed")(), reachedData: true }) },
  silent: { exit: dies() },
  imageless: {},
  refused: {},
  unparsable: {},
};

export function encryptionConfiguration(key) {
  const keyOf = (number) => ({ name: `key${number}`, secret: btoa(`${SECRET}-${number}`.padEnd(32, "-")) });
  const keys = Array.from({ length: key }, (_, older) => keyOf(key - older));
  const resources = [{ resources: ["secrets"], providers: [{ aescbc: { keys } }, { identity: {} }] }];
  return JSON.stringify({ apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources });
}

/** `edit` makes the contents unlike any other edit's. */
export function manifestText({ name, isProbed, isApiServer, hasFiles, major = 0 }, { behaviour, edit, data }) {
  if (behaviour === "unparsable") return `{"edit": ${edit}, "token": "${SECRET}", "spec": {`;
  const command = [name, `--behaviour=${behaviour}`, `--edit=${edit}`, `--token=${SECRET}`];
  const [volumes, volumeMounts] = [[], []];
  const mount = (volume, path, readOnly) => {
    volumes.push({ name: volume, hostPath: { path, type: "DirectoryOrCreate" } });
    volumeMounts.push({ name: volume, mountPath: path, readOnly });
  };
  if (isApiServer) command.push(`--etcd-prefix=/registry-${data.place}`);
  if (data.key) {
    command.push(`--encryption-provider-config=${KEY_FILES.get(data.key)}`);
    mount("keys", KEY_FOLDER, true);
  }
  if (name === "etcd") {
    command.push(`--data-dir=${DATA_FOLDER}/data-${data.place}`);
    mount("data", DATA_FOLDER);
  }
  if (hasFiles) {
    command.push(...CONFIG_FILES.map((path, index) => `--config-${index}=${path}`));
    mount("config", CONFIG_FOLDER, true);
  }
  const image = `${behaviour === "imageless" ? "absent" : "operand"}:v${major}.${data.minor}.0`;
  const livenessProbe = isProbed ? { httpGet: { port: 8080 } } : undefined;
  const containers = [{ name, image, command, livenessProbe, volumeMounts }];
  const hostPID = behaviour === "refused" ? "true" : undefined;
  const spec = { hostNetwork: true, hostPID, terminationGracePeriodSeconds: GRACE_MS / 1000, containers, volumes };
  return JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
}

/** The pod that the kubelet makes of a text, if it makes one. */
export const podOf = memoized((text) => {
  if (!text.trimEnd().endsWith("}")) return undefined;
  const { metadata, spec } = JSON.parse(text);
  if (spec.hostPID) return undefined;
  const [{ name, image, command }] = spec.containers;
  const flag = (key) => command.find((word) => word.startsWith(`--${key}=`))?.split("=")[1];
  const numberIn = (value) => Number(value?.match(/\d+/)[0] ?? 0);
  const edit = Number(flag("edit"));
  const [version, minor] = image.match(/\d+\.(\d+)/) ?? [];
  const annotations = Object.entries(metadata.annotations ?? {}).toSorted();
  const mark = (suffix) => annotations.find(([key]) => key.endsWith(`/${suffix}`))?.[1];
  return {
    uid: metadata.uid ?? `hash of ${edit} ${image} ${metadata.labels?.revision} ${annotations}`,
    container: name,
    image,
    version,
    hasImage: hasImage({ spec }),
    graceMs: spec.terminationGracePeriodSeconds * 1000,
    behaviour: flag("behaviour"),
    edit,
    data: {
      place: numberIn(flag("etcd-prefix") ?? flag("data-dir")),
      key: numberIn(flag("encryption-provider-config")),
      minor: Number(minor),
    },
    isNudged: mark("nudge") !== undefined,
    /** A rescue stops a stuck pod with an image that no person names. */
    onlyStops: version === undefined,
    // No person here pins a UID.
    isRescue: metadata.uid !== undefined || mark("rescue") !== undefined,
  };
});

/** What a start dies of, if anything. */
export function exitOf({ behaviour, starts }, outside) {
  const broken = behaviour !== "mistyped" && outside.brokenFile();
  return broken ? diesOfFile(`Error: cannot parse ${broken}`) : BEHAVIOURS[behaviour].exit?.(starts, outside);
}

export function hasImage({ spec }) {
  return spec.containers[0].image.includes("operand");
}
