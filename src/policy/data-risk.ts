/** Whether going back to an earlier revision would endanger data. Messages name settings, and never their values. */

import { type Program, programOf } from "../components/program.ts";
import { locate } from "../manifest/mounts.ts";
import { API_SERVER, ETCD, type Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import type { Answer, Run } from "./evidence.ts";

export interface Revised {
  pod: Pod;
  /** The version that it announced, such as "1.34" or "3.5". */
  version?: string;
}

type Server = Revised & Program;
type Rule = (target: Server, later: Server) => string | undefined;

const RULES: Partial<Record<Program["name"], Rule[]>> = {
  [ETCD]: [newerEtcd, otherConfigFile, otherDataDirectory, otherMembership, otherUnreadSettings],
  [API_SERVER]: [newerApiServer, otherEncryption, otherStorage, otherUnreadSettings],
};

const MEMBERSHIP_FLAG = /^(name|initial-cluster.*|initial-advertise-peer-urls|discovery.*)$/;
const STORAGE_FLAG = /^(emulated-version|min-compatibility-version|etcd-prefix)$/;
const DEFAULTS: Record<string, string> = {
  name: "default",
  "initial-cluster-state": "new",
  "etcd-prefix": "/registry",
};

/**
 * Why going back to `target` would endanger data, and what to do instead.
 * `mayHaveWritten` are the revisions since then that may have reached their data, and `answer` is the failed pod's.
 */
export function dataRisk(target: Revised, mayHaveWritten: Revised[], answer?: Answer): string | undefined {
  const program = programOf(target.pod);
  if (program?.name === ETCD && forcesNewCluster(program)) {
    return "it has --force-new-cluster, which would drop every other member: install a revision without that flag";
  }
  const [risk] = mayHaveWritten.flatMap((revised) => {
    const [before, after] = [serverOf(target, revised.pod), serverOf(revised, target.pod)];
    if (!before || !after || before.name !== after.name) return [];
    return (RULES[before.name] ?? []).flatMap((rule) => rule(before, after) ?? []);
  });
  if (risk) return risk;
  return program?.name === ETCD && lacksOnlyQuorum(answer)
    ? "etcd runs and lacks a quorum: bring the other members back"
    : undefined;
}

/** Whether there are rules about this pod's data. */
export function storesData(pod: Pod): boolean {
  const program = programOf(pod);
  return program !== undefined && program.name in RULES;
}

/**
 * True only where a pod's runs prove that etcd never opened its data, or that kube-apiserver never served.
 * For its first `harmless` starts that is proven already.
 */
export function neverReachedData(pod: Pod, containers: Record<string, Run[]>, harmless = 0): boolean {
  const program = programOf(pod);
  return (program ? [program.container] : pod.spec.containers).every(({ name }) => {
    const runs = Object.hasOwn(containers, name) ? (containers[name] ?? []) : [];
    if (runs.some((run) => run.reachedData)) return false;
    // Runs that are no longer visible had the same command line, unless a file had a say in it.
    if (runs.some((run) => run.lastError?.kind === "usage") && !(program && hasUnreadSettings(program))) return true;
    const later = runs.filter(({ restart }) => restart >= harmless);
    return later.every((run, index) => run.restart === harmless + index && diedEarly(run));
  });
}

/** How many starts, from the first on, ended short of the data. The latest does not count, since it may yet go on. */
export function harmlessStarts(runs: Run[], known: number): number {
  // A pod that comes back after its logs were deleted counts its restarts from zero again.
  let count = (runs.at(-1)?.restart ?? known) < known ? 0 : known;
  for (const run of runs.slice(0, -1)) if (run.restart === count && diedEarly(run)) count++;
  return count;
}

function diedEarly({ reachedData, status, lastError }: Run): boolean {
  const startError = status?.kind === "exited" && status.reason === "StartError";
  return reachedData === false || startError || lastError?.kind === "usage";
}

/** An edit can hide what a pod runs, behind a new wrapper or image. The other revision then tells. */
function serverOf(revised: Revised, other: Pod): Server | undefined {
  const { pod } = revised;
  const known = programOf(other);
  const containers = pod.spec.containers.filter(({ name }) => name === known?.container.name);
  const spec = containers.length > 0 ? { ...pod.spec, containers } : pod.spec;
  const program = programOf(pod) ?? (known && programOf({ metadata: { name: known.name }, spec }));
  return program && { ...revised, ...program };
}

function newerEtcd(target: Server, later: Server): string | undefined {
  const advice = "finish the upgrade, or restore a snapshot";
  const [before, after] = [minorVersion(target), minorVersion(later)];
  if (before !== undefined && after !== undefined) {
    return after > before ? `the newer image, etcd 3.${after}, may have migrated its data: ${advice}` : undefined;
  }
  if (target.container.image === later.container.image) return undefined;
  return `etcd has run from another image, which may be newer and may have migrated its data: ${advice}`;
}

/** Where no version is known, as with an image named by its digest, this falls back as OpenShift's monitor does. */
function newerApiServer(target: Server, later: Server): string | undefined {
  const [before, after] = [minorVersion(target), minorVersion(later)];
  if (before === undefined || after === undefined || after <= before) return undefined;
  return `the newer image, kube-apiserver 1.${after}, may have stored what 1.${before} cannot read: fix this revision`;
}

function minorVersion({ version, taggedVersion }: Server): number | undefined {
  const minor = (version ?? taggedVersion)?.split(".")[1];
  return minor === undefined ? undefined : Number(minor);
}

function otherConfigFile(target: Server, later: Server): string | undefined {
  if (fileSource(target, "config-file") === fileSource(later, "config-file")) return undefined;
  return "etcd has run with another --config-file, which may name another data directory or other members: compare the two files, and fix this revision";
}

function otherDataDirectory(target: Server, later: Server): string | undefined {
  const advice = "finish the restore, or decide which data to keep";
  const moved = (pathOf: (server: Server) => string): boolean =>
    placeOf(target, pathOf(target)) !== placeOf(later, pathOf(later));
  if (moved((server) => `${dataDir(server)}/member/snap/db`)) {
    return `etcd has run on another data directory (--data-dir, or the volume under it): ${advice}`;
  }
  if (moved(walDir)) {
    return `etcd has run with its write-ahead log elsewhere (--wal-dir, or the volume under it): ${advice}`;
  }
  if ([target, later].every(dataPathsAreKnown)) return undefined;
  const changed = [target, later]
    .flatMap(({ container }) => container.volumeMounts ?? [])
    .find(({ readOnly, mountPath }) => !readOnly && moved(() => mountPath));
  return changed && `etcd has run with another volume ${changed.name}, which may hold its data directory: ${advice}`;
}

function dataDir(server: Server): string {
  return settingOf(server, "data-dir") ?? `${settingOf(server, "name")}.etcd`;
}

function walDir(server: Server): string {
  return settingOf(server, "wal-dir") ?? `${dataDir(server)}/member/wal`;
}

function dataPathsAreKnown(server: Server): boolean {
  return !hasUnreadSettings(server) && isResolved(dataDir(server) + walDir(server));
}

function otherMembership(target: Server, later: Server): string | undefined {
  const flag = forcesNewCluster(later) ? "force-new-cluster" : changedFlag(target, later, MEMBERSHIP_FLAG);
  const advice = "finish the change, and compare with `etcdctl member list`";
  return flag && `etcd has run with other membership flags (--${flag}): ${advice}`;
}

function forcesNewCluster({ settings }: Program): boolean {
  return !/^(false|f|0)$/i.test(settings.get("force-new-cluster") ?? "false");
}

function otherEncryption(target: Server, later: Server): string | undefined {
  const flag = "encryption-provider-config";
  if (fileSource(target, flag) === fileSource(later, flag)) return undefined;
  return `kube-apiserver may have served with other encryption (--${flag}, or the volume behind it), and what it stored needs that: keep the setting, and fix the rest of this revision`;
}

function otherStorage(target: Server, later: Server): string | undefined {
  const flag = changedFlag(target, later, STORAGE_FLAG);
  const advice = "keep the setting, and fix the rest of this revision";
  return flag && `kube-apiserver may have served with another --${flag}, and what it stored needs that: ${advice}`;
}

function otherUnreadSettings(target: Server, later: Server): string | undefined {
  const sources = (server: Server): string => server.otherSources.map((source) => placeOf(server, source)).join();
  if (sources(target) === sources(later)) return undefined;
  return `${later.name} has run with settings from another script, variable or envFrom, which cannot be read from here: compare the two revisions, and fix this one`;
}

function hasUnreadSettings({ settings, otherSources }: Program): boolean {
  return settings.has("config-file") || otherSources.length > 0;
}

function settingOf({ settings }: Program, flag: string): string | undefined {
  return settings.get(flag) || DEFAULTS[flag];
}

function changedFlag(target: Server, later: Server, names: RegExp): string | undefined {
  return [...target.settings.keys(), ...later.settings.keys()].find(
    (flag) => names.test(flag) && settingOf(target, flag) !== settingOf(later, flag),
  );
}

/** Equal for two paths that lead to the same place, whatever their volumes and mounts are called. */
function placeOf({ pod, container }: Server, inContainer: string): string {
  const { volume, path } = locate(pod, container, inContainer);
  return JSON.stringify([path, volume?.hostPath ? "host" : { ...volume, name: undefined }]);
}

/** Equal where a flag's file is the same one. One that is not on the host comes from the image, or the pod writes it. */
function fileSource(server: Server, flag: string): string | undefined {
  const { pod, container } = server;
  const path = settingOf(server, flag);
  if (path === undefined) return undefined;
  const { volume } = locate(pod, container, path);
  const words = [...(container.command ?? []), ...(container.args ?? [])];
  const scriptsThatWriteIt = words.filter((word) => String(word).split(path).length > 2 && /<<|>/.test(String(word)));
  const anyMount = isResolved(path) ? [] : container.volumeMounts?.map(({ mountPath }) => placeOf(server, mountPath));
  const maker = volume ? !volume.hostPath && pod.spec.initContainers : container.image;
  return JSON.stringify([placeOf(server, path), maker, scriptsThatWriteIt, anyMount]);
}

function lacksOnlyQuorum(answer: Answer | undefined): boolean {
  if (answer?.kind !== "unhealthy") return false;
  // Without a leader, a health check that reads through raft outlasts the probe's timeout.
  if (answer.contact !== "answered") return answer.contact === "hung";
  const { message } = answer.cause;
  const otherFault = /ALARM|\[-\](?!linearizable_read)/.test(message);
  return !otherFault && /NO LEADER|\[-\]linearizable_read|"health":\s*"false"/i.test(message);
}
