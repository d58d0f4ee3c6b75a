import { posix } from "node:path";
import { invocationsOf, parseArguments, unwrap } from "../manifest/command-line.ts";
import type { Container, Pod } from "../manifest/pod.ts";
import { type Invocation, isSourcing } from "../manifest/shell.ts";
import { isResolved, unresolved } from "../manifest/unresolved.ts";

/** Each needs those before it. */
export const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
type Component = (typeof COMPONENTS)[number];

/** The control-plane component that a pod runs. */
export interface Program {
  name: Component;
  container: Container;
  /** Its flags, without their dashes, and for etcd its `ETCD_*` variables as flags. A value may be unresolved. */
  settings: Map<string, string>;
  /** What may hold more settings: scripts and sourced files by their path in the container, and unresolved text. */
  otherSources: string[];
  /** Such as "1.34", where its image's tag tells. */
  taggedVersion?: string;
}

/** Images that are named after a component, and only work beside it. */
const COMPANION_IMAGE =
  /(etcd|apiserver|scheduler|controller-manager)-?(backup|restore|snapshot|defrag|operator|manager|druid|exporter|metrics|proxy|ctl|utl)/;

/** What people run from a component's image, other than the component. */
const TOOL = /^(etcdctl|etcdutl|kubectl|sleep|tail|grpc-proxy|gateway)$/;

/** Manifests are parsed once and then asked about at every turn. */
const programs = new WeakMap<Pod, Program | undefined>();

/** The command decides, then the image, and names only where neither says anything. */
export function programOf(pod: Pod): Program | undefined {
  if (!programs.has(pod)) programs.set(pod, identify(pod));
  return programs.get(pod);
}

function identify(pod: Pod): Program | undefined {
  const containers = pod.spec.containers.map((container) => ({ container, all: invocationsOf(container) }));
  for (const { container, all } of containers) {
    const starts = all.flatMap(componentStart);
    const name = componentRunBy(starts.at(-1)?.argv[0] ?? "");
    if (name) return describe(name, container, starts, all);
  }
  const candidates = containers.filter(
    ({ container, all }) => !COMPANION_IMAGE.test(imageName(container)) && !all.some(runsTool),
  );
  const clues = [
    (container: Container): string => imageName(container).replace(/-(amd64|arm64|arm|ppc64le|s390x|fips)$/, ""),
    (container: Container): string => container.name,
    (container: Container): string => (container === pod.spec.containers[0] ? pod.metadata.name : ""),
  ];
  for (const [rank, clue] of clues.entries()) {
    for (const { container, all } of candidates) {
      // Vendors put their own word in front of an image's name, as in hardened-etcd.
      const name = COMPONENTS.find(
        (each) => clue(container) === each || (rank === 0 && clue(container).endsWith(`-${each}`)),
      );
      if (name) return describe(name, container, all.slice(-1), all);
    }
  }
  return undefined;
}

function imageName({ image = "" }: Container): string {
  return posix.basename(image).replace(/[:@].*/, "");
}

/** A folder such as /var/lib/etcd is no program. hyperkube also takes the names without `kube-`. */
function componentRunBy(word: string): Component | undefined {
  const name = word.match(/^(?:\.?\/|.*\/s?bin\/)?([a-z-]+?)(?:-v?\d[\d.]*)?$/)?.[1];
  return COMPONENTS.find((component) => component === name);
}

function componentStart({ argv, env }: Invocation): Invocation[] {
  const named = argv.map((word, index) => {
    if (argv[index - 1]?.endsWith("hyperkube")) return word.replace(/^(kube-)?/, "kube-");
    return index === 0 || (index === 1 && argv[0] === "exec") ? posix.basename(word) : word;
  });
  const start = unwrap({ argv: named, env }, (word) => componentRunBy(word) !== undefined);
  return start && !/^(grpc-proxy|gateway|--?version|--?help)$/.test(start.argv[1] ?? "") ? [start] : [];
}

function runsTool(invocation: Invocation): boolean {
  return TOOL.test(invocation.argv[1] ?? "") || !!unwrap(invocation, (word) => TOOL.test(posix.basename(word)));
}

function describe(name: Component, container: Container, starts: Invocation[], all: Invocation[]): Program {
  const parsed = starts.map(({ argv, env }) => {
    const { flags, operands } = parseArguments(argv);
    return { operands, settings: new Map([...(name === "etcd" ? etcdVariables(env) : []), ...flags]) };
  });
  // A script may start the program in one of several ways.
  const settings = new Map(
    parsed
      .flatMap((start) => [...start.settings])
      .map(([flag, value]) => {
        const values = parsed.map((start) => start.settings.get(flag));
        return [flag, values.every((other) => other === value) ? value : unresolved(values)];
      }),
  );
  const otherSources = [
    ...all.flatMap(({ argv }) => (isSourcing(argv) ? argv.slice(1, 2) : argv.slice(0, 2).filter(isScript))),
    ...parsed.flatMap(({ operands }) => operands.filter((word) => !isResolved(word))),
    ...(name === "etcd" && container.envFrom?.length ? [unresolved(container.envFrom)] : []),
  ];
  return { name, container, settings, otherSources, taggedVersion: versionInTag(name, container) };
}

/** A tag with another major version is a vendor's own, and says nothing. */
function versionInTag(name: Component, { image }: Container): string | undefined {
  const version = image?.match(/:v?(\d+\.\d+)[^/:@]*(@.*)?$/)?.[1];
  return version?.startsWith(name === "etcd" ? "3." : "1.") ? version : undefined;
}

function isScript(word: string): boolean {
  return /^[^-].*\.sh$/.test(word);
}

/** etcd ignores an empty variable. */
function etcdVariables(env: Invocation["env"]): [string, string][] {
  return [...env]
    .filter(([name, value]) => name.startsWith("ETCD_") && value !== "")
    .map(([name, value]) => [name.slice("ETCD_".length).toLowerCase().replaceAll("_", "-"), value]);
}
