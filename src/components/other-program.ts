/** A program that we do not know. All that shows of its data is which image may write to which host folder. */
import { posix } from "node:path";
import { hostPathOf, isWithin } from "../manifest/mounts.ts";
import { allContainers, type Container, type Pod } from "../manifest/pod.ts";
import type { Component, DataSettings } from "./component.ts";
import { digest, valuesOfKind } from "./data-values.ts";

export const OTHER_PROGRAM = "other";

const FOLDERS_WITHOUT_DATA = ["/var/log", "/run", "/var/run", "/var/lock", "/dev", "/proc", "/sys", "/etc/localtime"];
const TYPES_WITHOUT_DATA = ["Socket", "CharDevice", "BlockDevice"];
const THROWAWAY_FILE = /\.(pid|lock|sock|socket)$|^(lock|pid)$|\.(log|err)([.-][\d-]+)?(\.gz)?$/i;
/** Databases call their journals logs too, as in LevelDB's and Kafka's 000003.log. */
const JOURNAL = /^\d+\.log|(^|[^a-z])(wal|redo|undo|journal|commit|txn?|transactions?|tc)([^a-z].*)?\.log/i;

export function otherProgram(pod: Pod): Component {
  const containers = allContainers(pod).map((container) => ({ container, folders: writableFolders(pod, container) }));
  // The other images are kept so that a container which only gains a folder is not taken for a new image.
  const images = containers.map(({ container, folders }) => [
    `${folders.length > 0 ? "writer" : "container"} ${container.name}`,
    digest(container.image),
  ]);
  const dataFolders = [...new Set(containers.flatMap(({ folders }) => folders))];
  return {
    dataSettings: { program: OTHER_PROGRAM, values: Object.fromEntries(images) },
    storesData: dataFolders.length > 0,
    dataFolders,
    hasOnlyCommandLine: true,
  };
}

export function whyOtherCannotRead(target: DataSettings, written: DataSettings): string | undefined {
  const writers = [...valuesOfKind(target, "writer").values()];
  const others = valuesOfKind(target, "container");
  const [container] =
    [...valuesOfKind(written, "writer")].find(
      ([name, image]) => !writers.includes(image) && others.get(name) !== image,
    ) ?? [];
  if (container === undefined) return undefined;
  return `the new image of container ${container} has written to a host folder, and may have upgraded its files: fix this revision, or restore the folder from a backup`;
}

/** A log, a pid file, a lock file or a socket, by its name. */
export function isThrowawayFile(name: string): boolean {
  return THROWAWAY_FILE.test(name) && !JOURNAL.test(name);
}

function writableFolders(pod: Pod, container: Container): string[] {
  return (container.volumeMounts ?? []).flatMap(({ name, mountPath, readOnly }) => {
    const { path, type = "" } = pod.spec.volumes?.find((volume) => volume.name === name)?.hostPath ?? {};
    if (!path || readOnly || TYPES_WITHOUT_DATA.includes(type)) return [];
    // A subPath that only the kubelet can resolve is somewhere in its volume.
    const folder = hostPathOf(pod, container, mountPath) ?? posix.resolve("/", path);
    if (FOLDERS_WITHOUT_DATA.some((each) => isWithin(folder, each))) return [];
    return !String(type).startsWith("Directory") && isThrowawayFile(posix.basename(folder)) ? [] : [folder];
  });
}
