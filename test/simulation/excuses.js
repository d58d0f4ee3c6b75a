/**
 * All that the product may be forgiven. Each excuse is a fact about the node, and none is a rule of the product.
 * `save` is the last usable save, with what befell it, and `targets` are the settings of what there is to go back to.
 */
import { TIMEOUT_MS } from "./watchers.js";

/** A probe that failed this long ago may be the last that a slow turn has to go by. */
const JUST_NOW_MS = 10_000;

const inDoubt =
  (kind) =>
  ({ targets, doubts }) =>
    targets.some((target) => doubts.troubles(target, kind));

export const EXCUSES = {
  /** For `FallbackUnsafe`, and for the broken pod that it leaves. */
  refusing: {
    "the good revision cannot read what was stored": ({ targets, stored }) =>
      targets.some((target) => stored.unreadableBy(target).length > 0),
    "other data settings were live, with no list of pods": inDoubt("no list"),
    "other data settings were live, and a start logged nothing": inDoubt("silent"),
    "other data settings were live at another save, or while nothing watched": inDoubt("logs gone"),
    "an edit may have run unseen, and a later save is unusable or has other settings": inDoubt("unwatched"),
    "the record was lost, after other data settings or under an unusable file": inDoubt("record lost"),
  },
  /** For ending with no pod that works. */
  ending: {
    "the kubelet is stuck, and nothing lists its pod": ({ node }) =>
      node.kubelet.isStuck && node.setup.source === "none",
    "a file that a good revision needs has gone": ({ node, worked }) =>
      node.live.pod?.behaviour === "needs-file" && !node.outside.hasFile && worked.has(node.live.pod.edit),
    "a file is broken, and there is no log to point at it": ({ node }) =>
      node.outside.brokenFile() !== undefined && node.setup.source === "none",
    "with the record lost, a person rolled back to a revision that never worked": ({ node, chosenBlindly }) =>
      chosenBlindly.has(node.live.pod?.edit),
    // The docs tell users that an attempt at a repair is not undone.
    "the pod was down already when the edit came": ({ node, latest }) =>
      node.isGuarded && latest.wasDown && !latest.isLeftBehind,
    "guard was paused before it could take the edit in": ({ save, latest }) =>
      !latest.isLeftBehind && (save.wasUnguarded || latest.wasUnguarded),
  },
  /** For undoing a manifest that has nothing wrong with it. */
  undoing: {
    "its pod died of a missing or broken file": ({ save }) => save.diedOfFile,
    "etcd was down, which only guard can see": ({ node, save }) => save.lackedEtcd && !node.isGuarded,
    "a stuck kubelet held it up, and nothing lists its pod": ({ node, save }) =>
      save.wasHeldUp && node.setup.source === "none",
    "it was killed, and was still down at the timeout": ({ node: { clock }, save }) =>
      save.wasKilled && clock.ms - save.at >= TIMEOUT_MS && clock.ms - save.downAt <= JUST_NOW_MS,
    "it was killed, with no probe and no runtime to tell that from a crash": ({ node, save }) =>
      save.wasKilled && !node.program.isProbed && node.setup.source === "logs",
    // The docs tell users of these two.
    "the node rebooted three times in its trial": ({ save }) => save.reboots >= 3,
    "it was saved again after two failures, without retry": ({ save }) => save.failures >= 2 && !save.isRetry,
  },
};

/** The name of the first of `excuses` that holds. */
export function excuseAmong(excuses, truth) {
  return Object.keys(excuses).find((name) => excuses[name](truth));
}
