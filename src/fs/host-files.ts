import { existsSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { ownStats } from "./files.ts";

const MAX_LINKS = 40;
const MAX_FILE_BYTES = 1024 * 1024;
/** What a container has and its host does not: the kubelet's file, and Podman's. */
const CONTAINER_MARKS = ["/dev/termination-log", "/run/.containerenv"];
/** The sources of the mounts with which systemd hides a folder from a service. */
const HIDING_MOUNT = /\/systemd-private-|\/systemd\/inaccessible\//;

/** The node's files, as the kubelet sees them. A container's own files are never taken for them. */
export class HostFiles {
  constructor(
    /** Where the node's `/` is for this process. Undefined where it cannot be seen. */
    readonly root: string | undefined,
    private readonly hidden: string[] = [],
  ) {}

  /** Without a `root`, the files are seen only if this process is plainly on a node, and not in a container. */
  static at(root?: string): HostFiles {
    const onHost = existsSync("/var/lib/kubelet/pods") && !CONTAINER_MARKS.some((mark) => existsSync(mark));
    const seen = root ?? (onHost ? "/" : undefined);
    return new HostFiles(seen, seen === "/" ? hiddenFolders() : []);
  }

  /** Where a path of the node is for this process, whether or not it exists. Undefined where that is not known. */
  locate(path: string): string | undefined {
    try {
      return this.root === undefined ? undefined : this.#resolve(this.root, path);
    } catch {
      return undefined;
    }
  }

  /** Undefined where that is not known. */
  has(path: string): boolean | undefined {
    const located = this.locate(path);
    return located === undefined ? undefined : ownStats(located) !== undefined;
  }

  /** A small regular file, if it can be read. */
  read(path: string): Buffer | undefined {
    const located = this.locate(path);
    try {
      const stats = located === undefined ? undefined : statSync(located);
      return located && stats?.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(located) : undefined;
    } catch {
      return undefined;
    }
  }

  /** The kernel would follow an absolute symlink into this process's own root. */
  #resolve(root: string, path: string): string | undefined {
    const names = path.split("/");
    let resolved = "/";
    let links = 0;
    for (let name = names.shift(); name !== undefined; name = names.shift()) {
      resolved = join(resolved, name);
      if (this.hidden.includes(resolved)) return undefined;
      if (resolved === "/" || !ownStats(join(root, resolved))?.isSymbolicLink()) continue;
      if (++links > MAX_LINKS) return undefined;
      const target = readlinkSync(join(root, resolved));
      names.unshift(...target.split("/"));
      resolved = target.startsWith("/") ? "/" : dirname(resolved);
    }
    return join(root, resolved);
  }
}

function hiddenFolders(): string[] {
  const mounts = readFileSync("/proc/self/mountinfo", "utf8").split("\n");
  return mounts.flatMap((line) => {
    const [, , , source = "", mountPoint = ""] = line.split(" ");
    // PrivateDevices= puts a tmpfs in the place of the host's devtmpfs.
    return HIDING_MOUNT.test(source) || (mountPoint === "/dev" && line.includes(" - tmpfs ")) ? [mountPoint] : [];
  });
}
