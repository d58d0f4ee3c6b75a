/** The states of a trial, which are the public phases. `transitions.ts` is the only place that moves between them. */
import type { Cause } from "../manifest/cause.ts";
import type { Deadline } from "./deadline.ts";

export type State =
  | { phase: "Trial"; deadline: Deadline; finding?: Finding }
  | { phase: "Healthy" }
  /** The goal is recorded before the swap. It gets its deadline once the swap is seen on the disk. */
  | { phase: "FallingBack"; fallback: Goal; deadline?: Deadline }
  | { phase: "FellBack"; fallback: Goal }
  /** There is no safe fallback, or none is wanted. */
  | { phase: "Failed"; kind: "LeftInPlace"; cause: Cause }
  /** The fallback has not answered in time. */
  | { phase: "Failed"; kind: "FallbackDown"; cause: Cause; fallback: Goal }
  /** A command added the pod, so its manifest is to go. That is owed for as long as the failed file is there. */
  | { phase: "Failed"; kind: "Removed"; cause: Cause }
  /** It was healthy, and no change explains why it is not. */
  | { phase: "Failed"; kind: "Relapsed"; cause: Cause };

export type Phase = State["phase"];

/** What a trial is waiting for. It has a reason only once something is wrong. */
export interface Finding {
  reason?: string;
  message: string;
}

/** What a fallback is to bring about. It is chosen once, and the disk is compared with it at every turn. */
export interface Goal {
  to: number;
  /** Of that revision's manifest. */
  digest?: string;
  cause: Cause;
  /** The cause's message without its list of the files that are restored and left, where it has one. */
  failure?: string;
  /** By path, the digest of each file that is to go back. A path that holds anything else is left. */
  rejectedFiles?: Record<string, string>;
  /** Changed files with which the failed pod may have got to its data. */
  filesToKeep?: string[];
  failedPod?: string;
  /** A person has given up whatever the target cannot read. */
  force?: boolean;
}

/** `found` is a manifest that guard did not see arrive, or that came during a pause. */
export type Arrival = "installed" | "edited" | "found";

/** Each is taken off once it has been given. Its time begins when the pod is healthy. */
export interface Approval {
  verify?: { deadline?: Deadline; failure?: string };
  /** `until` is the deadline on the wall clock, which alone outlasts a reboot. */
  confirm?: { withinMs: number; deadline?: Deadline; until?: number; isDeclined?: boolean };
}

export type RestartStage = "owed" | "begun";

/** What a command has asked of a trial. */
export interface Request {
  /** What must be given besides, before it is accepted. */
  approval?: Approval;
  /** Its pod is to start anew, though the manifest is the same. `restart.ts` takes this off once it has. */
  restart?: RestartStage;
  /** By path, the digest of each file that the command has written. These go back whatever the failure is. */
  writtenFiles?: Record<string, string>;
  /** Why it is to have no surge pod, as the command has told the person. */
  noSurge?: string;
}

/** One attempt at one revision. */
export interface Trial extends Request {
  /** Counts up, so that two attempts at the same revision are told apart. */
  id: number;
  revision: number;
  /** The revision that was live before it. */
  replaced?: number;
  /** The manifest before it was not at rest, so the kubelet may still make that one's pod. */
  mayMeetSupersededPod?: boolean;
  arrival: Arrival;
  /** The stamp of the monitor's own manifest, which an installer rewrites for each attempt. */
  installation?: string;
  /** Of the manifest; absent when that does not parse. */
  digest?: string;
  /** Wall-clock times: when the trial began, and when its phase last changed. */
  began: number;
  changed: number;
  /** How often it has been given more time: for a reboot, and for any other reason. */
  reboots?: number;
  renewals: number;
  /** A rescue has run its course, and the pod did not answer. */
  wasRescuedInVain?: boolean;
  /** Its own pod has passed its probes, if only once. */
  wasReady?: boolean;
  /** A person has confirmed that etcd was meant to start with no data. */
  keepsEmptyCluster?: boolean;
  /** Why a failure must not be undone, where that is known from the start. */
  noFallback?: string;
  state: State;
}

/** The reasons that the policy gives by itself. A probe gives the others. */
export const REASON = {
  crashLooping: "CrashLooping",
  neverStarted: "NeverStartedUp",
  notReady: "NotReady",
  etcd: "EtcdUnhealthy",
  address: "WrongAddress",
  invalid: "InvalidManifest",
  shadowed: "Shadowed",
  noProbe: "NoProbe",
  unsafe: "FallbackUnsafe",
  emptyCluster: "EmptyCluster",
  notConfirmed: "NotConfirmed",
  notVerified: "VerifyFailed",
  manual: "Manual",
} as const;

export function goalOf(state: State | undefined): Goal | undefined {
  return state && "fallback" in state ? state.fallback : undefined;
}

export function isSwapped(state: State): boolean {
  return state.phase === "FallingBack" ? state.deadline !== undefined : "fallback" in state;
}

/** What a trial whose pod is healthy is waiting for. */
export function awaitedApproval({ state, approval: { verify, confirm } = {} }: Trial): keyof Approval | undefined {
  if (state.phase !== "Trial") return undefined;
  if (verify) return verify.deadline && "verify";
  return confirm?.deadline && "confirm";
}

/** What a command has written and has had no verdict yet is part of whatever is tried next. */
export function filesOnTrial(trial: Trial | undefined): Trial["writtenFiles"] {
  return trial?.state.phase === "Trial" ? trial.writtenFiles : undefined;
}

export function isRemoved(state: State | undefined): boolean {
  return state?.phase === "Failed" && state.kind === "Removed";
}

/** A verdict after which the node is in order. */
export function isAtRest({ phase }: State): boolean {
  return phase === "Healthy" || phase === "FellBack";
}

/** The revision that the record says is in the manifests folder. */
export function liveRevision({ state, revision }: Trial): number {
  return (isSwapped(state) ? goalOf(state)?.to : undefined) ?? revision;
}
