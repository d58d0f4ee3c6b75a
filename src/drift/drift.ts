/** How each live manifest differs from the one that kubeadm would write, and the patches that close the gap. */
import { readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { namesIn, timeForFileName } from "../fs/files.ts";
import type { Pod } from "../manifest/pod.ts";
import type { KubeadmConfig } from "./config.ts";
import { jsonPatch, sorted } from "./json-patch.ts";
import { type Patches, render } from "./kubeadm.ts";

/** By the name of the component. */
export type Pods = Map<string, Pod>;

export interface Drift {
  name: string;
  live: Pod;
  upgraded: Pod;
}

/** kubeadm applies a folder's patches in the order of their names, where this comes after any with a number. */
function ownPatchOf(name: string): string {
  return `${name}_startup-monitor+json.json`;
}

export async function driftOf(config: KubeadmConfig, live: Pods, patches: Patches): Promise<Drift[]> {
  const names = [...live.keys()];
  // The live pods go through kubeadm too, so that both sides spell quantities and defaults alike.
  const replacing = [...live].map(([name, pod]): [string, string] => {
    const operations = (["metadata", "spec"] as const).map((part) => ({
      op: "replace",
      path: `/${part}`,
      value: pod[part],
    }));
    return [ownPatchOf(name), JSON.stringify(operations)];
  });
  const [asLive, upgraded] = await Promise.all([
    render(config, new Map(replacing), names),
    render(config, patches, names),
  ]);
  return [...upgraded].map(([name, pod]) => ({ name, live: asLive.get(name) ?? pod, upgraded: pod }));
}

export function readPatches(folder: string): Patches {
  const names = namesIn(folder).filter((name) => statSync(join(folder, name)).isFile());
  return new Map(names.map((name) => [name, readFileSync(join(folder, name))]));
}

export interface Written {
  /** What an upgrade would drop without our patches, and with them. */
  before: Drift[];
  after: Drift[];
  /** By the name of the component. */
  paths: Map<string, string>;
  /** Earlier patches of ours, which had other settings. */
  setAside: string[];
}

/** Other patches in the folder stay, and ours come on top of them. Nothing is written until kubeadm has taken them. */
export async function writePatches(config: KubeadmConfig, live: Pods, folder: string): Promise<Written> {
  const present = readPatches(folder);
  const ours = [...live.keys()].map(ownPatchOf);
  const others = new Map([...present].filter(([file]) => !ours.includes(file)));
  const before = await driftOf(config, live, others);
  const patches = new Map(before.flatMap((drift) => patchFor(drift)));
  const after = await driftOf(config, live, new Map([...others, ...patches]));

  ensureFolder(folder);
  const isOutdated = (file: string): boolean => present.has(file) && String(present.get(file)) !== patches.get(file);
  const setAside = ours.filter(isOutdated).map((file) => {
    // kubeadm ignores any other extension. After an upgrade without it, this may be the only copy of its settings.
    const kept = join(folder, `${file}.${timeForFileName()}.old`);
    renameSync(join(folder, file), kept);
    return kept;
  });
  for (const [file, text] of patches) writeAtomically(join(folder, file), text, PRIVATE_FILE);
  const written = [...live.keys()].filter((name) => patches.has(ownPatchOf(name)));
  return { before, after, setAside, paths: new Map(written.map((name) => [name, join(folder, ownPatchOf(name))])) };
}

function patchFor({ name, live, upgraded }: Drift): [file: string, text: string][] {
  // A patch that kept the image would make the upgrade do nothing.
  const imageOf = (container: string): string | undefined =>
    upgraded.spec.containers.find((each) => each.name === container)?.image;
  const containers = live.spec.containers.map((each) => ({ ...each, image: imageOf(each.name) ?? each.image }));
  const wanted = { ...live, spec: { ...live.spec, containers } };
  if (jsonPatch(sorted(upgraded), sorted(wanted)).length === 0) return [];
  const lines = jsonPatch(upgraded, wanted).map((operation) => `  ${JSON.stringify(operation)}`);
  return [[ownPatchOf(name), `[\n${lines.join(",\n")}\n]\n`]];
}
