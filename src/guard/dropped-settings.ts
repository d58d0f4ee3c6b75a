/** `kubeadm upgrade` writes its manifests anew, without what was added by hand. The pod is healthy, so only this tells. */
import { join } from "node:path";
import * as z from "zod/mini";
import { removeDurably } from "../fs/atomic.ts";
import { namesIn, ownStats } from "../fs/files.ts";
import { digestOf } from "../manifest/parse.ts";
import type { Pod } from "../manifest/pod.ts";
import { settingsByName } from "../manifest/pod-changes.ts";
import type { Folders, Layout } from "../store/layout.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import { type Finding, findingIn } from "../tracked/finding.ts";
import { kubeadmScratchFolder } from "./pause.ts";

/** kubeadm moves the old manifest to its backup, and the new one in, one straight after the other. */
const SAME_MOMENT_MS = 5000;

const schema = z.object({
  /** `left` is a digest of the value that the upgrade left, and `revision` is the upgrade's. */
  settings: z.array(z.object({ name: z.string(), left: z.string(), revision: z.number() })),
});
type Dropped = z.infer<typeof schema>["settings"][number];

/** Shows an upgrade that came while guard was not running. */
export function hasKubeadmBackup(folders: Folders, file: string, savedAt: number): boolean {
  const scratch = kubeadmScratchFolder(folders);
  return namesIn(scratch)
    .filter((name) => name.startsWith("kubeadm-backup-manifests"))
    .some((name) => Math.abs((ownStats(join(scratch, name, file))?.ctimeMs ?? 0) - savedAt) < SAME_MOMENT_MS);
}

export function noteDroppedSettings(layout: Layout, before: Pod, after: Pod, revision: number): void {
  const [old, left] = [digestsOf(before), digestsOf(after)];
  const dropped = [...settingsByName(before).keys()]
    .filter((name) => name !== "image" && old(name) !== left(name))
    .map((name) => ({ name, left: left(name), revision }));
  write(layout, [...stillDropped(layout, after), ...dropped]);
}

/** A setting that has any other value than the upgrade left has been seen to. Call it for a pod that is healthy. */
export function forgetSettingsThatAreBack(layout: Layout, pod: Pod): void {
  const still = stillDropped(layout, pod);
  if (still.length < read(layout).length) write(layout, still);
}

/** Gives their names. */
export function dismissDroppedSettings(layout: Layout): string[] {
  const names = read(layout).map(({ name }) => name);
  write(layout, []);
  return names;
}

export function droppedSettingsFindings(layout: Layout, pod: Pod | undefined, path = ""): Finding[] {
  const dropped = pod ? stillDropped(layout, pod) : [];
  if (dropped.length === 0) return [];
  const names = [...new Set(dropped.map(({ name }) => name))].join(", ");
  const history = `startup-monitor history ${layout.name} --revision=${dropped.at(-1)?.revision}`;
  return [
    findingIn("SettingsDropped", path, `\`kubeadm upgrade\` has dropped or reset ${names}; \`${history}\` shows how`),
  ];
}

function stillDropped(layout: Layout, pod: Pod): Dropped[] {
  const noted = read(layout);
  if (noted.length === 0) return [];
  const now = digestsOf(pod);
  return noted.filter(({ name, left }) => now(name) === left);
}

function digestsOf(pod: Pod): (name: string) => string {
  const settings = settingsByName(pod);
  return (name) => digestOf(settings.get(name) ?? null);
}

function read({ droppedSettings }: Layout): Dropped[] {
  return readRecord(droppedSettings, schema)?.settings ?? [];
}

function write({ droppedSettings }: Layout, settings: Dropped[]): void {
  if (settings.length > 0) writeRecord(droppedSettings, { settings });
  else removeDurably(droppedSettings);
}
