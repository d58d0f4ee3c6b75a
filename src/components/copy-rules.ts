/** How a copy of a program is moved to spare ports, and cut off from the cluster. */
import { type Listener, LOOPBACK, urlOf } from "./listeners.ts";

/** Where a copy writes: a volume in memory. */
export const SCRATCH = "/startup-monitor-rehearsal";
export const NO_API_SERVER = `${LOOPBACK}:1`;

/** A flag with no value is removed. */
export type Overrides = Record<string, string | undefined>;

export interface Wiring {
  /** The spare port that stands for one of the component's own. A port below 1 stands for one that only the copy has. */
  sparePort(port: number): number;
  /** Where etcd takes clients, for etcd's copy. */
  etcdHost?: string;
  /** The URL of the etcd that kube-apiserver's copy gets. */
  etcdUrl?: string;
}

export interface CopyRules {
  flags(wiring: Wiring): Overrides;
  /** Where the copy says whether it is up, whatever its manifest's probes ask. */
  healthUrl(wiring: Wiring): URL;
  /** With one of these, `flags` may not be the last word. */
  overrulingFlags: string[];
  /** Flags that name what it writes, besides its data. */
  outputFlags: string[];
  /** Flags that name the folders of its data. */
  dataFlags?: string[];
  /** Flags that are taken from a copy, which would report its own requests as if they were the cluster's. */
  reportingFlags?: string[];
  /** Flags whose files are read later than a copy ever gets. */
  readLate?: RegExp;
  /** The variable that it refuses beside a flag. */
  variableOf?(flag: string): string;
  /** What the real pod keeps on disk, and a copy in memory. */
  scratchBytes?: number;
  /** What is wrong with the addresses that it advertises, which a copy does not get. */
  advertisingProblems?: string[];
  /** Its probes answer 500 for as long as it is kept from the API. */
  waitsForApi?: true;
  /** Why other users of the node could reach a copy where they cannot reach the real pod. */
  lessClosed?: string;
  /** Whether an Authorization header is valid only with an object that the cluster stores. */
  needsAccount?(authorization: string): boolean;
  /** What a copy still calls outside itself, in words for a person. */
  calls?: string[];
  /** What a healthy copy does not show, in words for a person. */
  notShown: string;
}

/** What every Kubernetes server may write. */
export const SERVER_OUTPUT_FLAGS = ["cert-dir", "debug-socket-path", "log-file", "log-dir"];

export function servingFlags({ port }: Listener, { sparePort }: Wiring): Overrides {
  return { "bind-address": LOOPBACK, "secure-port": String(sparePort(port)) };
}

export function servingUrl({ port }: Listener, { sparePort }: Wiring, path: string): URL {
  return new URL(path, urlOf("https", LOOPBACK, sparePort(port)));
}
