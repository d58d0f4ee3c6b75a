/** What `check` would have refused, for an edit that is live already. Only the pod's failure makes it a verdict. */
import { knownComponentOf } from "../components/component-of.ts";
import { dialledHost } from "../components/listeners.ts";
import { lostHostNetwork, misdirectedProbes } from "../components/reachability.ts";
import type { Pod } from "../manifest/pod.ts";
import { checkTcp } from "../net/checks.ts";
import type { Obstacle } from "../policy/evidence.ts";

const TIMEOUT_MS = 1000;

export async function addressObstacles(pod: Pod, good: Pod, isMade: boolean): Promise<Obstacle[]> {
  const message = lostHostNetwork(pod, good) ?? (isMade ? await misdirectedProbe(pod, good) : undefined);
  return message ? [{ kind: "address", message }] : [];
}

/** Only once the program is seen to listen where its flags say. Until then it may be slow, or be set up otherwise. */
async function misdirectedProbe(pod: Pod, good: Pod): Promise<string | undefined> {
  const [component, before] = [pod, good].map(knownComponentOf);
  if (!component || !before || !pod.spec.hostNetwork || misdirectedProbes(before).length > 0) return undefined;
  const [problem] = misdirectedProbes(component);
  if (!problem || component.listeners.some(({ port }) => Number.isNaN(port))) return undefined;
  const failures = await Promise.all(
    component.listeners.map((each) => checkTcp(dialledHost(each), each.port, TIMEOUT_MS)),
  );
  return failures.some(Boolean) ? undefined : problem;
}
