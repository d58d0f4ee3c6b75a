import { accessSync, constants, readdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { componentOf } from "../components/component-of.ts";
import { errorCode } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { isNodePath, mountPoints } from "../fs/node-paths.ts";
import { isWithin } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { createReader, type Reading, summaryOf } from "./read.ts";
import {
  followField,
  followFolder,
  isConfigurationFolder,
  mountRoots,
  mountsOf,
  type Reference,
  referencesOf,
} from "./references.ts";
import { isSecretByName } from "./secrets.ts";

export const MAX_FILES = 64;

export interface TrackingSettings {
  manifestsFolder: string;
  /** For reading what guard's pod has not mounted at its own path. */
  host?: HostFiles;
  /** Host files and folders to track for each pod that mounts them. */
  track?: string[];
  /** Host files and folders. */
  ignore?: string[];
}

export interface TrackedFile {
  /** On the host. */
  path: string;
  references: Reference[];
  secret: boolean;
  reading: Reading;
  /** How soon the pod is known to put a change to use as it runs, such as "a second". */
  reloadedWithin?: string;
}

/** Finds the files that a pod reads. Keep one for each pod: asking again costs a `stat` for each file. */
export class Inventory {
  readonly #read = createReader();
  readonly #references = new WeakMap<Pod, Reference[]>();

  constructor(private readonly settings: TrackingSettings) {}

  /** Includes those that are missing or cannot be read. */
  filesOf(pod: Pod): TrackedFile[] {
    const found = new Map<string, Omit<TrackedFile, "secret">>();
    const queue = [...this.#referencesOf(pod)];
    for (const reference of queue) {
      const { path } = reference;
      const known = found.get(path);
      known?.references.push(reference);
      if (known || this.isIgnored(path)) continue;
      const reading = this.#readAsPod(pod, reference, found.size);
      if (reading.kind === "special") {
        if (reading.folder && this.#isTrackedFolder(reference))
          queue.push(...entriesOf(pod, reference, reading.folder));
        continue;
      }
      found.set(path, { path, references: [reference], reading });
      if (reading.kind !== "file") continue;
      queue.push(...reading.pathFields.flatMap((field) => followField(pod, reference, ...field) ?? []));
    }
    return [...found.values()]
      .map((file) => ({ ...file, secret: isSecret(file), reloadedWithin: reloadedWithin(pod, file) }))
      .filter((file) => !isProgramOrData(file) || this.settings.track?.includes(file.path));
  }

  /** The folders that the pod's flags name, and whose files are not tracked. `files` spare it a second look at those. */
  untrackedFoldersOf(pod: Pod, files: TrackedFile[] = []): string[] {
    const isFolder = (reading: Reading): boolean => reading.kind === "special" && reading.folder !== undefined;
    const references = this.#referencesOf(pod);
    const tracked = [...files, ...references.filter((each) => this.#isTrackedFolder(each))].map(({ path }) => path);
    const named = new Set(references.flatMap(({ path, setting }) => (setting ? [path] : [])));
    return [...named].filter((path) => !tracked.includes(path) && !this.isIgnored(path) && isFolder(this.read(path)));
  }

  /** For a file that the live manifest does not name. */
  fileAt(path: string): TrackedFile {
    const file = { path, references: [], reading: this.read(path) };
    return { ...file, secret: isSecret(file) };
  }

  read(path: string): Reading {
    const reading = this.#isVisible(path) ? this.#read(path) : undefined;
    if (reading && this.#isVisible(reading.realPath)) return reading;
    const { host } = this.settings;
    const located = host?.locate(path);
    if (!host?.root || !located) return unreadable(path, "it is not mounted in guard's pod");
    const throughRoot = this.#read(located);
    return { ...throughRoot, realPath: join("/", relative(host.root, throughRoot.realPath)) };
  }

  /** Why guard could not rename a file over this one. */
  whyUnwritable(realPath: string): string | undefined {
    const folder = dirname(realPath);
    if (!this.#isVisible(folder) || mountPoints().includes(realPath)) return `guard's pod does not mount ${folder}`;
    try {
      accessSync(folder, constants.W_OK);
      return undefined;
    } catch (error) {
      return `guard cannot write to ${folder} (${errorCode(error)})`;
    }
  }

  isIgnored(path: string): boolean {
    const { ignore = [], manifestsFolder } = this.settings;
    return [manifestsFolder, ...ignore].some((ignored) => isWithin(path, ignored));
  }

  #isTrackedFolder(reference: Reference): boolean {
    return isConfigurationFolder(reference) || this.settings.track?.includes(reference.path) === true;
  }

  #referencesOf(pod: Pod): Reference[] {
    const references = this.#references.get(pod) ?? [
      ...(this.settings.track ?? []).flatMap((path) => mountsOf(pod, path)),
      ...referencesOf(pod),
    ];
    this.#references.set(pod, references);
    return references;
  }

  #readAsPod(pod: Pod, { path, container }: Reference, filesSoFar: number): Reading {
    if (filesSoFar >= MAX_FILES) return unreadable(path, `the pod reads more than ${MAX_FILES} files`);
    const reading = this.read(path);
    if (reading.kind !== "file" || reading.realPath === path) return reading;
    // The container follows a link in its own file system, where only its mounts lead back to the host.
    const reachable = mountRoots(pod, container).some((root) =>
      isWithin(reading.realPath, this.read(root.path).realPath),
    );
    return reachable ? reading : unreadable(path, "it is a link that leads out of the pod's mounts");
  }

  #isVisible(path: string): boolean {
    return isNodePath(path, this.settings.manifestsFolder);
  }
}

export function settingsOf({ references }: Pick<TrackedFile, "references">): string[] {
  return [...new Set(references.flatMap(({ setting }) => setting ?? []))];
}

/** A folder that cannot be listed has just gone, or the pod will say so. */
function entriesOf(pod: Pod, reference: Reference, source: string): Reference[] {
  try {
    return followFolder(pod, reference, readdirSync(source).toSorted());
  } catch {
    return [];
  }
}

function reloadedWithin(pod: Pod, file: Pick<TrackedFile, "references">): string | undefined {
  return settingsOf(file)
    .map((flag) => componentOf(pod).reloadsWithin?.(flag))
    .find(Boolean);
}

/** Whether it would be one with these contents. */
export function isSecretWith(file: TrackedFile, contents: Buffer): boolean {
  const { reading, path } = file;
  return isSecret(reading.kind === "file" ? { ...file, reading: { ...reading, ...summaryOf(contents, path) } } : file);
}

function isSecret(file: Omit<TrackedFile, "secret">): boolean {
  const { path, reading } = file;
  const settings = settingsOf(file);
  if (isSecretByName(path, settings)) return true;
  // A webhook's configuration has the form of a kubeconfig, and need not hold a credential.
  const isWebhook = settings.some((setting) => setting.includes("webhook"));
  return reading.kind === "file" && (reading.holdsCredential || (reading.format === "kubeconfig" && !isWebhook));
}

function isProgramOrData({ path, reading, references }: TrackedFile): boolean {
  if (reading.kind !== "file") return false;
  return (
    reading.format === "script" || (reading.format === "binary" && !isSecretByName(path, settingsOf({ references })))
  );
}

function unreadable(path: string, why: string): Reading {
  return { kind: "unreadable", why, realPath: path, changedAt: 0 };
}
