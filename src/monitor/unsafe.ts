import { type Cause, cause } from "../manifest/cause.ts";
import { API_SERVER, type Container, ETCD, flagsOf, type Pod } from "../manifest/pod.ts";
import type { Answer } from "../policy/evidence.ts";
import { type Evidence, lastEnding } from "./evidence.ts";
import type { Revision } from "./facts.ts";

/** A fallback that is being considered. */
export interface Retreat {
  name: string;
  /** Absent when the failed manifest does not parse, and so never ran. */
  from?: Pod;
  to: Revision;
  wasReady: boolean;
  /** "unknown" where there are no logs to tell. */
  evidence: Evidence | "unknown" | undefined;
  answer?: Answer;
}

interface Change extends Retreat {
  from: Pod;
}

interface Rule {
  operand: string;
  applies: (change: Change) => boolean;
  harm: string;
}

export const UNSAFE = "FallbackUnsafe";

const MEMBERSHIP_FLAGS = /^(name|initial-cluster.*|initial-advertise-peer-urls|force-new-cluster|discovery.*)$/;
const ENCRYPTION_FLAGS = /^encryption-provider-config/;

const RULES: Rule[] = [
  {
    operand: ETCD,
    applies: (change) => gotPastFlags(change) && etcdMayBeNewer(change),
    harm: "a newer etcd may have migrated its data: finish the upgrade, or restore a snapshot",
  },
  {
    operand: ETCD,
    applies: (change) => gotPastFlags(change) && dataFolder(change.from) !== dataFolder(change.to.pod),
    harm: "etcd has run on another data directory: finish the restore, or decide which data to keep",
  },
  {
    operand: ETCD,
    applies: (change) => gotPastFlags(change) && flagsDiffer(change, MEMBERSHIP_FLAGS),
    harm: "etcd has run with other membership flags: finish the change, and compare with `etcdctl member list`",
  },
  {
    operand: ETCD,
    applies: ({ answer }) => lacksOnlyQuorum(answer),
    harm: "etcd runs and lacks a quorum: bring the other members back",
  },
  {
    operand: API_SERVER,
    applies: ({ wasReady, from, to }) => wasReady && isHigherMinor(imageVersion(from), imageVersion(to.pod)),
    harm: "a newer kube-apiserver has been ready, and may have stored what the older cannot read: mend this revision",
  },
  {
    operand: API_SERVER,
    applies: (change) => change.wasReady && flagsDiffer(change, ENCRYPTION_FLAGS),
    harm: "kube-apiserver has been ready with other encryption flags, and its data needs them: mend this revision",
  },
];

/** Why going back would endanger data, if it would. */
export function harmOf(retreat: Retreat): string | undefined {
  const { name, from, to } = retreat;
  if (name === ETCD && (settings(to.pod).get("force-new-cluster") ?? "false") !== "false") {
    return "it has --force-new-cluster, which would drop every other member: install a revision without that flag";
  }
  return from && RULES.find((rule) => rule.operand === name && rule.applies({ ...retreat, from }))?.harm;
}

export function unsafeCause(to: number, harm: string, failure: Cause): Cause {
  const refusal = `not going back to revision ${to}: ${harm}. \`startup-monitor rollback --force\` goes back anyway`;
  return cause(UNSAFE, `${refusal}. The failure is ${failure.reason}: ${failure.message}`);
}

function operand(pod: Pod): Container {
  const { containers } = pod.spec;
  return containers.find(({ name }) => name === pod.metadata.name) ?? containers[0] ?? { name: "" };
}

/** A container's flags, with those that etcd takes from its environment. */
function settings(pod: Pod): Map<string, string> {
  const container = operand(pod);
  const inherited = (container.env ?? [])
    .filter(({ name }) => name?.startsWith("ETCD_"))
    .map(({ name = "", value }) => [name.slice(5).toLowerCase().replaceAll("_", "-"), String(value)] as const);
  return new Map([...inherited, ...flagsOf(container)]);
}

function flagsDiffer({ from, to }: Change, names: RegExp): boolean {
  const [failed, older] = [settings(from), settings(to.pod)];
  return [...failed.keys(), ...older.keys()].some((name) => names.test(name) && failed.get(name) !== older.get(name));
}

/** Where the data is on the host: a restore often changes the volume and leaves the flag. */
function dataFolder(pod: Pod): string {
  const folder = `${settings(pod).get("data-dir")}/`;
  const mount = (operand(pod).volumeMounts ?? [])
    .filter(({ mountPath }) => folder.startsWith(mountPath.replace(/\/*$/, "/")))
    .toSorted((a, b) => b.mountPath.length - a.mountPath.length)[0];
  const hostPath = pod.spec.volumes?.find(({ name }) => name === mount?.name)?.hostPath?.path;
  const resolved = mount && hostPath ? `${hostPath}/${folder.slice(mount.mountPath.length)}` : folder;
  return resolved.replace(/\/+/g, "/");
}

function operandRuns({ evidence, from }: Change): Evidence["started"][number] | undefined {
  if (evidence === "unknown") return undefined;
  return evidence?.started.find(({ container }) => container === operand(from).name);
}

function gotPastFlags(change: Change): boolean {
  const started = operandRuns(change);
  return change.wasReady || change.evidence === "unknown" || (!!started && lastEnding(started)?.kind !== "usage");
}

function etcdMayBeNewer(change: Change): boolean {
  const announced = operandRuns(change)?.runs.findLast((run) => run.version)?.version;
  const [failed, older] = [announced ?? imageVersion(change.from), imageVersion(change.to.pod)];
  if (failed && older) return isHigherMinor(failed, older);
  return operand(change.from).image !== operand(change.to.pod).image;
}

function imageVersion(pod: Pod): string | undefined {
  return operand(pod).image?.match(/:v?(\d+\.\d+)[^/:@]*(@.*)?$/)?.[1];
}

function isHigherMinor(version: string | undefined, than: string | undefined): boolean {
  const rank = (text: string): number => {
    const [major = 0, minor = 0] = text.split(".").map(Number);
    return major * 10_000 + minor;
  };
  return !!version && !!than && rank(version) > rank(than);
}

function lacksOnlyQuorum(answer: Answer | undefined): boolean {
  if (answer?.kind !== "unhealthy") return false;
  // Without a leader, a health check that reads through raft outlasts our patience.
  if (answer.contact === "hung") return true;
  const { message } = answer.cause;
  const otherFault = /ALARM|\[-\](?!linearizable_read)/.test(message);
  return !otherFault && /NO LEADER|\[-\]linearizable_read|"health":\s*"false"/i.test(message);
}
