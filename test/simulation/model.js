import fc from "fast-check";
import { GuardedWorld } from "./guarded-world.js";
import { InstalledWorld } from "./installed-world.js";
import { OPERANDS } from "./kubelet.js";

const operand = fc.constantFrom(...Object.keys(OPERANDS), "unparsable");
const turns = fc.integer({ min: 1, max: 20 });
const eventOf = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const happening = (weight, kind, fields) => ({ weight, arbitrary: eventOf(kind, fields) });

const ON_ANY_NODE = [
  happening(12, "wait", { turns }),
  happening(2, "edit", { operand }),
  happening(2, "undo-edit"),
  happening(1, "touch"),
  happening(2, "kill"),
  happening(2, "stay-down", { turns }),
  happening(2, "kill-at-write", { writes: fc.nat(4) }),
  happening(2, "fail-writes", { turns }),
  happening(1, "restart-kubelet"),
  happening(1, "reboot"),
];
const timeline = (...more) => fc.array(fc.oneof(...ON_ANY_NODE, ...more), { maxLength: 14, size: "max" });
const SETTINGS = { lingerMs: fc.constantFrom(0, 4000, 20_000), earlyFallback: fc.boolean() };

async function play(world, events) {
  for (const event of events) await world.play(event);
  await world.settle();
}

/** Every promise holds after each step of a random timeline, and the timeline ends in a verdict. */
export function monitorKeepsItsPromises(product) {
  const events = timeline(
    happening(1, "install", { operand }),
    happening(1, "during-probe", { event: eventOf("install", { operand }) }),
    happening(2, "reinstall"),
    happening(2, "step-clock", { ms: fc.constantFrom(-86_400_000, 86_400_000) }),
  );
  return fc.asyncProperty(fc.record(SETTINGS), operand, events, (settings, first, rest) =>
    play(new InstalledWorld(product, settings), [{ kind: "install", operand: first }, ...rest]),
  );
}

export function guardKeepsItsPromises(product) {
  const events = timeline(
    happening(2, "edit", { operand }),
    happening(1, "during-probe", { event: eventOf("edit", { operand }) }),
    happening(2, "fail-writes", { turns, file: fc.constantFrom("state.json", "seen.yaml") }),
  );
  const settings = fc.record({ ...SETTINGS, annotate: fc.boolean() });
  return fc.asyncProperty(settings, operand, events, async (given, first, rest) => {
    const world = new GuardedWorld(product, given);
    try {
      await world.adopt();
      await play(world, [{ kind: "edit", operand: first }, ...rest]);
    } finally {
      world.close();
    }
  });
}
