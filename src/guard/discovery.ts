import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { manifestNames, readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import { fullName, namespaceOf, revisionLabel } from "../manifest/pod.ts";
import { isDnsName } from "../manifest/validate.ts";
import { isCopyFile } from "../rehearsal/copy-files.ts";
import { type Folders, installedName, type Layout, layoutOf } from "../store/layout.ts";
import { messageOf } from "../text.ts";
import type { GuardRecord } from "./records.ts";

export const GUARD_POD = "startup-monitor-guard";
/** `sed -i` and editors make short-lived files beside the one that they save. */
const PASSING_FILE_MS = 200;
export const MANIFEST_NAME = /\.(yaml|yml|json)$/;

export type GuardedFile = Pick<GuardRecord, "file" | "pod">;

export interface Discovery {
  /** By target name. */
  files: Map<string, GuardedFile>;
  /** By file name. */
  warnings: Map<string, string>;
}

/** Which file of the folder each target is, given those that are guarded already. */
export function discover(folders: Folders, known: Map<string, GuardedFile>): Discovery {
  const names = manifestNames(folders.manifests);
  const read = (file: string): ValidFile | undefined => validManifest(join(folders.manifests, file));
  const owned = names.filter((file) => isInstallers(folders, file));
  const installed = owned.map(installedName);
  const files = new Map([...known].filter(([name, { file }]) => !owned.includes(file) && !installed.includes(name)));
  const warnings = new Map<string, string>();
  const podIn = (file: string): string | undefined => {
    const manifest = read(file);
    return manifest && fullName(manifest.pod);
  };

  const isGuarded = (file: string): boolean => [...files.values()].some((guarded) => guarded.file === file);
  // Of several files for one pod, the one most like a manifest is the original.
  const rank = (file: string): number => file.length + (MANIFEST_NAME.test(file) ? 0 : 1000);
  const newcomers = names.filter((name) => !owned.includes(name) && !isGuarded(name) && !isCopyFile(name));
  for (const file of newcomers.toSorted((a, b) => rank(a) - rank(b))) {
    const manifest = read(file);
    if (!manifest) {
      const problem = MANIFEST_NAME.test(file) ? problemWith(join(folders.manifests, file)) : undefined;
      if (problem) warnings.set(file, `${file} is not guarded until it is a valid manifest: ${problem}`);
      continue;
    }
    const { name } = manifest.pod.metadata;
    if (name === GUARD_POD || Math.abs(Date.now() - manifest.changedAt) < PASSING_FILE_MS) continue;
    const pod = fullName(manifest.pod);
    const twin = [...files].find(([, guarded]) => (podIn(guarded.file) ?? guarded.pod) === pod);
    const original = twin?.[1].file ?? owned.find((other) => podIn(other) === pod);
    if (twin && succeeds(file, twin[1].file, name, names)) {
      files.set(twin[0], { file, pod });
    } else if (original) {
      warnings.set(
        file,
        `${file} defines the same pod as ${original}, and the kubelet may run the copy instead: move it out of the folder`,
      );
    } else {
      const isTaken = (target: string): boolean => files.has(target) || installed.includes(target);
      const target = [name, `${name}.${namespaceOf(manifest.pod)}`].find(
        (candidate) => isDnsName(candidate) && !isTaken(candidate),
      );
      if (target) files.set(target, { file, pod });
      else warnings.set(file, `${file} is not guarded: its pod's name is not valid, or is taken`);
    }
  }
  return { files, warnings };
}

/** Whether a file is the manifest under a new name, or back under its own, and not a copy of the guarded one. */
function succeeds(file: string, guarded: string, pod: string, present: string[]): boolean {
  const isNamedForPod = (name: string): boolean => name.replace(MANIFEST_NAME, "") === pod;
  if (!MANIFEST_NAME.test(file)) return false;
  return !present.includes(guarded) || !MANIFEST_NAME.test(guarded) || (isNamedForPod(file) && !isNamedForPod(guarded));
}

/** Whether an installer has written this target's manifest, which ends guard's claim to it. */
export function isTakenOver({ installedManifest }: Layout): boolean {
  const manifest = validManifest(installedManifest);
  return manifest !== undefined && revisionLabel(manifest.pod) !== undefined;
}

function isInstallers(folders: Folders, file: string): boolean {
  const name = installedName(file);
  if (name === undefined) return false;
  const layout = layoutOf(folders, name);
  if (file === basename(layout.monitorManifest) || isTakenOver(layout)) return true;
  return existsSync(layout.state) && ![layout.guardRecord, layout.spareGuardRecord].some(existsSync);
}

function problemWith(path: string): string | undefined {
  try {
    const file = readManifest(path);
    return file.kind === "invalid" && file.bytes.length > 0 ? file.problem : undefined;
  } catch (error) {
    return messageOf(error);
  }
}
