/** Timelines that are too rare for a short run to meet. */
const SETUP = { program: "web", source: "runtime", earlyFallback: true, annotate: true, lingerMs: 0, turnMs: 1000 };

const on = (watcher, setup, ...events) => ({ setup: { ...SETUP, watcher, ...setup }, events });
const then = (seconds, kind, fields) => ({ kind, ...fields, thenMs: seconds * 1000 });
const save = (behaviour, seconds) => then(seconds, "save", { behaviour });
const trouble = (name, forSeconds, seconds) => then(seconds, "trouble", { trouble: name, forMs: forSeconds * 1000 });

const API_SERVER = { program: "kube-apiserver" };
const change = (what, behaviour, seconds) => then(seconds, "save", { behaviour, change: what });
const stuckBehind = (behaviour) => [save(behaviour, 25), then(8, "restart-kubelet")];

export const RARE = {
  "a typo is not undone past encryption that came while guard was off": on(
    "guard",
    API_SERVER,
    trouble("watcher-off", 120, 0),
    change("add-key", "good", 30),
    save("mistyped", 95),
  ),
  "nor past encryption that only a corrupt record knew of": on(
    "guard",
    API_SERVER,
    change("add-key", "unready", 30),
    save("mistyped", 30),
    then(0, "corrupt-record", { restarts: true }),
  ),
  "retry does not take encryption off": on(
    "guard",
    API_SERVER,
    save("mistyped", 40),
    change("add-key", "good", 40),
    then(0, "retry"),
  ),
  "an edit that drops the key is undone": on(
    "guard",
    { ...API_SERVER, isEncrypted: true },
    change("drop-keys", "unready", 0),
  ),
  "a write that fails in a restore stays owed": on(
    "guard",
    { hasFiles: true },
    then(0, "save-files", { contents: ["broken", "broken", "broken"], restarts: true, failAtWrite: 2 }),
  ),
  "a fix that is saved while the kubelet is stuck comes to run": on(
    "guard",
    API_SERVER,
    ...stuckBehind("unready"),
    save("good", 0),
  ),
  "the failed manifest can be saved again late in a rescue": on(
    "guard",
    API_SERVER,
    ...stuckBehind("unready"),
    then(0, "save-during-rescue", { isFailedOne: true, turns: 10 }),
  ),
  "a good revision that is killed twice is accepted": on(
    "guard",
    {},
    save("good", 18),
    then(0, "restart-container", { times: 2 }),
  ),
  "a pod that was in doubt when it failed is rescued": on(
    "monitor",
    { program: "kube-apiserver" },
    save("unready", 3),
    trouble("watcher-off", 30, 20),
    then(20, "touch"),
    then(0, "power-cut"),
  ),
  "a pod with no probe that was made while nothing watched is accepted": on(
    "monitor",
    { program: "kube-vip" },
    save("good", 3),
    trouble("watcher-off", 30, 20),
    then(0, "touch"),
  ),
  "a refused edit of a pod with no probe is undone at the timeout": on(
    "guard",
    { program: "kube-vip", earlyFallback: false },
    save("refused", 0),
  ),
  "a revision that only memory held is a fallback target after a restart": on(
    "guard",
    {},
    trouble("resources-full", 3600, 0),
    save("good", 40),
    then(15, "kill"),
    save("mistyped", 0),
  ),
  "a trial that a refused edit interrupted has time to start again": on(
    "guard",
    { earlyFallback: false },
    save("good", 8),
    save("refused", 0),
  ),
  "a refused edit that was touched is no late write": on(
    "guard",
    { earlyFallback: false },
    save("refused", 15),
    then(0, "touch"),
  ),
  "an edit that is saved again after a rollback, with guard off, has its trial": on(
    "guard",
    {},
    save("good", 3),
    trouble("watcher-off", 90, 0),
    then(25, "rollback"),
    then(0, "save-again", { back: 1 }),
  ),
  "files are restored while the resource folder is full": on(
    "guard",
    { hasFiles: true },
    trouble("resources-full", 3600, 0),
    then(0, "save-files", { contents: ["broken", "same", "broken"], restarts: true }),
  ),
  "a broken file is restored when a refused edit has restarted the pod": on(
    "guard",
    { hasFiles: true, earlyFallback: false },
    then(0, "save-files", { contents: ["broken", "same", "same"] }),
    save("refused", 0),
  ),
  "an edit answers for the data of one before it that guard never saw": on(
    "guard",
    { program: "kube-apiserver" },
    trouble("watcher-off", 40, 0),
    then(25, "save", { behaviour: "unready", change: "place" }),
    save("mistyped", 0),
  ),
  "a revision that was accepted is the fallback target before last-known-good says so": on(
    "monitor",
    { program: "kube-apiserver" },
    trouble("resources-full", 3600, 0),
    then(40, "save", { behaviour: "good", change: "place" }),
    save("fatal", 0),
  ),
  "a refused edit that an unparsable one interrupted is undone once": on(
    "guard",
    { earlyFallback: false },
    save("refused", 15),
    save("unparsable", 40),
  ),
  "a rollback does not go to the trial that a refused edit interrupted": on(
    "guard",
    { program: "kube-apiserver", source: "logs", lingerMs: 4000, turnMs: 2000 },
    then(15, "save-during-probe", { behaviour: "refused" }),
    save("needs-file", 15),
    then(3, "retry"),
    then(1, "rollback"),
  ),
  "a pod with no probe is not called good while the kubelet cannot restart it": on(
    "guard",
    { program: "kube-vip", source: "logs", lingerMs: 4000, turnMs: 3000 },
    save("port-in-use", 25),
    trouble("kubelet-down", 30, 15),
  ),
  "a pod with no probe that crashes is undone, though it was touched as it was made": on(
    "guard",
    { program: "kube-vip", turnMs: 3000 },
    save("mistyped", 15),
    then(8, "touch"),
  ),
  "a file that does not parse is not undone past an edit that came during a pause": on(
    "guard",
    { program: "kube-apiserver", lingerMs: 4000 },
    then(1, "save", { behaviour: "good", change: "place" }),
    trouble("paused", 90, 70),
    then(25, "save-during-probe", { behaviour: "unparsable" }),
  ),
  "nor past one that ran while guard was off": on(
    "guard",
    { program: "kube-apiserver" },
    trouble("watcher-off", 30, 0),
    then(25, "save", { behaviour: "good", change: "place" }),
    save("unparsable", 25),
  ),
  "an edit answers for the data of one that only memory held": on(
    "guard",
    { program: "kube-apiserver", earlyFallback: false, lingerMs: 4000, turnMs: 2000 },
    save("good", 3),
    then(1, "save", { behaviour: "unauthorized", change: "place" }),
    trouble("resources-full", 3600, 40),
    save("port-in-use", 25),
    then(1, "power-cut"),
    save("silent", 3),
  ),
  "a rollback does not go past an accepted revision that only memory holds": on(
    "guard",
    { program: "kube-apiserver", source: "logs", annotate: false, lingerMs: 4000, turnMs: 2000 },
    trouble("resources-full", 3600, 0),
    save("mistyped", 25),
    then(40, "save-during-probe", { behaviour: "good", change: "place" }),
    save("unauthorized", 40),
    then(1, "save-again", { back: 1 }),
    then(0, "rollback"),
  ),
  "nor past an edit that a file which does not parse may hide": on(
    "guard",
    { program: "kube-apiserver", source: "logs", annotate: false, turnMs: 3000 },
    save("good", 15),
    then(0, "save-during-probe", { behaviour: "needs-file" }),
    then(25, "file", { isThere: true }),
    trouble("paused", 90, 1),
    then(25, "save", { behaviour: "good", change: "place" }),
    then(70, "save-during-probe", { behaviour: "unparsable", change: "place" }),
    then(70, "rollback"),
  ),
  "a good revision that is installed again does not answer for earlier restarts": on(
    "monitor",
    {},
    save("good", 25),
    then(70, "power-cut"),
    then(0, "restart-container"),
    then(8, "save-again", { back: 1 }),
  ),
  "a rescue waits for a kubelet that goes down": on(
    "monitor",
    { program: "kube-apiserver", turnMs: 2000 },
    save("needs-file", 1),
    then(25, "power-cut"),
    trouble("kubelet-down", 30, 40),
  ),
};
