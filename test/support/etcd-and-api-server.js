import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";

export const [ETCD, API] = ["manifests/etcd.yaml", "manifests/kube-apiserver.yaml"];

/** Guards a stand-in etcd, and a kube-apiserver that needs it. A trial has 4 s. */
export async function guardEtcdAndApiServer(box) {
  const port = await freePort();
  const etcd = (...flags) => box.pod({ name: "etcd", port, flags });
  const apiServer = (...flags) => box.pod({ name: "kube-apiserver", flags: [`--needs-port=${port}`, ...flags] });
  box.write(ETCD, etcd());
  box.write(API, apiServer());
  box.startKubelet();
  const guard = box.guard("--fallback-timeout-duration=4s");
  await until("both to be good", () => box.lastKnownGood("etcd") && box.lastKnownGood("kube-apiserver"));
  return { etcd, apiServer, guard };
}
