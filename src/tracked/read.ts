import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { cachedByStamp, errorCode, ownStats, readRange, unlessAbsent } from "../fs/files.ts";
import { decode } from "../manifest/yaml.ts";
import { type KeyMaterial, keyMaterialIn } from "./key-material.ts";
import { holdsCredential, isKubeconfig } from "./secrets.ts";

export const MAX_FILE_BYTES = 1024 * 1024;
const MAX_LINKS = 40;

/** Fields by which Kubernetes' configuration files and kubeconfigs name other files. */
const PATH_FIELD =
  /(?<![\w-])(path|kubeconfig|kubeConfigFile|tokenFile|certificate-authority|client-certificate|client-key|caBundle|clientCert|clientKey|(?:cert|key|trusted-ca)-file)["']?[ \t]*:[ \t]*["']?([\w./][^\s"',}]{0,255})/g;

/** What is remembered of a file's contents, which are themselves not kept in memory. */
export interface Summary extends KeyMaterial {
  digest: string;
  format: "text" | "kubeconfig" | "binary" | "script";
  holdsCredential: boolean;
  pathFields: [field: string, value: string][];
}

/** A file as it is now. `changedAt` is its ctime, its link's, or for a missing file its folder's. */
export type Reading = { realPath: string; changedAt: number } & (
  | ({
      kind: "file" /** Where this process reads it. */;
      source: string;
      mode: number;
      uid: number;
      gid: number;
    } & Summary)
  | { kind: "missing" }
  | { kind: "special" /** Where this process reads it, if it is a folder. */; folder?: string }
  | { kind: "unreadable"; why: string }
);

export type Reader = (path: string) => Reading;

/** The reader opens a file again only when it has changed. It never throws. */
export function createReader(): Reader {
  const summarize = cachedByStamp((path, { size }) => summaryOf(readRange(path, 0, size), path));
  return (path) => {
    try {
      const realPath = realPathOf(path);
      const stats = ownStats(realPath);
      const linkChangedAt = realPath === path ? 0 : (ownStats(path)?.ctimeMs ?? 0);
      const changedAt = Math.max((stats ?? ownStats(dirname(realPath)))?.ctimeMs ?? 0, linkChangedAt);
      const place = { realPath, changedAt };
      if (!stats) return { kind: "missing", ...place };
      if (!stats.isFile()) return { kind: "special", ...place, folder: stats.isDirectory() ? realPath : undefined };
      if (stats.size > MAX_FILE_BYTES) {
        const isData = readRange(realPath, 0, 512).includes(0);
        return isData
          ? { kind: "special", ...place }
          : { kind: "unreadable", why: "it is larger than 1 MiB", ...place };
      }
      const { mode, uid, gid } = stats;
      return { kind: "file", ...place, source: realPath, mode: mode & 0o7777, uid, gid, ...summarize(realPath, stats) };
    } catch (error) {
      return { kind: "unreadable", why: `reading it fails with ${errorCode(error)}`, realPath: path, changedAt: 0 };
    }
  };
}

export function digestOfBytes(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** Like realpath(3), but the file itself, and a link's destination, need not exist. */
export function realPathOf(path: string, linksLeft = MAX_LINKS): string {
  const real = unlessAbsent(() => fs.realpathSync.native(path));
  if (real) return real;
  const entry = join(realPathOf(dirname(path), linksLeft), basename(path));
  if (linksLeft === 0 || !ownStats(entry)?.isSymbolicLink()) return entry;
  return realPathOf(resolve(dirname(entry), fs.readlinkSync(entry)), linksLeft - 1);
}

export function summaryOf(bytes: Buffer, path: string): Summary {
  const text = decode(bytes);
  const format = formatOf(text);
  const uncommented = format === "binary" ? "" : text.replace(/(^|\s)#.*/g, "");
  return {
    digest: digestOfBytes(bytes),
    format,
    holdsCredential: holdsCredential(text),
    pathFields: [...uncommented.matchAll(PATH_FIELD)].map(([, field = "", value = ""]) => [field, value]),
    ...keyMaterialIn(text, format === "kubeconfig" ? path : undefined),
  };
}

function formatOf(text: string): Summary["format"] {
  if (text.includes("\0")) return "binary";
  if (text.startsWith("#!/")) return "script";
  return isKubeconfig(text) ? "kubeconfig" : "text";
}
