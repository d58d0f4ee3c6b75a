/** Reads the state file of format 1, by way of format 2. */
import * as z from "zod/mini";
import type { Stored } from "./history.ts";
import { format2Schema } from "./state-format-2.ts";
import { cause, deadline, rescueStage, wallTime } from "./state-format-3.ts";

const [number, text, flag] = [z.number(), z.string(), z.boolean()];
const fallback = { to: number, cause, verbatim: z.optional(flag), failedPod: z.optional(text) };

const oldTrial = z.object({
  id: number,
  revision: number,
  installation: z.optional(text),
  digest: z.optional(text),
  began: wallTime,
  changed: wallTime,
  reboots: number,
  rewrites: z.optional(number),
  wasReady: flag,
  adopted: z.optional(flag),
  noWayBack: z.optional(text),
  state: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("trying"), deadline, finding: z.optional(cause) }),
    z.object({ kind: z.literal("accepted") }),
    z.object({ kind: z.literal("stranded"), cause }),
    z.object({ kind: z.literal("swapping"), ...fallback }),
    z.object({
      kind: z.literal("returning"),
      ...fallback,
      deadline,
      overdue: z.optional(cause),
      rescue: z.optional(rescueStage),
    }),
    z.object({ kind: z.literal("returned"), ...fallback }),
  ]),
});

type OldTrial = z.infer<typeof oldTrial>;

/** Its note of which pod was running is left out. The pods' own times give that again. */
export const format1Schema: z.ZodMiniType<Stored> = z.pipe(
  z.object({ current: z.optional(oldTrial), past: z.array(oldTrial), fallbacks: z.record(text, number) }),
  z.transform(({ current, past, fallbacks }) =>
    format2Schema.parse({ current: current && migrated(current), past: past.map(migrated), fallbacks }),
  ),
);

function migrated(old: OldTrial): object {
  const { id, revision, installation, digest, began, changed } = old;
  return {
    ...{ id, revision, installation, digest, began, changed },
    arrival: old.adopted ? "found" : installation ? "installed" : "edited",
    renewals: Math.max(old.reboots, old.rewrites ?? 0),
    progress: old.wasReady ? "Ready" : digest ? "Unknown" : "None",
    noFallback: old.noWayBack,
    state: stateOf(old),
  };
}

function stateOf({ state, noWayBack }: OldTrial): object {
  if (state.kind === "trying") return { phase: "Trial", deadline: state.deadline, finding: state.finding };
  if (state.kind === "accepted") return { phase: "Healthy" };
  if (state.kind === "stranded") {
    return {
      phase: "Failed",
      kind: noWayBack === "no edit caused this" ? "Relapsed" : "LeftInPlace",
      cause: state.cause,
    };
  }
  const fallback = { to: state.to, cause: state.cause, exact: state.verbatim, failedPod: state.failedPod };
  if (state.kind !== "returning") return { phase: state.kind === "swapping" ? "FallingBack" : "FellBack", fallback };
  const underWay = { ...fallback, rescue: state.rescue };
  return state.overdue
    ? { phase: "Failed", kind: "FallbackDown", cause: state.overdue, fallback: underWay }
    : { phase: "FallingBack", fallback: underWay, deadline: state.deadline };
}
