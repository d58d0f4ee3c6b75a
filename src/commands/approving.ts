/** The part of `--verify` and `--confirm-within` that needs the command's own process: its shell, and its terminal. */

import { updateApproval } from "../change/approve.ts";
import type { Destination } from "../change/destination.ts";
import type { Change } from "../change/request.ts";
import { runVerify } from "../change/verify.ts";
import { now } from "../fs/clock.ts";
import type { GuardedTarget } from "../guard/guarded-target.ts";
import { whyPaused } from "../guard/pause.ts";
import { VERIFY_LEASE_MS } from "../policy/approval.ts";
import { deadlineIn } from "../policy/deadline.ts";
import type { Approval } from "../policy/states.ts";
import type { View } from "../status/view.ts";
import { messageOf } from "../text.ts";
import { type Args, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { guardReportsOnly } from "./guard-file.ts";
import { insistOnAnswer } from "./prompt.ts";
import { showProgress, warn } from "./terminal.ts";
import { positiveDuration, text } from "./values.ts";

const confirmWithin = flag(
  "confirm-within",
  "Undo the change unless `confirm` is run this soon after its pod is healthy",
  positiveDuration,
);
const verifyFlag = flag(
  "verify",
  "A shell command to run once the pod is healthy. Any exit but 0 undoes the change",
  text,
);
export const APPROVAL_FLAGS = [confirmWithin, verifyFlag];

export function approvalOf(args: Args): Approval | undefined {
  const [withinMs, command] = [args.get(confirmWithin), args.get(verifyFlag)];
  if (!withinMs && !command) return undefined;
  return { ...(withinMs && { confirm: { withinMs } }), ...(command && { verify: {} }) };
}

export function whyNoApproval(
  args: Args,
  destination: Destination,
  target: GuardedTarget | undefined,
  whyCannotUndo: () => string | undefined,
): string | undefined {
  const paused = whyPaused(destination.layout);
  // A pod that is new has no record of its guard yet.
  const reportsOnly = target
    ? target.guarded.reportsOnly
    : guardReportsOnly() || args.get(flags.onFailure) === "report";
  const why =
    (paused && `guard is ${paused}`) || (reportsOnly && "guard runs with --on-failure=report") || whyCannotUndo();
  return why && `--confirm-within and --verify are only for a change that can be undone, and this one cannot: ${why}`;
}

/** Answers each thing that the change's trial waits for, once. */
export class Approver {
  isAsking = false;
  readonly #answered = new Set<View["awaits"]>([undefined]);
  readonly #ended = new AbortController();

  constructor(
    private readonly args: Args,
    private readonly target: GuardedTarget,
    private readonly change: Change,
  ) {
    process.once("exit", this.end);
  }

  see(view: View): void {
    // What is approved must be the new server's work.
    const maySurgeAnswer = view.surge?.phase === "Starting" || view.surge?.phase === "Serving";
    if (view.pending || maySurgeAnswer || this.#answered.has(view.awaits)) return;
    this.#answered.add(view.awaits);
    const answering = view.awaits === "verify" ? this.#verify() : this.#ask(view);
    answering.catch((error: unknown) => warn(messageOf(error)));
  }

  readonly end = (): void => {
    process.off("exit", this.end);
    this.#ended.abort();
  };

  async #verify(): Promise<void> {
    const { args, target, change } = this;
    const command = args.get(verifyFlag);
    if (!command) return;
    const renew = ({ verify }: Approval): Approval => ({
      verify: verify && { ...verify, deadline: deadlineIn(VERIFY_LEASE_MS, now()) },
    });
    const timer = setInterval(() => updateApproval(target, change, renew).catch(() => {}), VERIFY_LEASE_MS / 4);
    const failure = await runVerify(command, args.need(flags.timeout), this.#ended.signal);
    clearInterval(timer);
    await updateApproval(target, change, ({ verify }) => ({ verify: failure ? { ...verify, failure } : undefined }));
  }

  async #ask({ name, revision, secondsLeft }: View): Promise<void> {
    showProgress("");
    warn(
      `${name}: revision ${revision} goes back in ${secondsLeft} s, unless someone runs \`startup-monitor confirm\``,
    );
    this.isAsking = true;
    const isKept = await insistOnAnswer("Try it from another terminal. Keep it?", this.#ended.signal);
    this.isAsking = false;
    if (isKept === undefined) return;
    await updateApproval(this.target, this.change, ({ confirm }) => ({
      confirm: isKept ? undefined : confirm && { ...confirm, isDeclined: true },
    }));
  }
}
