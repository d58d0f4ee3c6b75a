import fc from "fast-check";
import { BEHAVIOURS } from "./manifests.js";
import { PROGRAMS } from "./node.js";

const seconds = (...values) => fc.constantFrom(...values.map((value) => value * 1000));
const sometimes = fc.constantFrom(false, false, false, true);
const edit = { behaviour: fc.constantFrom("good", "good", ...Object.keys(BEHAVIOURS)), isOtherData: sometimes };
const trouble = (name, forMs = seconds(3, 10, 30, 90)) => ({ trouble: fc.constant(name), forMs });

/** Each is followed by some time in which nothing else happens. */
function event(kind, fields) {
  return fc.record({ kind: fc.constant(kind), ...fields, thenMs: seconds(0, 1, 3, 8, 15, 25, 40, 70) });
}

const files = {
  contents: fc.array(fc.constantFrom("same", "good", "broken"), { minLength: 3, maxLength: 3 }),
  restarts: fc.boolean(),
  killAtWrite: fc.option(fc.nat(40), { nil: undefined, freq: 3 }),
};

const EVENTS = [
  [6, "save", edit],
  [1, "save-during-probe", edit],
  [3, "save-again", { back: fc.constantFrom(1, 1, 2) }],
  [1, "touch"],
  [1, "restart-container"],
  [2, "retry"],
  [2, "rollback"],
  [2, "file", { isThere: fc.constantFrom(true, true, false) }],
  [1, "kill"],
  [3, "kill-at-write", { writes: fc.nat(24) }],
  [1, "restart-kubelet"],
  [2, "power-cut"],
  [3, "trouble", trouble("watcher-off")],
  [1, "trouble", trouble("disk-full")],
  [2, "trouble", trouble("resources-full", seconds(30, 3600))],
  [1, "trouble", trouble("kubelet-down")],
  [1, "trouble", trouble("etcd-down")],
  [1, "trouble", trouble("paused")],
];

const setup = fc
  .record({
    program: fc.constantFrom(...Object.keys(PROGRAMS), "kube-apiserver"),
    /** Where the list of pods comes from. */
    source: fc.constantFrom("runtime", "logs", "runtime", "logs", "none"),
    earlyFallback: fc.constantFrom(true, true, true, false),
    /** For guard, `--annotate`. For the monitor, `install --copy`. */
    annotate: fc.constantFrom(true, true, false),
    /** How long a stopping pod goes on answering, and the least time that a turn takes. */
    lingerMs: seconds(0, 4, 10),
    turnMs: seconds(1, 2, 3, 4),
  })
  .filter(({ program, source }) => PROGRAMS[program].isProbed || source !== "none");

/** Every timeline has its main event, with a little before it and more after it. */
function timelineOf(fixed, main, events) {
  const any = fc.oneof(...events.map(([weight, kind, fields]) => ({ weight, arbitrary: event(kind, fields) })));
  return fc
    .tuple(setup, fc.array(any, { maxLength: 1 }), main, fc.array(any, { maxLength: 6 }))
    .map(([chosen, before, first, after]) => ({
      setup: { ...chosen, ...fixed },
      events: [...before, first, ...after],
    }));
}

export const TIMELINES = {
  monitor: timelineOf({ watcher: "monitor" }, event("save", edit), EVENTS),
  guard: timelineOf({ watcher: "guard" }, event("save", edit), EVENTS),
  files: timelineOf({ watcher: "guard", hasFiles: true }, event("save-files", files), [
    ...EVENTS,
    [5, "save-files", files],
  ]),
};

export const timeline = fc.oneof(
  { weight: 2, arbitrary: TIMELINES.monitor },
  { weight: 2, arbitrary: TIMELINES.guard },
  { weight: 1, arbitrary: TIMELINES.files },
);
