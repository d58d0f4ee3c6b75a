/** A command has a surge pod serving before it changes kube-apiserver, or says why there is none. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Destination } from "../change/destination.ts";
import { whyPaused } from "../guard/pause.ts";
import type { Layout } from "../store/layout.ts";
import { sharesItsPort } from "../surge/obstacles.ts";
import { holdSurgeRequest } from "../surge/request.ts";
import { describeSurge, readSurgeRecord, type SurgeStatus } from "../surge/status.ts";
import { START_MS } from "../surge/surge-pod.ts";
import { messageOf } from "../text.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";
import { isJson, tell } from "./result.ts";
import { showProgress } from "./terminal.ts";

const POLL_MS = 100;
/** Guard looks every few seconds, unless it is of a release that has no surge pods. */
const ANSWER_MS = 15_000;

export interface SurgeFor {
  /** The manifest that is to be live. */
  next: Buffer;
  /** Why the command itself knows that there must be none. */
  whyNone?: string;
}

/** `change` is told why there is none, so that it can keep guard from starting one after all. */
export async function withSurge<T>(
  args: Args,
  { layout, live }: Destination,
  { next, whyNone }: SurgeFor,
  change: (noSurge?: string) => Promise<T>,
): Promise<T> {
  if (live.kind !== "valid" || !sharesItsPort(live.pod)) return change();
  const goOn = (status: SurgeStatus): Promise<T> => {
    showProgress("");
    tell(args, describeSurge(status));
    return change(status.message);
  };
  const paused = whyPaused(layout);
  const refusal = flags.whySurgeIsOff(args) ?? (paused && `guard is ${paused}`) ?? whyNone;
  if (refusal) return goOn({ phase: "None", message: refusal });
  const request = await holdSurgeRequest(layout, next).catch(
    (error: unknown) => `it cannot be asked for: ${messageOf(error)}`,
  );
  if (typeof request === "string") return goOn({ phase: "None", message: request });
  try {
    if (!isJson(args)) showProgress("waiting for a surge pod");
    return await goOn(await answerTo(layout, request.id));
  } finally {
    request.withdraw();
  }
}

async function answerTo(layout: Layout, request: string): Promise<SurgeStatus> {
  for (const began = performance.now(); ; await sleep(POLL_MS)) {
    const record = readSurgeRecord(layout);
    const own = record?.change === request ? record : undefined;
    if (own?.phase === "Serving" || own?.phase === "None") return own;
    const isLate = performance.now() - began > ANSWER_MS + (own ? START_MS : 0);
    if (isLate) return { phase: "None", message: "guard did not answer the request for one" };
  }
}
