import { isDeepStrictEqual } from "node:util";
import { isOurs } from "./annotations.ts";
import { flagsOf, invocationsOf } from "./command-line.ts";
import { flagAt, isName } from "./names.ts";
import { allContainers, type Container, type Pod } from "./pod.ts";

type Fields = Map<string, unknown>;

/** A setting that differs between two pods, by name and never by value. */
export interface SettingChange {
  kind: "added" | "removed" | "changed";
  name: string;
  /** Only in a pod that has several. */
  container?: string;
}

const COMMAND_LINE = ["command", "args"];
const MARKS = { added: "+ ", removed: "- ", changed: "" };

/** For example `+ --audit-policy-file`, `- volume logs` and `image`. */
export function describeChanges(before: Pod, after: Pod): string[] {
  return changesBetween(before, after).map((change) => MARKS[change.kind] + settingOf(change));
}

export function settingOf({ name, container }: SettingChange): string {
  return container === undefined ? name : `${name} (${container})`;
}

export function changesBetween(before: Pod, after: Pod): SettingChange[] {
  const [old, next] = [byName(allContainers(before)), byName(allContainers(after))];
  const inContainers = [...new Set([...next.keys(), ...old.keys()])].flatMap((name): SettingChange[] => {
    const [was, is] = [old.get(name), next.get(name)];
    if (!was || !is) return [{ kind: is ? "added" : "removed", name: `container ${name}` }];
    return containerChanges(was, is).map((change) => (next.size > 1 ? { ...change, container: name } : change));
  });
  return [...inContainers, ...differences(podFields(before), podFields(after))];
}

/** Each flag, variable, mount, volume and other field, by the name that `changesBetween` gives it. */
export function settingsByName(pod: Pod): Fields {
  const containers = allContainers(pod);
  const inContainers = containers.flatMap((container, index): [string, unknown][] => {
    const fields = [...flagFields(container), ...containerFields(container)];
    // An upgrade may drop a sidecar, and the first container's settings must keep their names.
    const isFirst = index === containers.length - pod.spec.containers.length;
    return isFirst
      ? fields.filter(([name]) => !COMMAND_LINE.includes(name))
      : [[`container ${container.name}`, container]];
  });
  return new Map([...inContainers, ...podFields(pod)]);
}

function containerChanges(before: Container, after: Container): SettingChange[] {
  const flags = differences(flagFields(before), flagFields(after));
  const others = differences(containerFields(before), containerFields(after));
  // The flags say more than "command" does.
  return [...flags, ...others.filter(({ name }) => flags.length === 0 || !COMMAND_LINE.includes(name))];
}

/** A longer word after one dash is left out, since it may end in its value, as in `-pPASSWORD`. */
function flagFields(container: Container): Fields {
  const flags = new Set(
    invocationsOf(container).flatMap(({ argv }) =>
      argv.map((_word, index) => flagAt(argv, index)?.replaceAll("_", "-")),
    ),
  );
  return new Map(
    [...flagsOf(container)].flatMap(([name, value]) =>
      [`--${name}`, `-${name}`].filter((flag) => flags.has(flag)).map((flag) => [flag, value] as const),
    ),
  );
}

function containerFields({ env, volumeMounts, ...rest }: Container): Fields {
  const mounts = (volumeMounts ?? []).map((mount): [string, unknown] => [`mount ${mount.mountPath}`, mount]);
  return new Map([...labelled("", Object.entries(rest)), ...labelled("env ", byName(env)), ...mounts]);
}

function podFields({ metadata: { labels, annotations, ...metadata }, spec }: Pod): Fields {
  const { containers: _containers, initContainers: _initContainers, volumes, ...rest } = spec;
  return new Map([
    ...labelled("volume ", byName(volumes)),
    ...labelled("", Object.entries({ ...rest, ...metadata })),
    // An installer numbers each revision in this label.
    ...labelled(
      "label ",
      Object.entries(labels ?? {}).filter(([key]) => key !== "revision"),
    ),
    ...labelled(
      "annotation ",
      Object.entries(annotations ?? {}).filter(([key]) => !isOurs(key)),
    ),
  ]);
}

function differences(before: Fields, after: Fields): SettingChange[] {
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((name): SettingChange[] => {
    if (!before.has(name)) return [{ kind: "added", name }];
    if (!after.has(name)) return [{ kind: "removed", name }];
    return isDeepStrictEqual(before.get(name), after.get(name)) ? [] : [{ kind: "changed", name }];
  });
}

function byName<T extends { name?: string }>(items: T[] | undefined): Map<string, T> {
  return new Map((items ?? []).map((item) => [item.name ?? "", item]));
}

function labelled(prefix: string, entries: Iterable<[string, unknown]>): Fields {
  const all = [...entries];
  const unnamed = all.filter(([name]) => !isName(name));
  const named = all.filter(([name]) => isName(name)).map(([name, value]) => [prefix + name, value] as const);
  return new Map(unnamed.length > 0 ? [...named, [`${prefix}(hidden name)`, unnamed]] : named);
}
