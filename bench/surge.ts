/** What each change costs the API's clients where kube-apiserver allows a surge pod: with nothing watching, and under guard. */
import type { RealNode } from "../test/node/support/real-node.js";
import { SURGE_CHANGES, UNDELAYED_SAVE, withoutDelay } from "../test/node/support/surge-changes.js";
import { NAME, SurgeNode } from "../test/node/support/surge-node.js";
import { type ClientSample, recordClients } from "./results.ts";
import { isChosen } from "./settings.ts";

type Change = (typeof SURGE_CHANGES)[number];
type Seen = Awaited<ReturnType<SurgeNode["measure"]>>;

const CONTROLLERS = ["kube-controller-manager", "kube-scheduler"];

export async function surge(runs: number, only: string): Promise<void> {
  const surgeNode = new SurgeNode();
  try {
    const node = await surgeNode.boot();
    const nodejs = (await node.exec(["node", "--version"])).trim();
    const [delayed, undelayed] = [SURGE_CHANGES, [UNDELAYED_SAVE]].map((all) => all.filter((it) => isChosen(it, only)));

    async function measure(watcher: "unwatched" | "guarded", changes: Change[] = []): Promise<void> {
      for (let run = 0; run < runs; run++) {
        for (const change of changes) {
          await (watcher === "guarded" ? surgeNode.settle() : untilControllersLead(node));
          const seen = await surgeNode.measure(async () => {
            if (watcher === "guarded") return change.guarded(surgeNode);
            await change.unwatched(node);
          });
          recordClients(watcher, { ...change, nodejs }, run, sampleOf(seen, change));
        }
      }
    }

    await measure("unwatched", delayed);
    await untilControllersLead(node);
    await surgeNode.startGuard();
    await measure("guarded", delayed);
    if (!undelayed?.length) return;
    await surgeNode.settle();
    await surgeNode.save(NAME, withoutDelay(node));
    await measure("guarded", undelayed);
    await surgeNode.stopGuard();
    await measure("unwatched", undelayed);
  } finally {
    await surgeNode.stop();
  }
}

/** After an outage they would wait out the kubelet's back-off, and then their own old leases. */
async function untilControllersLead(node: RealNode): Promise<void> {
  const leases = ["-n", "kube-system", "lease", ...CONTROLLERS];
  await node.until("the API", () => node.kubectl("delete", "--ignore-not-found", ...leases));
  await node.restartKubelet();
  await node.until("the controllers to lead", () => node.get(...leases));
}

function sampleOf({ outcome, failures, slowest, restarted, ...seen }: Seen, { phase }: Change): ClientSample {
  const isExpected = !outcome || outcome.phase === phase;
  // One wrong verdict fails the benchmark, but does not waste the node for the other rows.
  if (!isExpected) process.exitCode = 1;
  return {
    verdict:
      outcome && `${isExpected ? "" : "UNEXPECTED: "}${[outcome.phase, outcome.reason].filter(Boolean).join(", ")}`,
    requests: seen.requests,
    failed: failures.length,
    firstFailure: failures[0]?.why,
    outage: seen.failingMs / 1000,
    slowest: slowest.ms / 1000,
    restarts: restarted.length,
    lostWrites: seen.lostWrites,
    missedEvents: seen.missedEvents,
    withoutEndpoints: seen.noEndpointsMs / 1000,
  };
}
