import { isDeepStrictEqual } from "node:util";
import { isOurs } from "../manifest/annotations.ts";
import { flagsOf, invocationsOf, parseArguments } from "../manifest/command-line.ts";
import { allContainers, type Container, type Pod } from "../manifest/pod.ts";

type Fields = Map<string, unknown>;

/** What differs between two pods, by name and never by value: `+ --audit-policy-file`, `- volume logs`, `image`. */
export function changesBetween(before: Pod, after: Pod): string[] {
  const [old, next] = [byName(allContainers(before)), byName(allContainers(after))];
  const inContainers = [...new Set([...next.keys(), ...old.keys()])].flatMap((name) => {
    const [was, is] = [old.get(name), next.get(name)];
    if (!was || !is) return `${is ? "+" : "-"} container ${name}`;
    return containerChanges(was, is).map((change) => (next.size > 1 ? `${change} (${name})` : change));
  });
  return [...inContainers, ...differences(podFields(before), podFields(after))];
}

function containerChanges(before: Container, after: Container): string[] {
  const flags = differences(flagFields(before), flagFields(after));
  const others = differences(containerFields(before), containerFields(after));
  // The flags say more than "command" does.
  return [...flags, ...others.filter((change) => flags.length === 0 || !/^([+-] )?(command|args)$/.test(change))];
}

/** A longer word after one dash is left out, since it may end in its value, as in `-pPASSWORD`. */
function flagFields(container: Container): Fields {
  const words = invocationsOf(container).flatMap(({ argv }) => argv);
  const long = new Set(
    words.flatMap((word) => (word.startsWith("--") ? [...parseArguments([word]).flags.keys()] : [])),
  );
  return new Map(
    [...flagsOf(container)]
      .filter(([name]) => long.has(name) || name.length === 1)
      .map(([name, value]) => [`${long.has(name) ? "--" : "-"}${name}`, value]),
  );
}

function containerFields({ env, volumeMounts, ...rest }: Container): Fields {
  const mounts = (volumeMounts ?? []).map((mount): [string, unknown] => [`mount ${mount.mountPath}`, mount]);
  return new Map([...Object.entries(rest), ...labelled("env ", byName(env)), ...mounts]);
}

function podFields({ metadata: { labels, annotations, ...metadata }, spec }: Pod): Fields {
  const { containers: _containers, initContainers: _initContainers, volumes, ...rest } = spec;
  return new Map([
    ...labelled("volume ", byName(volumes)),
    ...Object.entries({ ...rest, ...metadata }),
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

function differences(before: Fields, after: Fields): string[] {
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((name) => {
    if (!before.has(name)) return `+ ${name}`;
    if (!after.has(name)) return `- ${name}`;
    return isDeepStrictEqual(before.get(name), after.get(name)) ? [] : name;
  });
}

function byName<T extends { name?: string }>(items: T[] | undefined): Map<string, T> {
  return new Map((items ?? []).map((item) => [item.name ?? "", item]));
}

function labelled(prefix: string, entries: Iterable<[string, unknown]>): Fields {
  return new Map([...entries].map(([name, value]) => [prefix + name, value]));
}
