export interface Instant {
  /** The kernel's boot id: `ms` means nothing in another boot. */
  boot: string;
  /** The monotonic clock, which times everything because edge nodes step their wall clock. */
  ms: number;
  /** The wall clock, for showing to people. */
  wall: number;
}

/** Places the wall-clock time of a file or a pod on the monotonic clock. */
export type Monotonic = (wall: number) => number;

/** Earlier formats did not store the boot of a paused one. */
export type Deadline = { kind: "running"; boot: string; at: number } | { kind: "paused"; boot?: string; left: number };

export function deadlineIn(ms: number, now: Instant): Deadline {
  return { kind: "running", boot: now.boot, at: now.ms + ms };
}

export function timeLeft(deadline: Deadline, now: Instant): number {
  return deadline.kind === "paused" ? deadline.left : deadline.at - now.ms;
}

export function isFromEarlierBoot(deadline: Deadline, now: Instant): boolean {
  return (deadline.boot ?? now.boot) !== now.boot;
}

export function pausedWhile(held: boolean, deadline: Deadline, now: Instant): Deadline {
  if (held === (deadline.kind === "paused")) return deadline;
  const left = timeLeft(deadline, now);
  return held ? { kind: "paused", boot: now.boot, left } : deadlineIn(left, now);
}
