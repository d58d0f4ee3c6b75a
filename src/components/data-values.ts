/** Turns flags, files and volumes into the digests that data settings are made of, and compares those. */
import { createHash } from "node:crypto";
import { locate } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import type { DataSettings } from "./component.ts";
import type { Program } from "./program.ts";

export function digest(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12);
}

/** Adds what etcd and kube-apiserver have in common. Nothing is left undefined, so storing it changes nothing. */
export function serverSettings(pod: Pod, program: Program, own: Record<string, string | undefined>): DataSettings {
  const sources = program.otherSources.map((source) => placeOf(pod, program, source));
  const all = { ...own, "other-sources": sources.length > 0 ? digest(sources) : undefined };
  const values = Object.fromEntries(Object.entries(all).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return { program: program.name, ...(program.taggedVersion && { version: program.taggedVersion }), values };
}

/** By each flag's name, with its dashes. A default that is written out is no setting. */
export function flagValues(program: Program, names: RegExp, defaults: Record<string, string>): Record<string, string> {
  const given = [...program.settings].filter(([flag, value]) => names.test(flag) && value && value !== defaults[flag]);
  return Object.fromEntries(given.map(([flag, value]) => [`--${flag}`, digest(value)]));
}

/** Equal for two paths that lead to the same place, whatever their volumes and mounts are called. */
export function placeOf(pod: Pod, { container }: Program, inContainer: string): string {
  const { volume, path } = locate(pod, container, inContainer);
  return digest(path, volume?.hostPath ? "host" : { ...volume, name: undefined });
}

/** Equal where a flag's file is the same one. One that is not on the host comes from the image, or the pod writes it. */
export function fileSource(pod: Pod, program: Program, flag: string): string | undefined {
  const { container, settings } = program;
  const path = settings.get(flag);
  if (!path) return undefined;
  const { volume } = locate(pod, container, path);
  const mounts = isResolved(path) ? [] : (container.volumeMounts ?? []);
  const anyMount = mounts.map(({ mountPath }) => placeOf(pod, program, mountPath));
  const maker = volume ? !volume.hostPath && pod.spec.initContainers : container.image;
  return digest(placeOf(pod, program, path), maker, scriptsThatWrite(program, path), anyMount);
}

export function scriptsThatWrite({ container }: Program, path: string): string[] {
  const words = [...(container.command ?? []), ...(container.args ?? [])].map(String);
  return words.filter((word) => word.split(path).length > 2 && /<<|>/.test(word));
}

export function differs(target: DataSettings, written: DataSettings, key: string): boolean {
  return target.values[key] !== written.values[key];
}

/** The first of the `flagValues` that differs. */
export function changedFlag(target: DataSettings, written: DataSettings): string | undefined {
  const keys = Object.keys({ ...target.values, ...written.values });
  return keys.find((key) => key.startsWith("--") && differs(target, written, key));
}

/** The values whose keys begin with `kind` and a space, by the rest of their keys. */
export function valuesOfKind({ values }: DataSettings, kind: string): Map<string, string> {
  const entries = Object.entries(values).filter(([key]) => key.startsWith(`${kind} `));
  return new Map(entries.map(([key, value]) => [key.slice(kind.length + 1), value]));
}

export function minorVersion({ version }: DataSettings): number | undefined {
  const minor = version?.match(/^\d+\.(\d+)/)?.[1];
  return minor === undefined ? undefined : Number(minor);
}

export function otherUnreadSettings(target: DataSettings, written: DataSettings): string | undefined {
  if (!differs(target, written, "other-sources")) return undefined;
  return `${written.program} has run with settings from another script, variable or envFrom, which cannot be read from here: compare the two revisions, and fix this one`;
}
