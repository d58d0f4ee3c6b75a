/** The state file as this release writes it. */
import * as z from "zod/mini";
import type { Journal } from "../policy/journal.ts";
import type { Trial } from "../policy/states.ts";

export const STATE_FORMAT = 2;

const [number, text] = [z.number(), z.string()];
export const wallTime = number.check(z.minimum(0), z.maximum(8e15));
export const cause = z.object({ reason: text, message: text });
export const deadline = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("running"), boot: text, at: number }),
  z.object({ kind: z.literal("paused"), left: number }),
]);
export const rescue = z.object({ stage: z.enum(["stop", "forget", "revive"]), round: text });

const fallback = z.object({
  to: number,
  digest: z.optional(text),
  cause,
  exact: z.optional(z.boolean()),
  failedPod: z.optional(text),
  rescue: z.optional(rescue),
});

const trial: z.ZodMiniType<Trial> = z.object({
  id: number,
  revision: number,
  arrival: z.enum(["installed", "edited", "retried", "found"]),
  installation: z.optional(text),
  digest: z.optional(text),
  began: wallTime,
  changed: wallTime,
  renewals: number,
  progress: z.enum(["None", "Unknown", "Served", "Ready"]),
  harmlessStarts: z.optional(number),
  version: z.optional(text),
  replacedVersion: z.optional(text),
  noFallback: z.optional(text),
  state: z.union([
    z.object({ phase: z.literal("Trial"), deadline, finding: z.optional(z.partial(cause, { reason: true })) }),
    z.object({ phase: z.literal("Healthy") }),
    z.object({ phase: z.literal("FallingBack"), fallback, deadline: z.optional(deadline) }),
    z.object({ phase: z.literal("FellBack"), fallback }),
    z.object({ phase: z.literal("Failed"), kind: z.literal("LeftInPlace"), cause }),
    z.object({ phase: z.literal("Failed"), kind: z.literal("Relapsed"), cause }),
    z.object({ phase: z.literal("Failed"), kind: z.literal("FallbackDown"), cause, fallback }),
  ]),
});

const baseline = z.object({
  writtenAt: number,
  starts: z.optional(z.record(text, z.record(text, z.object({ restart: number, startedAt: number })))),
  pod: z.optional(text),
  madeFrom: z.optional(text),
});

export const journalSchema: z.ZodMiniType<Journal> = z.object({
  current: z.optional(trial),
  past: z.array(trial),
  fallbacks: z.record(text, number),
  baseline: z.optional(baseline),
  probing: z.optional(z.partial(z.object({ url: text, nodeIp: text, judgedBy: z.enum(["probes", "restarts"]) }))),
});
