/** The state file as this release writes it: the record's fields, and the history's. */
import * as z from "zod/mini";
import type { Trial } from "../policy/states.ts";
import type { Stored } from "./history.ts";

export const STATE_FORMAT = 3;

const [number, text, flag] = [z.number(), z.string(), z.boolean()];
export const wallTime = number.check(z.minimum(0), z.maximum(8e15));
export const cause = z.object({ reason: text, message: text });
export const deadline = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("running"), boot: text, at: number }),
  z.object({ kind: z.literal("paused"), boot: z.optional(text), left: number }),
]);
export const rescueStage = z.object({ stage: z.enum(["stop", "forget", "revive"]), round: text });

export const goal = z.object({
  to: number,
  digest: z.optional(text),
  cause,
  failure: z.optional(text),
  rejectedFiles: z.optional(z.record(text, text)),
  filesToKeep: z.optional(z.array(text)),
  failedPod: z.optional(text),
  force: z.optional(flag),
});

const state = z.union([
  z.object({ phase: z.literal("Trial"), deadline, finding: z.optional(z.partial(cause, { reason: true })) }),
  z.object({ phase: z.literal("Healthy") }),
  z.object({ phase: z.literal("FallingBack"), fallback: goal, deadline: z.optional(deadline) }),
  z.object({ phase: z.literal("FellBack"), fallback: goal }),
  z.object({ phase: z.literal("Failed"), kind: z.enum(["LeftInPlace", "Removed", "Relapsed"]), cause }),
  z.object({ phase: z.literal("Failed"), kind: z.literal("FallbackDown"), cause, fallback: goal }),
]);

const approval = z.partial(
  z.object({
    verify: z.partial(z.object({ deadline, failure: text })),
    confirm: z.object({
      withinMs: number,
      deadline: z.optional(deadline),
      until: z.optional(number),
      isDeclined: z.optional(flag),
    }),
  }),
);

const request = {
  approval: z.optional(approval),
  restart: z.optional(z.enum(["owed", "begun"])),
  writtenFiles: z.optional(z.record(text, text)),
  noSurge: z.optional(text),
};

export const trial = z.object({
  id: number,
  revision: number,
  replaced: z.optional(number),
  mayMeetSupersededPod: z.optional(flag),
  arrival: z.enum(["installed", "edited", "found"]),
  installation: z.optional(text),
  digest: z.optional(text),
  began: wallTime,
  changed: wallTime,
  reboots: z.optional(number),
  renewals: number,
  wasRescuedInVain: z.optional(flag),
  wasReady: z.optional(flag),
  ...request,
  keepsEmptyCluster: z.optional(flag),
  noFallback: z.optional(text),
  state,
}) satisfies z.ZodMiniType<Trial>;

const writer = z.object({
  revision: z.optional(number),
  settings: z.object({
    program: text,
    version: z.optional(text),
    values: z.record(text, text),
    encryption: z.optional(z.object({ writes: z.array(text), reads: z.array(text) })),
  }),
});

const dataMark = z.object({
  used: z.array(writer),
  unproven: z.optional(
    z.extend(writer, {
      revision: number,
      boot: text,
      harmlessStarts: number,
      lastStart: z.optional(z.object({ pod: text, restart: number })),
      borrowed: z.optional(z.object({ pod: text, restart: number })),
      cannotStart: z.optional(flag),
    }),
  ),
  gap: z.optional(z.object({ hasClue: flag })),
  upTo: z.optional(number),
  versions: z.record(text, text),
});

export const baseline = z.object({
  writtenAt: number,
  identity: z.optional(text),
  starts: z.optional(z.record(text, z.record(text, z.object({ restart: number, startedAt: number })))),
  pod: z.optional(text),
  madeFrom: z.optional(text),
  revision: z.optional(number),
  clock: z.optional(z.object({ boot: text, offset: number })),
});

export const probing = z.partial(z.object({ url: text, nodeIp: text, judgedBy: z.enum(["probes", "restarts"]) }));

export const format3Schema: z.ZodMiniType<Stored> = z.pipe(
  z.object({
    current: z.optional(trial),
    unusable: z.optional(trial),
    added: z.optional(text),
    requested: z.optional(z.object({ digest: text, ...request })),
    emptyDataMadeAt: z.optional(number),
    good: z.optional(number),
    previous: z.array(number),
    data: dataMark,
    failures: z.record(text, z.object({ undone: number, at: number, cause })),
    lastTrial: number,
    lastRevision: number,
    cluster: z.optional(z.record(text, z.enum(["passes", "stopped"]))),
    baseline: z.optional(baseline),
    rescue: z.optional(z.extend(rescueStage, { trial: number, pod: text, revision: number })),
    probing: z.optional(probing),
    past: z.array(trial),
    fallbacks: z.record(text, number),
  }),
  z.transform(({ past, fallbacks, ...record }) => ({ record, history: { past, fallbacks } })),
);
