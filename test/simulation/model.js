import fc from "fast-check";
import { OPERANDS } from "./kubelet.js";
import { World } from "./world.js";

const operand = fc.constantFrom(...Object.keys(OPERANDS), "unparsable");
const happening = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});
const turns = fc.integer({ min: 1, max: 20 });

const event = fc.oneof(
  happening(12, "wait", { turns }),
  happening(1, "install", { operand }),
  happening(1, "install-during-probe", { operand }),
  happening(2, "reinstall"),
  happening(1, "edit", { operand }),
  happening(2, "kill"),
  happening(2, "kill-at-write", { writes: fc.nat(4) }),
  happening(2, "fail-writes", { turns }),
  happening(1, "restart-kubelet"),
  happening(1, "reboot"),
  happening(2, "step-clock", { ms: fc.constantFrom(-86_400_000, 86_400_000) }),
);
const settings = fc.record({ lingerMs: fc.constantFrom(0, 4000, 20_000), earlyFallback: fc.boolean() });

/** Every promise holds after each step of a random timeline, and the timeline ends in a verdict. */
export function keepsItsPromises(core) {
  return fc.asyncProperty(
    settings,
    operand,
    fc.array(event, { maxLength: 14, size: "max" }),
    async (given, first, events) => {
      const world = new World(core, given);
      world.install(first);
      for (const each of events) await world.play(each);
      await world.settle();
    },
  );
}
