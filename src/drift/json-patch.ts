/**
 * A JSON patch from kubeadm's pod to ours. A merge patch would replace the whole command line, and so keep out every
 * flag that a later kubeadm adds. This appends what is new. It can reach an existing item only by its index, so it tests
 * that item first: if a later kubeadm has moved it, the upgrade stops before it writes the manifest.
 */
import { isDeepStrictEqual } from "node:util";

export interface Operation {
  op: "add" | "remove" | "replace" | "test";
  path: string;
  value?: unknown;
}

type Fields = Record<string, unknown>;

const KEY_FIELDS = ["mountPath", "name"];

export function jsonPatch(from: unknown, to: unknown, path = ""): Operation[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (isFields(from) && isFields(to)) return patchFields(from, to, path);
  if (isKeyedList(from) && isKeyedList(to) && haveSameProgram(from, to)) return patchList(from, to, path);
  return [{ op: "replace", path, value: to }];
}

/** With its lists in one order, which means nothing to the kubelet. A flag that is given twice keeps its own. */
export function sorted<T>(value: T): T {
  if (isFields(value)) {
    const isOrdered = (field: string): boolean => /^(env|containers|initContainers)$/.test(field);
    const sortedField = ([field, child]: [string, unknown]): [string, unknown] => [
      field,
      isOrdered(field) && Array.isArray(child) ? child.map(sorted) : sorted(child),
    ];
    return Object.fromEntries(Object.entries(value).map(sortedField)) as T;
  }
  if (!isKeyedList(value)) return value;
  return value.map(sorted).toSorted((a, b) => Number(nameOf(a) > nameOf(b)) - Number(nameOf(a) < nameOf(b))) as T;
}

function patchFields(from: Fields, to: Fields, parent: string): Operation[] {
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((field): Operation[] => {
    const path = `${parent}/${field.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    if (!Object.hasOwn(to, field)) return [{ op: "remove", path }];
    return Object.hasOwn(from, field)
      ? jsonPatch(from[field], to[field], path)
      : [{ op: "add", path, value: to[field] }];
  });
}

function patchList(from: unknown[], to: unknown[], parent: string): Operation[] {
  const [oldKeys, newKeys] = [keysOf(from), keysOf(to)];
  const existing = from.map((item, index): Operation[] => {
    const path = `${parent}/${index}`;
    const match = newKeys.indexOf(oldKeys[index] ?? "");
    const changes: Operation[] = match < 0 ? [{ op: "remove", path }] : jsonPatch(item, to[match], path);
    const field = keyFieldOf(item);
    const test: Operation = field
      ? { op: "test", path: `${path}/${field}`, value: nameOf(item) }
      : { op: "test", path, value: item };
    return changes.length > 0 ? [test, ...changes] : [];
  });
  const added = to.filter((_, index) => !oldKeys.includes(newKeys[index] ?? ""));
  // From the end, so that a removal moves no index that is still to come.
  return [
    ...existing.toReversed().flat(),
    ...added.map((value): Operation => ({ op: "add", path: `${parent}/-`, value })),
  ];
}

/** The second item of one name is told from the first. */
function keysOf(list: unknown[]): string[] {
  const names = list.map(nameOf);
  return names.map((name, index) => `${name} ${names.slice(0, index).filter((other) => other === name).length}`);
}

/** Items with names, or a program and flags that are each one word. In any other list, the order may matter. */
function isKeyedList(value: unknown): value is unknown[] {
  const isWord = (item: unknown, index: number): boolean =>
    typeof item === "string" && (index === 0 || item.startsWith("--"));
  return Array.isArray(value) && (value.every(keyFieldOf) || value.every(isWord));
}

function haveSameProgram([first]: unknown[], [other]: unknown[]): boolean {
  return typeof first !== "string" || first === other;
}

/** A program has none, so that it stays in front of its flags. */
function nameOf(item: unknown): string {
  if (typeof item === "string") return item.match(/^--[^=]*/)?.[0] ?? "";
  return String(Object(item)[keyFieldOf(item) ?? ""]);
}

function keyFieldOf(item: unknown): string | undefined {
  return KEY_FIELDS.find((field) => isFields(item) && typeof item[field] === "string");
}

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
