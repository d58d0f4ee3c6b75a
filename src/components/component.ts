/** What the rest of the code may ask about the program that a pod runs. Each program answers in its own place. */
import type { Pod } from "../manifest/pod.ts";
import type { CopyRules } from "./copy-rules.ts";
import type { Listener } from "./listeners.ts";
import type { Program } from "./program.ts";
import type { StartUp } from "./start-up.ts";

/** The settings that decide whether one revision can read another's data. They are stored, as plain JSON. */
export interface DataSettings {
  program: string;
  /** Such as "1.34". */
  version?: string;
  /** Short digests, and never a flag's value. */
  values: Record<string, string>;
  /** Absent where the encryption configuration cannot be read. */
  encryption?: Encryption;
}

/** Each entry is a resource, a space, and a provider with its key's name. An unlisted resource is not encrypted. */
export interface Encryption {
  writes: string[];
  reads: string[];
}

export type ReadHostFile = (path: string) => Buffer | undefined;

export interface FailedProbe {
  contact: "refused" | "reset" | "hung" | "answered";
  cause: { message: string };
  status?: number;
}

/** What a program can tell of itself, beyond what its probes ask. */
export interface FollowUp {
  /** To be asked in this order, of the server that was probed. */
  paths: string[];
  /** Takes their answers, by path. After probes that passed, any finding means that the program does not work. */
  finding(pages: Map<string, Page>): string | undefined;
}

export interface Page {
  status: number;
  body: string;
}

/** One pod's program. A member that is left out does not apply to it. */
export interface Component {
  dataSettings: DataSettings;
  encryption?(readHostFile?: ReadHostFile): Encryption | undefined;
  storesData: boolean;
  /** Where to look for writes, for a program whose log says nothing that we understand. */
  dataFolders?: string[];
  /** No config file, script or envFrom has a say in its settings. */
  hasOnlyCommandLine: boolean;
  whyNeverRestore?: string;
  /** What else to ask it after its probes. Without `failed`, they have passed. */
  followUp?(failed?: FailedProbe): FollowUp | undefined;
  /** Why another revision would fail this probe too. */
  whyNotAtFault?(probe: FailedProbe): string | undefined;
  /** Whether the probe shows a fault that waiting cannot fix. */
  isLastingFault?(probe: FailedProbe): boolean;
  /** Why a changed file that the program has run with must not be put back. `names` has the flags that name it. */
  whyKeepFile?(file: { path: string; names: string[] }): string | undefined;
  /** How soon it puts a change to the file that this flag names to use, as "a second", if it is known to as it runs. */
  reloadsWithin?(flag: string): string | undefined;
  /** How long it must pass its probes, if longer than most. */
  minReadyMs?: number;
  /** A fresh kubelet deletes no pod until the API answers, which needs this one. */
  kubeletWaitsForIt?: true;
}

/** A control-plane component. */
export interface KnownComponent extends Component, Program {
  pod: Pod;
  listeners: Listener[];
  /** Those at which kube-apiserver may reach it, for etcd. */
  clientListeners?: Listener[];
  /** Where it serves the cluster's API on the node's network. */
  apiListener?: Listener;
  /** For a controller manager whose flags can be read. */
  controllers?: Controllers;
  copy: CopyRules;
  /** Whether it cannot be healthy while `other`, on the same node, is down. */
  dependsOn?(other: KnownComponent): boolean;
  /** Makes a reader for the log of one start. */
  startUp?(): StartUp;
  /** It gives its version at `/version`. */
  servesVersion?: true;
  /** For a server that lingers once it has closed its port, where its manifest tells for how long it must. */
  drain?: Drain;
  etcdClient?: EtcdClient;
  apiClient?: ApiClient;
}

export interface Controllers {
  /** Those that workloads need, and that are turned off without being named. */
  omitted: string[];
  /** Each works under a service account of its own, and not with the controller manager's few rights. */
  haveOwnAccounts: boolean;
}

/** Where a server is reached, and how long its flags ask it to drain. */
export interface Drain {
  host: string;
  port: number;
  /** Runs from SIGTERM, with the port open. */
  delayMs: number;
  /** Runs from when it stops accepting requests. */
  watchDrainMs: number;
}

/** How a program reaches etcd. */
export interface EtcdClient {
  /** As it is written, with commas. May be unresolved. */
  servers?: string;
  /** Why it would refuse that list. */
  problem?: string;
  hasOverrides: boolean;
  /** It dials them straight from the node's network. */
  isDirect: boolean;
  /** The paths of its CA, certificate and key, in the container. */
  tlsFiles: (string | undefined)[];
}

/** How a program reaches the API. */
export interface ApiClient {
  /** A server that outranks its kubeconfig's. */
  master?: string;
  /** Its path in the container. Empty where it has none, and undefined where that cannot be told. */
  kubeconfig(readHostFile: ReadHostFile): string | undefined;
  /** Where that path is set, in words for a person. */
  kubeconfigSetting: string;
  /** The kubeconfigs with which it checks its own clients. */
  delegated: (string | undefined)[];
  /** The lease that it must hold to work. Undefined where it needs none, or that cannot be told. */
  lease(readHostFile: ReadHostFile): { namespace: string; name: string } | undefined;
}
