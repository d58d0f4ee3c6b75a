import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { fakeApi, mirrorPod, serve, TOKEN } from "../support/servers.js";

const NAME = "kube-apiserver";
const PODS = "GET /api/v1/namespaces/demo/pods";
const OPERATOR = "/apis/operator.openshift.io/v1/kubeapiservers/cluster";

/** As in OpenShift's own pod, which has no pod logs. */
function monitor(box, api, ...flags) {
  box.store(7, box.pod({ name: NAME, revision: 7 }), NAME);
  box.installAsOpenShift(8, box.pod({ name: NAME, revision: 8 }), NAME);
  return box.monitor(
    8,
    `--target-name=${NAME}`,
    `--kubeconfig=${api.kubeconfig}`,
    `--pod-logs-dir=${box.path("none")}`,
    ...flags,
  );
}

const pods = (...items) => ({ [PODS]: () => [200, { items }] });

describe.concurrent("OpenShift's contract", () => {
  test("a good revision passes each check and is acknowledged, through a conflict", async ({ box, expect }) => {
    const other = { nodeName: "node2", currentRevision: 7, targetRevision: 8 };
    let version = 1;
    const nodeStatuses = [other, { nodeName: "node1", currentRevision: 7, targetRevision: 8 }];
    const api = await fakeApi(box, {
      ...pods(mirrorPod(7, { nodeName: "node2" }), mirrorPod(8)),
      [`GET ${OPERATOR}`]: () => [200, { metadata: { resourceVersion: `${version++}` }, status: { nodeStatuses } }],
      [`PUT ${OPERATOR}/status`]: ({ body }) => [body.metadata.resourceVersion === "1" ? 409 : 200, {}],
    });
    const { logged, lines } = monitor(box, api, "-v=6");
    await logged("done:");

    expect(api.requests.findLast(({ route }) => route.startsWith("PUT")).body).toEqual({
      metadata: { resourceVersion: "2" },
      status: { nodeStatuses: [other, { nodeName: "node1", currentRevision: 8 }] },
    });
    const routes = [PODS, "GET /healthz/etcd", "GET /healthz", "GET /readyz"];
    const [list, etcd, healthz, readyz] = routes.map((wanted) => api.requests.find(({ route }) => route === wanted));
    expect([list.query.get("labelSelector"), etcd.route, etcd.headers.authorization]).toEqual([
      "apiserver=true",
      "GET /healthz/etcd",
      `Bearer ${TOKEN}`,
    ]);
    for (const { query } of [healthz, readyz]) {
      expect([query.get("verbose"), query.getAll("exclude").length]).toEqual(["true", 4]);
    }
    expect(lines.filter((line) => line.includes("cannot read pod logs"))).toHaveLength(1);
    expect(lines.join() + JSON.stringify(box.snapshot())).not.toContain(TOKEN);
  });

  test("without the operator's resource there is nothing to acknowledge", async ({ box, expect }) => {
    await monitor(box, await fakeApi(box, pods(mirrorPod(8)))).logged("done:");
    expect(box.lastKnownGood(NAME)).toBe(8);
  });

  test("a start in the pod logs stands in for the mirror pod, which lags", async ({ box, expect }) => {
    const { reached } = monitor(box, await fakeApi(box, pods(mirrorPod(7))), `--pod-logs-dir=${box.path("logs")}`);
    box.logRun({ name: NAME, lines: ["serving"] });
    expect(await reached("Healthy")).toMatchObject({ revision: 8 });
  });

  test("with an unreadable kubeconfig the manifest's own probes stand in", async ({ box, expect }) => {
    await serve(box, (_request, response) => response.end("ok"), { port: box.port });
    const { reached, logged } = monitor(box, { kubeconfig: box.path("absent") }, `--pod-logs-dir=${box.path("logs")}`);
    box.logRun({ name: NAME, lines: ["serving"] });
    await reached("Healthy");
    expect(await logged("stand in")).toContain(box.path("absent"));
  });

  test("a megabyte of health checks becomes a short message with those that fail", async ({ box, expect }) => {
    const body = `${"[+]ünïcödé ok\n".repeat(70_000)}[-]informer-sync failed: reason withheld\n`;
    const api = await fakeApi(box, { ...pods(mirrorPod(8)), "GET /readyz": () => [500, body] });
    await monitor(box, api, "--fallback-timeout-duration=1s").reached("FallingBack");
    expect(box.note(`${NAME}-pod.yaml`)).toMatchObject({
      reason: "NotReady",
      message: expect.stringMatching(/^.{0,80}\[-\]informer-sync failed: reason withheld$/),
    });
  });
});
