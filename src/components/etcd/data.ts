/** Which of etcd's settings concern its data. */
import type { Pod } from "../../manifest/pod.ts";
import { isResolved } from "../../manifest/unresolved.ts";
import type { DataSettings } from "../component.ts";
import {
  changedFlag,
  differs,
  digest,
  fileSource,
  flagValues,
  minorVersion,
  otherUnreadSettings,
  placeOf,
  serverSettings,
  valuesOfKind,
} from "../data-values.ts";
import type { Program } from "../program.ts";

const MEMBERSHIP_FLAG = /^(name|initial-cluster.*|initial-advertise-peer-urls|discovery.*)$/;
const DEFAULTS = { name: "default", "initial-cluster-state": "new" };

export function etcdDataSettings(pod: Pod, program: Program): DataSettings {
  const { settings, container } = program;
  const dataDir = dataDirOf(program);
  const walDir = settings.get("wal-dir") || `${dataDir}/member/wal`;
  const pathsAreKnown = hasOnlyCommandLine(program) && isResolved(dataDir + walDir);
  return serverSettings(pod, program, {
    image: digest(container.image),
    "config-file": fileSource(pod, program, "config-file"),
    "data-dir": placeOf(pod, program, `${dataDir}/member/snap/db`),
    "wal-dir": placeOf(pod, program, walDir),
    "force-new-cluster": forcesNewCluster(program) ? digest(true) : undefined,
    ...flagValues(program, MEMBERSHIP_FLAG, DEFAULTS),
    ...(!pathsAreKnown && mountValues(pod, program)),
  });
}

export function dataDirOf({ settings }: Program): string {
  return settings.get("data-dir") || `${settings.get("name") || DEFAULTS.name}.etcd`;
}

export function whyEtcdCannotRead(target: DataSettings, written: DataSettings): string | undefined {
  return (
    newerVersion(target, written) ??
    otherConfigFile(target, written) ??
    otherDataDirectory(target, written) ??
    otherMembership(target, written) ??
    otherUnreadSettings(target, written) ??
    otherVolume(target, written)
  );
}

export function hasOnlyCommandLine({ settings, otherSources }: Program): boolean {
  return !settings.has("config-file") && otherSources.length === 0;
}

export function forcesNewCluster({ settings }: Program): boolean {
  return !/^(false|f|0)$/i.test(settings.get("force-new-cluster") ?? "false");
}

function mountValues(pod: Pod, program: Program): Record<string, string> {
  const entries = (program.container.volumeMounts ?? []).map(({ name, mountPath, readOnly }) => [
    `${readOnly ? "read-only" : "writable"} ${name} ${digest(mountPath)}`,
    digest(mountPath.replace(/\/+$/, ""), placeOf(pod, program, mountPath)),
  ]);
  return Object.fromEntries(entries);
}

function newerVersion(target: DataSettings, written: DataSettings): string | undefined {
  const advice = "finish the upgrade, or restore a snapshot";
  const [before, after] = [minorVersion(target), minorVersion(written)];
  if (before !== undefined && after !== undefined) {
    return after > before ? `the newer image, etcd 3.${after}, may have migrated its data: ${advice}` : undefined;
  }
  if (!differs(target, written, "image")) return undefined;
  return `etcd has run from another image, which may be newer and may have migrated its data: ${advice}`;
}

function otherConfigFile(target: DataSettings, written: DataSettings): string | undefined {
  if (!differs(target, written, "config-file")) return undefined;
  return "etcd has run with another --config-file, which may name another data directory or other members: compare the two files, and fix this revision";
}

const WHICH_DATA = "finish the restore, or decide which data to keep";

function otherDataDirectory(target: DataSettings, written: DataSettings): string | undefined {
  if (differs(target, written, "data-dir")) {
    return `etcd has run on another data directory (--data-dir, or the volume under it): ${WHICH_DATA}`;
  }
  if (!differs(target, written, "wal-dir")) return undefined;
  return `etcd has run with its write-ahead log elsewhere (--wal-dir, or the volume under it): ${WHICH_DATA}`;
}

/** Where the data's path is not known, any writable volume may hold it. */
function otherVolume(target: DataSettings, written: DataSettings): string | undefined {
  const volume = volumeOnlyIn(target, written) ?? volumeOnlyIn(written, target);
  return volume && `etcd has run with another volume ${volume}, which may hold its data directory: ${WHICH_DATA}`;
}

function volumeOnlyIn(one: DataSettings, other: DataSettings): string | undefined {
  const known = Object.values(other.values);
  const [key] = [...valuesOfKind(one, "writable")].find(([, mount]) => !known.includes(mount)) ?? [];
  return key?.split(" ")[0];
}

function otherMembership(target: DataSettings, written: DataSettings): string | undefined {
  const flag = written.values["force-new-cluster"] ? "--force-new-cluster" : changedFlag(target, written);
  const advice = "finish the change, and compare with `etcdctl member list`";
  return flag && `etcd has run with other membership flags (${flag}): ${advice}`;
}
