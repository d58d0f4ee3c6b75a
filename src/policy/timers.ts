/** The conditions that are timed from turn to turn. */
type TimerName =
  | "watching"
  | "passing"
  | "answering"
  | "hasListened"
  | "portWasClosed"
  | "inDoubt"
  | "settling"
  | "lastingFault"
  | "cannotReadData"
  | "sameErrorAgain"
  | "awaitingProof"
  | "proofOverdue"
  | "failing"
  | "dependencyDown"
  | "dependencyBack"
  | "image"
  | "volume"
  | "address"
  | "noData"
  | "etcd"
  | "sinceNudge"
  | "previousStopped"
  | "stuck"
  | "stuckAndIdle"
  | "rescueStage";

/** When each began to hold, on the monotonic clock. It starts again when what it is `about` changes. */
export type Since = Partial<Record<TimerName, { since: number; about?: string | number }>>;

/** A timer that is not asked about in a turn starts again too. */
export class Timers {
  readonly since: Since = {};

  constructor(
    private readonly earlier: Since,
    private readonly now: number,
  ) {}

  /** In milliseconds: 0 in the turn in which it begins, and nothing while it does not hold. */
  elapsed(name: TimerName, holds = true, about?: string | number): number | undefined {
    if (!holds) return undefined;
    const earlier = this.earlier[name];
    const timer = earlier && earlier.about === about ? earlier : { since: this.now, about };
    this.since[name] = timer;
    return this.now - timer.since;
  }

  hasLasted(name: TimerName, ms: number, holds = true, about?: string | number): boolean {
    const elapsed = this.elapsed(name, holds, about);
    return elapsed !== undefined && elapsed >= ms;
  }

  /** Whether it holds now, or did in an earlier turn. */
  hasEverHeld(name: TimerName, holds: boolean, about?: string | number): boolean {
    return this.hasLasted(name, 0, holds || this.heldLastTurn(name, about), about);
  }

  heldLastTurn(name: TimerName, about?: string | number): boolean {
    return name in this.earlier && this.earlier[name]?.about === about;
  }
}
