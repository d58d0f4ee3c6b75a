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

/** What upgrades have dropped from one pod, as it was noted when this was made. */
export class DroppedSettings {
  readonly #noted: Dropped[];

  constructor(private readonly layout: Layout) {
    this.#noted = readRecord(layout.droppedSettings, schema)?.settings ?? [];
  }

  note(before: Pod, after: Pod, revision: number): void {
    const [old, left] = [digestsOf(before), digestsOf(after)];
    const dropped = [...settingsByName(before).keys()]
      .filter((name) => name !== "image" && old(name) !== left(name))
      .map((name) => ({ name, left: left(name), revision }));
    this.#write([...this.#stillDropped(after), ...dropped]);
  }

  /** A setting that has any other value than the upgrade left has been seen to. Call it for a pod that is healthy. */
  forgetThoseBackIn(pod: Pod): void {
    const still = this.#stillDropped(pod);
    if (still.length < this.#noted.length) this.#write(still);
  }

  /** Gives their names. */
  dismiss(): string[] {
    this.#write([]);
    return this.#noted.map(({ name }) => name);
  }

  findings(pod: Pod | undefined, path = ""): Finding[] {
    const dropped = pod ? this.#stillDropped(pod) : [];
    if (dropped.length === 0) return [];
    const names = [...new Set(dropped.map(({ name }) => name))].join(", ");
    const history = `startup-monitor history ${this.layout.name} --revision=${dropped.at(-1)?.revision}`;
    const message = `\`kubeadm upgrade\` has dropped or reset ${names}; \`${history}\` shows how`;
    return [findingIn("SettingsDropped", path, message)];
  }

  #stillDropped(pod: Pod): Dropped[] {
    if (this.#noted.length === 0) return [];
    const now = digestsOf(pod);
    return this.#noted.filter(({ name, left }) => now(name) === left);
  }

  #write(settings: Dropped[]): void {
    if (settings.length > 0) writeRecord(this.layout.droppedSettings, { settings });
    else removeDurably(this.layout.droppedSettings);
  }
}

function digestsOf(pod: Pod): (name: string) => string {
  const settings = settingsByName(pod);
  return (name) => digestOf(settings.get(name) ?? null);
}
