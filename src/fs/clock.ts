import { readFileSync } from "node:fs";
import type { Instant } from "../policy/deadline.ts";

let boot: string | undefined;

export function now(): Instant {
  boot ??= readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  // hrtime is CLOCK_MONOTONIC itself, so it means the same to the next process of this boot.
  return { boot, ms: Number(process.hrtime.bigint() / 1_000_000n), wall: Date.now() };
}
