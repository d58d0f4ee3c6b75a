/** Revisions that are installed as OpenShift does it, under the per-revision monitor, which has no runtime socket. */
import * as plane from "../test/node/support/control-plane.js";
import { RealNode } from "../test/node/support/real-node.js";
import { verdictOn } from "./outage.ts";
import { OutageMeter } from "./outage-meter.ts";
import { record } from "./results.ts";
import { isChosen } from "./settings.ts";

const withFlag = (flag: string) => (): string => plane.apiServer({ flags: [flag] });
const REVISIONS = [
  { id: "good", title: "a good revision", pod: (): string => plane.apiServer() },
  { id: "flag", title: "an unknown flag", pod: withFlag("--audit-polcy=x") },
  { id: "unmounted", title: "a missing file", pod: withFlag("--client-ca-file=/absent") },
  { id: "etcd", title: "a wrong etcd address", pod: withFlag("--etcd-servers=http://127.0.0.1:9") },
  { id: "syntax", title: "a manifest that does not parse", pod: (): string => plane.apiServer().slice(0, 200) },
];

export async function recovery(runs: number, only: string): Promise<void> {
  const node = await RealNode.start();
  try {
    await plane.startControlPlane(node);
    const meter = new OutageMeter(node, plane.LIVE);
    await node.until("the kubelet to reach the API", () => plane.mirrorPod(node));
    let revision = 1;
    for (let run = 0; run < runs; run++) {
      for (const row of REVISIONS.filter((each) => isChosen(each, only))) {
        const sample = await meter.measure(() => {
          plane.installAsOpenShift(node, ++revision, row.pod());
          return verdictOn(node, "kube-apiserver");
        });
        record("recovery", row, run, sample);
        await plane.monitorGone(node);
      }
    }
  } finally {
    await node.stop();
  }
}
