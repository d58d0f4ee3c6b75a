import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Logger, pino } from "pino";
import type { Destination } from "../change/destination.ts";
import { viewOfChange } from "../change/follow.ts";
import type { Change } from "../change/request.ts";
import { isOccupied } from "../fs/lock.ts";
import { Presence } from "../fs/presence.ts";
import { whyPaused } from "../guard/pause.ts";
import { guardedTargets, isBeingGuarded, readGuardRecord } from "../guard/records.ts";
import { liveTrial } from "../policy/disk.ts";
import { awaitedApproval } from "../policy/states.ts";
import { Reports } from "../report/reports.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { openTarget } from "../status/targets.ts";
import type { FreshView, View } from "../status/view.ts";
import { EXIT } from "../status/wait-for-verdict.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { guardLayout, type Layout } from "../store/layout.ts";
import { writeRecord } from "../store/record-file.ts";
import { describeSurge, hasEndedEarly } from "../surge/status.ts";
import type { Approver } from "./approving.ts";
import { WARN_ONCE } from "./choose-target.ts";
import type { Args } from "./command.ts";
import { supervisorOf } from "./guard.ts";
import { exitingOnSignals } from "./rehearsing.ts";
import type { Result } from "./result.ts";
import { showProgress, warn } from "./terminal.ts";
import { waitFor } from "./wait.ts";

const POLL_MS = 100;
const WARN_LEVEL = 40;
/** A pod with no probe takes this long to show that it works. One that is slower is not waited for. */
const ADOPTION_MS = 15_000;
const GIVE_UP_MS = 30_000;
/** A guard that has just started looks at the pod's files after its manifest, and may find another revision there. */
const FIRST_LOOK_MS = 1000;

let hasStartedGuard = false;

/** Runs the rest of a command. An SSH session may be lost with the API, and each change must still get its verdict. */
export function toTheEnd(work: () => Promise<number>): Promise<number> {
  return exitingOnSignals(work, ["SIGHUP"]).finally(() => {
    // Guard has no end of its own. Its writes are synchronous, so an exit never comes in the middle of one.
    if (hasStartedGuard) setImmediate(() => process.exit());
  });
}

/** Sees to it that one manifest is guarded: by the guard that runs, or else by this process until it ends. */
export class TemporaryGuard {
  isRunning = false;
  #hasAdopted = false;
  /** How the change stood at the last look. */
  #view?: View;
  readonly #ifLeftEarly = new Set<() => void>();

  constructor(
    private readonly args: Args,
    private readonly destination: Destination,
    /** What a command that ends early says has begun. */
    private readonly begun = `your change is live in ${destination.live.path}`,
  ) {}

  /** Waits until the live manifest could be fallen back to, or is seen not to work. Gives its target's name. */
  async adoptLiveManifest(): Promise<string> {
    const { folders } = this.destination.layout;
    await untilGuardHasLooked(folders);
    const known = this.#target();
    if (!this.isRunning && !(known && (await isBeingGuarded(known.layout)))) {
      // What was saved while nothing was watching is not this command's to undo.
      const isSaved = known && this.destination.live.kind === "valid";
      if (isSaved) writeRecord(known.layout.guardRecord, { ...known.record, stoodAside: true });
      this.#start();
    }
    const began = performance.now();
    for (let lastUnsettled = began; ; await sleep(POLL_MS)) {
      const target = this.#target();
      const now = performance.now();
      if (!target || !isAdopted(target.layout)) lastUnsettled = now;
      // Where there was no manifest, there is nothing to wait for.
      const isSettled =
        this.destination.live.kind === "missing" || now - lastUnsettled > (this.isRunning ? FIRST_LOOK_MS : 0);
      const isLate = now - began > ADOPTION_MS && !target?.record.stoodAside;
      if (target && (isSettled || isLate || whyPaused(target.layout))) {
        this.#hasAdopted = true;
        return target.layout.name;
      }
      if (now - began > GIVE_UP_MS) {
        throw new Error(`${this.destination.live.path} cannot be guarded, so nothing would judge a change`);
      }
    }
  }

  /** Waits for the change's own verdict, and takes over if whoever guards the manifest goes away. */
  async follow(name: string, change: Change, more?: object, approver?: Approver): Promise<Result> {
    this.warnIfLeftEarly();
    const follow = async (fresh: FreshView, target: DiskTarget): Promise<FreshView> => {
      if (fresh.view.watcher === "none" && !this.isRunning) this.#start();
      const own = viewOfChange(fresh, change, target.store.load());
      this.#view = own.view;
      approver?.see(own.view);
      if (own.view.phase !== "Trial" && !own.view.pending) approver?.end();
      return own;
    };
    const result = await waitFor(this.args, [name], { more, follow, isAsking: () => approver?.isAsking ?? false });
    approver?.end();
    // This process's own guard has said so already.
    const { surge } = result.view ?? {};
    if (surge && hasEndedEarly(surge) && !this.isRunning) warn(describeSurge(surge));
    const hasVerdict = result.code < EXIT.unjudged;
    for (const listener of hasVerdict ? this.#ifLeftEarly : []) process.off("exit", listener);
    return result;
  }

  async warnIfAlone(): Promise<void> {
    if (!this.isRunning && (await isOccupied(guardLayout(this.destination.layout.folders).own))) return;
    warn("no guard is running, so the change can go back only while this command runs, or once guard is started");
  }

  /** A signal, a timeout or an error may end the command before the verdict. */
  ifLeftEarly(listener: () => void): void {
    this.#ifLeftEarly.add(listener);
    process.off("exit", listener).prependListener("exit", listener);
  }

  /** Call it once the change is live. */
  warnIfLeftEarly(): void {
    this.ifLeftEarly(this.#tellWhatIsLive);
  }

  readonly #tellWhatIsLive = (): void => {
    const { layout, live } = this.destination;
    const paused = whyPaused(layout);
    const hasFailed = this.#view?.phase === "FallingBack" && !this.#view.pending;
    const standing = hasFailed
      ? `your change to ${live.path} has failed (${this.#view?.reason}), and its fallback has not answered yet`
      : `${this.begun}${paused ? "" : ", and on trial"}`;
    const consequence = hasFailed
      ? "nothing will see the fallback through"
      : `nothing will undo this change if it ${this.#view?.awaits ? "is not approved" : "fails"}`;
    showProgress("");
    if (paused) warn(`${standing}; guard is ${paused}, so ${consequence}`);
    else if (hasStartedGuard) warn(`${standing}; no guard is running, so ${consequence}`);
    else warn(`${standing}; guard goes on, and \`startup-monitor wait ${layout.name}\` gives the verdict`);
  };

  #target(): ReturnType<typeof guardedTargets>[number] | undefined {
    const { layout, live } = this.destination;
    return guardedTargets(layout.folders).find(({ record }) => record.file === basename(live.path));
  }

  #start(): void {
    const { layout, live } = this.destination;
    const known = this.#target();
    const log = troubleLog(() => this.#hasAdopted);
    this.isRunning = true;
    hasStartedGuard = true;
    void supervisorOf(this.args, {
      only: [basename(live.path)],
      settings: { annotate: known?.record.annotate ?? true, files: known?.record.files },
      log,
      // Not guard's own lock, which would keep a real guard from starting meanwhile.
      presence: new Presence(layout.own),
      reports: new Reports([], log),
    }).run();
  }
}

function isAdopted(layout: Layout): boolean {
  // Until guard has taken this mark off, it would not undo a change.
  if (readGuardRecord(layout)?.stoodAside) return false;
  const trial = liveTrial(openTarget(layout.folders, layout.name, WARN_ONCE).read());
  if (trial?.state.phase !== "Trial") return trial !== undefined;
  return (
    (trial.arrival === "found" && trial.wasReady === true) ||
    trial.state.finding?.reason !== undefined ||
    awaitedApproval(trial) !== undefined
  );
}

/** Phases are shown as progress. Of the rest, a person needs to hear only of errors, and of trouble with this change. */
function troubleLog(hasAdopted: () => boolean): Logger {
  const write = (line: string): void => {
    const { msg, level, target, phase } = JSON.parse(line);
    if (phase || (level === WARN_LEVEL && !(target && hasAdopted()))) return;
    showProgress("");
    warn(msg);
  };
  return pino({ level: "warn" }, { write });
}
