import { describe, expect, test } from "vitest";
import { decide } from "../../src/monitor/decide.ts";
import { examine } from "../../src/monitor/examine.ts";
import { follow } from "../../src/monitor/follow.ts";
import { withCurrent } from "../../src/monitor/journal.ts";
import { statusOf } from "../../src/monitor/status.ts";

const POD = {
  metadata: { name: "web" },
  spec: { initContainers: [{ name: "init" }], containers: [{ name: "web", image: "web:8" }, { name: "sidecar" }] },
};
const POLICY = {
  name: "web",
  timeoutMs: 60_000,
  minReadyMs: 10_000,
  earlyFallback: true,
  onFailure: "fallback",
  nudge: "pinned",
};
const READY = { kind: "healthy", identified: false };
const REFUSED = { kind: "unhealthy", contact: "refused", cause: { reason: "NetworkError", message: "refused" } };
const UNREADY = { kind: "unhealthy", contact: "answered", cause: { reason: "NotReady", message: "500" } };
const [USAGE, FATAL, PASSING] = ["usage", "fatal", "passing"].map((kind) => ({ kind, line: `a ${kind} line` }));

/** Logs in which each container has had a run for each ending. */
function runs(containers, uid = "new", startedAt = 1) {
  const entries = Object.entries(containers).map(([name, endings]) => [
    name,
    endings.map((lastError, restart) => ({ restart, startedAt, lastError })),
  ]);
  return [{ uid, createdAt: startedAt, containers: Object.fromEntries(entries) }];
}
const SOUND = { kind: "trial", revision: 8, changedAt: 0, pod: POD, digest: "8" };
const RUNNING = runs({ web: [undefined] });

/** Plays one turn each second, changing the facts at the given seconds. Gives each change of phase. */
function timeline(changes, policy) {
  const given = { ...POLICY, ...policy };
  let facts = {
    journal: { past: [], fallbacks: {} },
    live: SOUND,
    wayBack: { number: 7, pod: POD, digest: "7" },
    lastKnownGood: 7,
    logs: [],
    answer: REFUSED,
    boot: "first",
  };
  let memory = {};
  let since;
  const story = [];
  for (let second = 0, last = "Trial"; second <= 400; second++) {
    facts = { ...facts, ...changes[second] };
    facts.now = { boot: facts.boot, ms: second * 1000, wall: second * 1000 };
    const examined = examine(follow(facts, facts.live, given, facts.now), facts, given);
    if (examined.trial.origin.since !== since) memory = {};
    since = examined.trial.origin.since;
    const decision = decide({ ...examined, memory, facts, policy: given });
    facts.journal = withCurrent(facts.journal, decision.trial);
    memory = decision.memory;
    const { phase, reason = "" } = statusOf(decision.trial, {});
    if (phase !== last) story.push(`${second} s ${phase} ${reason}`.trim());
    last = phase;
  }
  return story.join(", ");
}

const writtenAt = (second) => ({ ...SOUND, changedAt: second * 1000 });
const invalid = (missing) => ({ kind: "invalid", revision: 8, changedAt: 0, problem: "", missing });

describe("a revision is accepted", () => {
  test.for([
    ["once it has stayed healthy", { 5: { logs: RUNNING, answer: READY } }, "15 s Healthy"],
    [
      "only after a whole streak",
      { 5: { logs: RUNNING, answer: READY }, 14: { answer: UNREADY }, 15: { answer: READY } },
      "25 s Healthy",
    ],
    [
      "not across a restart",
      { 5: { logs: RUNNING, answer: READY }, 9: { logs: runs({ web: [undefined, undefined] }) } },
      "19 s Healthy",
    ],
    ["by a streak that began before the timeout", { 59: { logs: RUNNING, answer: READY } }, "69 s Healthy"],
    ["on the mirror pod's word", { 0: { logs: undefined, answer: { ...READY, identified: true } } }, "10 s Healthy"],
    [
      "without logs, once the old pod's port has closed",
      { 0: { logs: undefined, answer: READY }, 20: { answer: REFUSED }, 22: { answer: READY } },
      "32 s Healthy",
    ],
    ["without logs, once the old pod's grace has passed", { 0: { logs: undefined, answer: READY } }, "45 s Healthy"],
    [
      "with a sidecar that has complained of passing trouble",
      { 2: { logs: runs({ web: [undefined], sidecar: [PASSING, PASSING] }), answer: READY } },
      "12 s Healthy",
    ],
    [
      "with its full time once its manifest is back",
      { 1: { live: invalid(true) }, 50: { live: SOUND }, 100: { logs: RUNNING, answer: READY } },
      "110 s Healthy",
    ],
    [
      "when a pod comes back and counts its restarts anew",
      {
        0: { logs: runs({ web: [undefined] }, "same", -5), answer: READY },
        20: { logs: runs({ web: [undefined] }, "same", 20_000) },
      },
      "30 s Healthy",
    ],
    ["when it is the pod that was running", { 0: { lastKnownGood: 8, answer: READY } }, "10 s Healthy"],
    [
      "after an init container has got over its trouble",
      { 1: { logs: runs({ init: [FATAL, FATAL, undefined], web: [undefined] }) }, 9: { answer: READY } },
      "19 s Healthy",
    ],
  ])("%s", ([, changes, story]) => expect(timeline(changes)).toBe(story));
});

describe("a revision fails", () => {
  test.for([
    [
      "at the second start after a usage error",
      { 1: { logs: runs({ web: [USAGE] }) }, 3: { logs: runs({ web: [USAGE, undefined] }) } },
      "3 s FallingBack CrashLooping",
    ],
    ["so too in an init container", { 3: { logs: runs({ init: [USAGE, USAGE] }) } }, "3 s FallingBack CrashLooping"],
    [
      "at the third start after one fatal line",
      { 2: { logs: runs({ web: [FATAL, FATAL] }) }, 15: { logs: runs({ web: [FATAL, FATAL, undefined] }) } },
      "15 s FallingBack CrashLooping",
    ],
    [
      "late, after differing fatal lines",
      { 2: { logs: runs({ web: [FATAL, { ...FATAL, line: "other" }, undefined] }) } },
      "60 s FallingBack CrashLooping",
    ],
    [
      "late, after trouble that can pass",
      { 2: { logs: runs({ web: [PASSING, PASSING, PASSING, PASSING] }) } },
      "60 s FallingBack CrashLooping",
    ],
    [
      "late, when only a sidecar keeps dying",
      { 2: { logs: runs({ web: [undefined], sidecar: [FATAL, FATAL] }), answer: READY } },
      "60 s FallingBack CrashLooping",
    ],
    [
      "late, when the crashes were an earlier pod's",
      { 0: { logs: runs({ web: [USAGE, USAGE] }, "old", -5) } },
      "60 s FallingBack NeverStartedUp",
    ],
    [
      "late, when only the old pod answers",
      { 0: { logs: runs({ web: [undefined] }, "old", -5), answer: READY } },
      "60 s FallingBack NeverStartedUp",
    ],
    [
      "late, when the old pod started before the clock was set back",
      { 0: { logs: runs({ web: [undefined] }, "old", 9e9), answer: READY } },
      "60 s FallingBack NeverStartedUp",
    ],
    [
      "at the third start, also when it had answered",
      { 1: { logs: RUNNING, answer: READY }, 5: { logs: runs({ web: [FATAL, FATAL, FATAL] }), answer: REFUSED } },
      "5 s FallingBack CrashLooping",
    ],
    ["late, with the probe's reason", { 2: { logs: RUNNING, answer: UNREADY } }, "60 s FallingBack NotReady"],
    [
      "when a streak ends after the timeout",
      { 58: { logs: RUNNING, answer: READY }, 63: { answer: UNREADY } },
      "63 s FallingBack NotReady",
    ],
    ["soon, when its manifest does not parse", { 0: { live: invalid(false) } }, "3 s FallingBack InvalidManifest"],
    [
      "not while an installer is writing it",
      { 0: { live: invalid(false), installerBusy: true }, 20: { installerBusy: false } },
      "23 s FallingBack InvalidManifest",
    ],
    ["late, when its manifest is missing", { 0: { live: invalid(true) } }, "60 s FallingBack InvalidManifest"],
    [
      "with a new deadline after a reboot, twice",
      { 50: { boot: "2" }, 100: { boot: "3" }, 150: { boot: "4" } },
      "150 s FallingBack NeverStartedUp",
    ],
    [
      "later by the time that its clock was held",
      { 10: { held: true }, 110: { held: false } },
      "160 s FallingBack NeverStartedUp",
    ],
  ])("%s", ([, changes, story]) => expect(timeline(changes)).toBe(story));

  test("only at the timeout with early verdicts off", () => {
    expect(timeline({ 1: { logs: runs({ web: [USAGE, USAGE] }) } }, { earlyFallback: false })).toBe(
      "60 s FallingBack CrashLooping",
    );
  });

  test("when a sidecar that is written as an init container has a usage error", () => {
    const pod = { ...POD, spec: { ...POD.spec, initContainers: [{ name: "init", restartPolicy: "Always" }] } };
    const logs = runs({ init: [USAGE, USAGE], web: [undefined] });
    expect(timeline({ 0: { live: { ...SOUND, pod }, logs, answer: READY } })).toBe("0 s FallingBack CrashLooping");
  });

  test("with no swap, when an upgrade of etcd had run before its manifest broke", () => {
    const judged = { ...POD, spec: { containers: [{ name: "web", image: "etcd:3.6.0" }] } };
    expect(timeline({ 1: { live: invalid(false), logs: undefined, judged } }, { name: "etcd" })).toBe(
      "4 s Failed FallbackUnsafe",
    );
  });

  test("not by guard, when the edit ran while guard was away and its file was touched since", () => {
    const past = [{ id: 1, revision: 7, changed: -100, state: { kind: "accepted" } }];
    const facts = { journal: { past, fallbacks: {} }, logs: runs({ web: [undefined] }, "unseen", -5), answer: READY };
    expect(timeline({ 0: facts }, { resident: true })).toBe("65 s Healthy");
  });

  test("not by guard while the kubelet leaves the old pod running", () => {
    expect(timeline({ 0: { logs: runs({ web: [undefined] }, "old", -5), answer: READY } }, { resident: true })).toBe(
      "",
    );
  });
});

describe("a manifest that is written again with the same pod", () => {
  const OTHER = runs({ web: [undefined] }, "other", 15_000);
  const OWN = runs({ web: [undefined] }, "own", 40_000);
  test.for([
    ["keeps its streak", { 5: { logs: RUNNING, answer: READY }, 9: { live: writtenAt(9) } }, "15 s Healthy"],
    [
      "gets a new deadline, twice",
      {
        5: { logs: RUNNING, answer: UNREADY },
        50: { live: writtenAt(50) },
        100: { live: writtenAt(100) },
        150: { live: writtenAt(150) },
      },
      "160 s FallingBack NotReady",
    ],
    [
      "is not accepted on the answer of a pod that came in between",
      { 20: { live: writtenAt(20), logs: OTHER, answer: READY }, 40: { logs: [...OTHER, ...OWN], answer: UNREADY } },
      "80 s FallingBack NotReady",
    ],
    [
      "is not blamed for that pod's crashes",
      {
        20: { live: writtenAt(20), logs: runs({ web: [USAGE, USAGE] }, "other", 15_000) },
        40: { logs: OWN, answer: READY },
      },
      "50 s Healthy",
    ],
    [
      "is accepted late, when the pod in between was its own",
      { 20: { live: writtenAt(20), logs: OTHER, answer: READY } },
      "85 s Healthy",
    ],
    [
      "fails with the probe's reason, when that pod is not ready",
      { 20: { live: writtenAt(20), logs: OTHER, answer: UNREADY } },
      "80 s FallingBack NotReady",
    ],
    [
      "is accepted late, when it was touched before the monitor came",
      { 0: { installedAt: -30_000, logs: runs({ web: [undefined] }, "own", -5000), answer: READY } },
      "65 s Healthy",
    ],
    [
      "is not accepted on the answer of a pod from before its installation",
      { 0: { installedAt: -1, logs: runs({ web: [undefined] }, "old", -5000), answer: READY } },
      "60 s FallingBack NeverStartedUp",
    ],
    [
      "waits out the grace period again, where there are no logs",
      { 0: { logs: undefined }, 20: { live: writtenAt(20), answer: READY } },
      "65 s Healthy",
    ],
  ])("%s", ([, changes, story]) => expect(timeline(changes)).toBe(story));

  test.for([
    ["own", "10 s Healthy"],
    ["other", "65 s Healthy"],
  ])(
    "by a second installer takes the answers on trust only if the last pod to start is its own: %s",
    ([uid, story]) => {
      const origin = { pod: "own" };
      const current = { id: 1, revision: 8, digest: "8", wasReady: true, origin, state: { kind: "accepted" } };
      const facts = { journal: { current, past: [], fallbacks: {} }, installation: "again", answer: READY };
      expect(timeline({ 0: { ...facts, logs: runs({ web: [undefined] }, uid, -5) } })).toBe(story);
    },
  );

  test("is not undone for etcd, when the pod in between may have migrated the data", () => {
    const live = { ...writtenAt(20), pod: { ...POD, spec: { containers: [{ name: "web", image: "etcd:3.6.0" }] } } };
    expect(timeline({ 20: { live, logs: OTHER } }, { name: "etcd" })).toBe("80 s Failed FallbackUnsafe");
  });
});

test("a fallback that is late is Failed, and is still seen through", () => {
  const pod = { ...POD, metadata: { name: "web", uid: "fallback" } };
  const live = {
    kind: "fallback",
    revision: 8,
    to: 7,
    changedAt: 2000,
    pod,
    cause: { reason: "Why", message: "" },
    nudges: 0,
  };
  const changes = { 2: { live }, 3: { answer: READY }, 90: { logs: runs({ web: [undefined] }, "fallback", 90_000) } };
  expect(timeline(changes)).toBe("2 s FallingBack Why, 62 s Failed NeverStartedUp, 90 s FellBack Why");
});
