/** A copy has a memory limit, and starts only if the node can spare all of it. */

import type { KnownComponent } from "../components/component.ts";
import type { Container, Pod } from "../manifest/pod.ts";

export const MIB = 1024 * 1024;

/** Stays free besides. The kubelet starts to evict at 100 MiB. */
const RESERVE = 256 * MIB;

/** About twice what each was seen to use. */
export const CEILING = { serving: 640 * MIB, idle: 192 * MIB };

const UNITS = ["", "k", "m", "g", "t", "p", "e"];

export interface MemoryLimit {
  bytes: number;
  /** The manifest's own limit, as it is written, where that is the lower one. */
  own?: string;
}

export function memoryLimit({ copy, container }: KnownComponent, ceiling: number): MemoryLimit {
  const own = limitOf(container);
  const bytes = Math.min(own || ceiling, ceiling) + (copy.scratchBytes ?? 0);
  return own && own <= ceiling ? { bytes, own: String(container.resources?.limits?.memory) } : { bytes };
}

/** What a new copy may take. The others may yet grow to their limits. */
export function spareMemory(available: number, otherCopies: Pod[]): number {
  const promised = otherCopies.flatMap(({ spec }) => spec.containers).map(limitOf);
  return promised.reduce((left, bytes) => left - bytes, available - RESERVE);
}

/** Zero is no limit. */
function limitOf({ resources }: Container): number {
  const quantity = String(resources?.limits?.memory ?? 0).trim();
  const [, count, unit = "", binary] = quantity.match(/^(.*?)(?:([a-zA-Z])(i)?)?$/) ?? [];
  const power = { n: -3, u: -2, m: -1 }[unit] ?? UNITS.indexOf(unit.toLowerCase());
  return Math.ceil(Number(count) * (binary ? 1024 : 1000) ** power);
}
