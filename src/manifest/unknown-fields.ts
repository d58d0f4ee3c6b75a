/** The kubelet passes over a field that it does not know, so a slip of the hand silently drops a setting. */
import { type Field, fieldsOf } from "./fields.ts";
import type { Pod } from "./pod.ts";
import { POD_SCHEMA } from "./pod-schema.ts";

export interface UnknownField {
  message: string;
  /** It is like a known field. Any other may be known to a newer kubelet. */
  isSlip: boolean;
  /** The same for the same field in another manifest, wherever in a list it stands. */
  identity: string;
}

export function unknownFields(pod: Pod): UnknownField[] {
  const fields = fieldsOf(pod);
  return fields.flatMap((parent) => {
    const known = Object.keys(structOf(parent.type));
    const keys = known.length > 0 && !Array.isArray(parent.value) ? keysOf(parent.value) : [];
    return keys
      .filter((key) => !known.includes(key))
      .map((key) => {
        const path = `${parent.path}${parent.path && "."}${key}`;
        const meant = likestOf(key, known) ?? placeOf(key, parent, fields);
        const ignored = `${path} is not a known field, so the kubelet ignores it`;
        return {
          message: meant ? `${ignored}: did you mean ${meant}?` : `${ignored} unless it is newer than Kubernetes 1.34`,
          isSlip: meant !== undefined,
          identity: `${parent.type}.${key}`,
        };
      });
  });
}

/** Those that `before` does not have. */
export function newSlips(pod: Pod, before: Pod | undefined): UnknownField[] {
  const earlier = before ? unknownFields(before).map(({ identity }) => identity) : [];
  return unknownFields(pod).filter(({ isSlip, identity }) => isSlip && !earlier.includes(identity));
}

function keysOf(value: unknown): string[] {
  return typeof value === "object" && value !== null ? Object.keys(value) : [];
}

function structOf(type: string): Record<string, string> {
  return (Object.hasOwn(POD_SCHEMA, type) && POD_SCHEMA[type]) || {};
}

function likestOf(key: string, known: string[]): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, "");
  const allowed = key.length > 5 ? 2 : 1;
  return known
    .filter((name) => Math.abs(name.length - plain(key).length) <= allowed)
    .map((name) => ({ name, edits: editDistance(plain(key), plain(name)) }))
    .filter(({ edits }) => edits <= allowed)
    .toSorted((a, b) => a.edits - b.edits)[0]?.name;
}

/** For a known field that is indented too far, or not far enough. */
function placeOf(key: string, parent: Field, fields: Field[]): string | undefined {
  const isInside = (inner: Field, outer: Field): boolean =>
    outer.path === "" || inner.path.startsWith(`${outer.path}.`);
  const home = fields
    .filter((field) => Object.hasOwn(structOf(field.type), key) && (isInside(field, parent) || isInside(parent, field)))
    .toSorted((a, b) => Math.abs(a.path.length - parent.path.length) - Math.abs(b.path.length - parent.path.length))[0];
  return home && `${home.path}${home.path && "."}${key}`;
}

/** The fewest letters to add, drop, replace or swap. */
function editDistance(one: string, other: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i < 0 || j < 0 ? Math.max(i, j) + 1 : (rows[i]?.[j] ?? 0));
  for (let i = 0; i < one.length; i++) {
    const row: number[] = [];
    rows.push(row);
    for (let j = 0; j < other.length; j++) {
      const isSwap = i > 0 && j > 0 && one[i] === other[j - 1] && one[i - 1] === other[j];
      const replaced = at(i - 1, j - 1) + Number(one[i] !== other[j]);
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replaced, isSwap ? at(i - 2, j - 2) + 1 : replaced));
    }
  }
  return at(one.length - 1, other.length - 1);
}
