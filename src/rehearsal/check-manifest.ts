/** What a manifest shows by itself, and beside the one before it. None of this needs a copy. */
import { knownComponentOf } from "../components/component-of.ts";
import { lostHostNetwork } from "../components/reachability.ts";
import { strictKubeletVersion } from "../kubelet/version.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import { newSlips, unknownFields } from "../manifest/unknown-fields.ts";
import { validate } from "../manifest/validate.ts";
import { REASON } from "../policy/states.ts";
import { emptyClusterProblem, noteLosses } from "./check-data.ts";
import { stateOf } from "./live-pod.ts";
import type { Node } from "./node.ts";
import type { Coverage } from "./outcome.ts";

export async function manifestProblem(
  pod: Pod,
  live: Pod | undefined,
  node: Node,
  coverage: Coverage,
): Promise<Cause | undefined> {
  const guarded = node.guarded?.(pod) ?? {};
  const { good } = guarded;
  const fault = await ownFault(pod, live, good, node);
  if (fault) return fault;
  coverage.warnings.push(...unknownFields(pod).map(({ message }) => message));
  coverage.checked.push("the manifest is valid");

  const [component, earlier] = [pod, live ?? good].map((each) => each && knownComponentOf(each));
  if (component && earlier) await noteLosses(component, earlier, guarded, node, coverage);
  return emptyClusterProblem(pod, live, guarded, node, coverage);
}

/** A kubelet that has made a pod of the live manifest puts up with its faults, and a pod that works with its slips. */
async function ownFault(
  pod: Pod,
  live: Pod | undefined,
  good: Pod | undefined,
  node: Node,
): Promise<Cause | undefined> {
  const version = strictKubeletVersion(node.host);
  const mayBeShared = validate(pod, version) ?? newSlips(pod, undefined)[0] ?? lostHostNetwork(pod, undefined);
  // To ask the live pod takes time, and matters only for a fault that it may have too.
  const state = live && mayBeShared ? await stateOf(live, node) : "unknown";
  const working = (state === "working" || state === "unknown" ? live : undefined) ?? good;
  const invalid = validate(pod, version, state === "absent" ? undefined : live) ?? newSlips(pod, working)[0]?.message;
  if (invalid) return cause(REASON.invalid, invalid);
  const unreachable = lostHostNetwork(pod, working);
  return unreachable ? cause(REASON.address, unreachable) : undefined;
}
