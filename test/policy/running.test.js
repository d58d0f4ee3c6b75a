import { expect, test } from "vitest";
import { WallClock } from "../../src/monitor/wall-clock.ts";
import { updatedBaseline } from "../../src/policy/baseline.ts";
import { whichPodRuns } from "../../src/policy/running.ts";
import { startsSince } from "../../src/policy/starts.ts";

const DAY = 86_400;

/** Times are in seconds. */
function manifest(identity, changedAt, { uid, arrival = "edited", initContainers } = {}) {
  const pod = { metadata: { name: "web", uid }, spec: { containers: [{ name: "web" }], initContainers } };
  return { kind: "revision", revision: 2, arrival, pod, digest: identity, identity, changedAt: changedAt * 1000 };
}

/** A pod that was made at the first time, and started at each of the others. */
function pod(uid, createdAt, ...starts) {
  const runs = starts.map((at, restart) => ({ restart, startedAt: at * 1000 }));
  return { uid, createdAt: createdAt * 1000, containers: { web: runs } };
}

/** Gives a function that takes one look at the node, and remembers the baseline for the next. */
function watcher(disk = {}) {
  let baseline;
  return ({ shadow, ...live }, pods, now = 1000) => {
    const clock = new WallClock();
    const instant = { boot: "1", ms: now * 1000, wall: now * 1000 };
    clock.note(instant);
    const record = { baseline, good: disk.lastKnownGood, data: {} };
    baseline = updatedBaseline({ revisions: [], ...disk, shadow, record }, live, pods, {
      now: instant,
      monotonic: clock.monotonic,
    });
    const { kind, uid, containers = [] } = whichPodRuns(baseline, live, pods);
    const starts = containers.map(({ name, starts, completed }) => `${name}:${completed ? "done" : starts}`);
    return [kind, uid, ...starts].filter(Boolean).join(" ");
  };
}

const FOUND = manifest("a", 10, { arrival: "found" });
const EDIT = manifest("b", 100);
const OLD = pod("old", 11, 12);

function watcherOfOldPod(disk) {
  const look = watcher(disk);
  expect(look(FOUND, [OLD])).toBe("new old web:1");
  return look;
}

test("the pod that ran at the write is the previous one, until there is another", () => {
  const look = watcherOfOldPod();
  expect(look(EDIT, [OLD])).toBe("previous old");
  expect(look(EDIT, [])).toBe("previous old");
  expect(look(EDIT, [OLD, pod("next", 115)])).toBe("new next");
  expect(look(EDIT, [pod("next", 115, 116, 117)])).toBe("new next web:2");
});

test("a write of the same pod keeps it, and counts its starts anew", () => {
  expect(watcherOfOldPod()({ ...FOUND, changedAt: 100_000 }, [OLD])).toBe("new old web:0");
});

test("a previous pod that restarts may be the same pod to the kubelet", () => {
  const look = watcherOfOldPod();
  expect(look(EDIT, [OLD])).toBe("previous old");
  expect(look(EDIT, [pod("old", 11, 12, 130)])).toBe("unknown old");
});

test("a pod that comes back under its old UID is new once it starts, also with its restarts counted from zero", () => {
  const look = watcherOfOldPod();
  const failed = pod("next", 115, 116);
  const restored = manifest("a", 200);
  expect(look(EDIT, [OLD, failed])).toBe("new next web:1");
  expect(look(restored, [OLD, failed])).toBe("previous next");
  expect(look(restored, [pod("old", 11, 215), failed])).toBe("new old web:1");
});

test("under a pinned UID only a start shows that the kubelet has acted", () => {
  const look = watcherOfOldPod();
  const pinned = manifest("b", 100, { uid: "old" });
  expect(look(pinned, [OLD])).toBe("previous old");
  expect(look(pinned, [pod("old", 11, 12, 130)])).toBe("new old web:1");
});

test("a watcher that starts late goes by the times", () => {
  expect(watcher()(EDIT, [OLD, pod("next", 115, 116)])).toBe("new next web:1");
  expect(watcher()(EDIT, [OLD])).toBe("unknown old");
  expect(watcher({ installation: { writtenAt: 99_000 } })(EDIT, [OLD])).toBe("previous old");
  expect(watcher({ lastKnownGood: 2 })(EDIT, [OLD])).toBe("new old web:0");
});

test("a pod that was made between two writes that nobody saw may be either's", () => {
  expect(watcherOfOldPod()(manifest("c", 200), [OLD, pod("next", 115, 116)])).toBe("unknown next");
});

test("a step of the clock after the first look changes nothing", () => {
  const look = watcherOfOldPod();
  expect(look(EDIT, [OLD])).toBe("previous old");
  expect(look(EDIT, [OLD, pod("next", 115 - DAY, 116 - DAY)], 120 - DAY)).toBe("new next web:1");
});

test("a pod from before the clock was set back may be older than the manifest or newer, until there is another", () => {
  const look = watcher({ installation: { writtenAt: 99_000 } });
  const old = pod("old", DAY, DAY + 1);
  expect(look(EDIT, [old], 101)).toBe("unknown old");
  expect(look(EDIT, [old, pod("next", 115, 116)], 120)).toBe("new next web:1");
});

test("a pod that is made under a copy of the manifest is not the manifest's", () => {
  expect(watcher()({ ...EDIT, shadow: "web.yaml.bak" }, [pod("next", 115, 116)])).toBe("unknown next");
});

test.for([
  { file: "the copy", live: EDIT, runs: "new next web:1" },
  { file: "the untouched original", live: FOUND, runs: "unknown next" },
  { file: "a later save", live: manifest("c", 200), runs: "unknown next" },
])("with $file left as the manifest, a pod that was made under a copy is $runs", ({ live, runs }) => {
  const look = watcherOfOldPod();
  const next = pod("next", 115, 116);
  expect(look({ ...FOUND, shadow: "web2.yaml" }, [next])).toBe("unknown next");
  expect(look(live, [next])).toBe(runs);
});

test("with no list, only a manifest that has run all along is known to run", () => {
  const look = watcher();
  expect(look(FOUND, undefined)).toBe("new");
  expect(look(EDIT, undefined)).toBe("unknown");
});

test("an init container is complete once the pod has moved on, and a sidecar never is", () => {
  const initContainers = [{ name: "setup" }, { name: "proxy", restartPolicy: "Always" }];
  const { containers, ...made } = pod("next", 115, 116);
  const inInit = { setup: containers.web, proxy: containers.web };
  const look = watcher();
  const live = manifest("b", 100, { initContainers });
  expect(look(live, [{ ...made, containers: inInit }])).toBe("new next setup:1 proxy:1");
  expect(look(live, [{ ...made, containers: { ...inInit, ...containers } }])).toBe("new next setup:done proxy:1 web:1");
});

test.for([
  ["no log", [200], 1],
  ["no log, and has crashed since", [200, 210], 2],
  ["the logs of earlier restarts", [10, 20, 30, 200], 1],
  ["those logs, and has crashed since", [10, 20, 30, 200, 210], 2],
])("a pod that comes back to %s has only its own starts", ([, times, starts]) => {
  expect(startsSince({ restart: 3, startedAt: 40_000 }, pod("a", 0, ...times).containers.web)).toBe(starts);
});
