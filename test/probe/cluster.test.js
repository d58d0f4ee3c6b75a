import { rmSync, symlinkSync } from "node:fs";
import { describe, expect } from "vitest";
import { knownComponentOf } from "../../src/components/component-of.ts";
import { keyOf } from "../../src/policy/cluster-result.ts";
import { leaseForecast } from "../../src/probe/cluster/leases.ts";
import { ClusterWatch } from "../../src/probe/cluster/watch.ts";
import { makeCertificate } from "../support/certificates.js";
import { skippableClock } from "../support/clock.js";
import { test as withBox } from "../support/fixture.js";
import { kubeadmPod, mounting } from "../support/kubeadm.js";
import { ISSUED_TOKEN, MockCluster } from "../support/mock-cluster.js";

const test = withBox.extend({ cluster: async ({ box }, use) => use(await MockCluster.start(box)) });

/** `after(seconds)` turns as guard would for that long, and gives each check's outcome or message. */
function watching(cluster, pod, question = {}) {
  const watch = new ClusterWatch(cluster.node);
  const skip = skippableClock();
  const results = () => watch.results({ pod, revision: "2", ...question });
  async function after(seconds) {
    for (let passed = 0; passed < seconds; passed += 3) {
      await results();
      skip(3000);
    }
    return Object.fromEntries((await results()).map(({ check, outcome }) => [check, outcome.message ?? outcome]));
  }
  return { after, results };
}

const refusing = (refused, answer) => (request) => (request.user === refused ? answer : undefined);

describe("kube-apiserver", () => {
  test("is asked as each of the node's clients and with a new token, and nothing is stored", async ({ cluster }) => {
    expect(await watching(cluster, cluster.apiServer()).after(0)).toEqual({
      ...{ kubelet: "passed", "kube-controller-manager": "passed", "kube-scheduler": "passed" },
      ...{ administrator: "passed", tokens: "passed", address: "passed" },
    });
    const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    expect(cluster.requests.map(({ user, route }) => `${user}: ${route}`).toSorted()).toEqual([
      `Bearer ${ISSUED_TOKEN}: GET /api`,
      "admin: GET /api/v1/nodes/node1",
      `kube-controller-manager: GET ${leases}/kube-controller-manager`,
      "kube-controller-manager: POST /api/v1/namespaces/kube-system/serviceaccounts/default/token",
      `kube-scheduler: GET ${leases}/kube-scheduler`,
      "kubelet: GET /api/v1/nodes/node1",
    ]);
  });

  test.for([
    [401, { message: "Unauthorized" }, "the kubelet is locked out, and cannot read its Node (401 Unauthorized)"],
    [403, { message: 'nodes "node1" is forbidden' }, expect.stringContaining('(403 nodes "node1" is forbidden)')],
    [500, 'Internal Server Error: "/api": webhook is down', expect.stringContaining("webhook is down")],
    [404, { message: 'nodes "node1" not found' }, "passed"],
    [404, { message: "the server could not find the requested resource" }, expect.stringContaining("locked out")],
    [500, { message: "etcdserver: request timed out" }, "undecided"],
    [429, {}, "undecided"],
    [200, "<html>", "undecided"],
  ])("answers the kubelet %i %j", async ([status, body, outcome], { cluster }) => {
    cluster.answer = refusing("kubelet", [status, body]);
    const { after } = watching(cluster, cluster.apiServer());
    expect(await after(15)).toMatchObject({ kubelet: outcome, "kube-scheduler": "passed" });
  });

  test("has locked nobody out by refusing now and then", async ({ cluster }) => {
    let count = 0;
    cluster.answer = ({ user }) => (user === "kubelet" && ++count % 3 !== 0 ? [403, {}] : undefined);
    const { after } = watching(cluster, cluster.apiServer());
    const outcomes = new Set();
    for (let turn = 0; turn < 12; turn++) outcomes.add((await after(3)).kubelet);
    expect([...outcomes].toSorted()).toEqual(["passed", "undecided"]);
  });

  test("has locked out a client that does not trust its certificate", async ({ cluster }) => {
    cluster.issue("kubelet", { authority: makeCertificate({ authority: true }).cert });
    expect((await watching(cluster, cluster.apiServer()).after(15)).kubelet).toMatch(/locked out.*certificate/);
  });

  test("that rejects its own token is named without that token", async ({ cluster }) => {
    cluster.answer = refusing(`Bearer ${ISSUED_TOKEN}`, [401, { message: "Unauthorized" }]);
    const { tokens } = await watching(cluster, cluster.apiServer()).after(15);
    expect(tokens).toMatch(/rejects a token that it has just issued/);
    expect(tokens).not.toContain(ISSUED_TOKEN);
  });

  test("is asked on this node, wherever a kubeconfig points, and a move is pointed out", async ({ cluster }) => {
    cluster.issue("kubelet", { port: 6443 });
    const { after, results } = watching(cluster, cluster.apiServer());
    expect(await after(15)).toMatchObject({
      kubelet: "passed",
      address: "the server does not listen on localhost:6443, so change the kubeconfig of the kubelet",
    });
    const mayBeMeant = (await results()).filter((result) => result.mayBeMeant).map(({ check }) => check);
    expect(mayBeMeant).toEqual(["administrator", "address"]);
  });

  test("that does not answer has locked nobody out", async ({ cluster }) => {
    expect(await watching(cluster, await cluster.stoppedApiServer()).after(15)).toMatchObject({ kubelet: "undecided" });
  });

  test("is asked less and less often, and at once with credentials that have changed", async ({ cluster }) => {
    const { after, results } = watching(cluster, cluster.apiServer());
    await after(300);
    const keys = (await results()).map(keyOf);
    cluster.requests.length = 0;
    await after(120);
    expect(cluster.requests.filter(({ user }) => user === "kubelet")).toHaveLength(2);
    cluster.issue("kubelet");
    expect((await results()).map(keyOf).filter((key) => !keys.includes(key))).toEqual([
      expect.stringMatching(/^kubelet /),
    ]);
  });
});

describe("a kubeconfig", () => {
  test("that is absent, broken or expired gives no check", async ({ box, cluster }) => {
    rmSync(box.path("host/etc/kubernetes/admin.conf"));
    box.write("host/etc/kubernetes/scheduler.conf", "users: [");
    cluster.issue("kubelet", { days: -1 });
    const checks = Object.keys(await watching(cluster, cluster.apiServer()).after(0));
    expect(checks).toEqual(["kube-controller-manager", "tokens", "address"]);
  });

  test("is followed to the node's own files, through an absolute link", async ({ box, cluster }) => {
    const current = "/var/lib/kubelet/pki/kubelet-client-current.pem";
    const pem = cluster.issue("kubelet", { fields: { "client-certificate": current, "client-key": current } });
    box.write("host/var/lib/kubelet/pki/kubelet-client-1.pem", pem);
    symlinkSync("/var/lib/kubelet/pki/kubelet-client-1.pem", box.path(`host${current}`));
    cluster.answer = ({ user }) => (user ? undefined : [401, {}]);
    expect(await watching(cluster, cluster.apiServer()).after(0)).toMatchObject({ kubelet: "passed" });
  });
});

describe("a lease", () => {
  const good = kubeadmPod("kube-scheduler");
  const moved = kubeadmPod("kube-scheduler", ["--leader-elect-resource-namespace=absent"]);
  const lease = (renewTime, leaseDurationSeconds = 15) => [200, { spec: { renewTime, leaseDurationSeconds } }];
  const noNamespace = [404, { message: 'namespaces "absent" not found' }];
  const withUsual = (usual) => (request) => (request.route.includes("/absent/") ? noNamespace : usual());

  test("that nobody renews fails, with what keeps the pod from it", async ({ cluster }) => {
    cluster.answer = withUsual(() => lease("2020-01-01T00:00:00Z"));
    const { after } = watching(cluster, moved, { good });
    expect(await after(42)).toEqual({ lease: "undecided" });
    expect((await after(30)).lease).toBe(
      'kube-scheduler cannot lead, so nothing is scheduled: it cannot create its lease absent/kube-scheduler (404 namespaces "absent" not found)',
    );
    const writes = cluster.requests.filter(({ route }) => !route.startsWith("GET "));
    expect(new Set(writes.map(({ route }) => route.split("?")[1]))).toEqual(new Set(["dryRun=All"]));
  });

  test.for([
    [
      "is renewed",
      () => lease(new Date().toISOString(), 40),
      /nobody has renewed its lease kube-system\/kube-scheduler/,
    ],
    ["cannot be read", () => [403, {}], /nobody has renewed/],
    ["is not renewed either", () => lease("2020-01-01T00:00:00Z", 40), /^undecided$/],
  ])("that nothing keeps the pod from, while the kubelet's %s", async ([, ofKubelet, outcome], { cluster }) => {
    cluster.answer = ({ user, route }) =>
      user === "kubelet" && route.endsWith("/kube-node-lease/leases/node1")
        ? ofKubelet()
        : lease("2020-01-01T00:00:00Z");
    expect((await watching(cluster, good).after(90)).lease).toMatch(outcome);
  });

  test("passes while another node renews the old one, whatever its clock says", async ({ cluster }) => {
    let second = 0;
    cluster.answer = withUsual(() => lease(new Date(++second * 1000).toISOString()));
    expect(await watching(cluster, moved, { good }).after(90)).toEqual({ lease: "passed" });
  });

  test.for([
    ["before", 1000, "undecided"],
    ["after", -1000, "passed"],
  ])("that was renewed %s the pod started", async ([, startedLaterMs, outcome], { cluster }) => {
    const renewedAt = Date.now() - 2000;
    cluster.answer = () => lease(new Date(renewedAt).toISOString());
    expect(await watching(cluster, good, { startedAt: renewedAt + startedLaterMs }).after(0)).toEqual({
      lease: outcome,
    });
  });

  test("is not taken for renewed because one request failed", async ({ cluster }) => {
    let count = 0;
    cluster.answer = ({ route }) =>
      route.includes("/absent/") && ++count % 2 ? [503, {}] : lease("2020-01-01T00:00:00Z");
    expect(await watching(cluster, moved, { good }).after(30)).toEqual({ lease: "undecided" });
  });

  test.for([
    ["it lasts long", lease("2020-01-01T00:00:00Z", 270)],
    ["the API refuses the good revision too", [401, {}]],
    ["the API is in trouble", [503, {}]],
  ])("is undecided while %s", async ([, answer], { cluster }) => {
    cluster.answer = () => answer;
    expect(await watching(cluster, moved, { good }).after(120)).toEqual({ lease: "undecided" });
  });

  test("is found in the scheduler's file, unless a flag outranks that", async ({ box, cluster }) => {
    const kubeconfig = "/etc/kubernetes/scheduler.conf";
    const config = { clientConnection: { kubeconfig }, leaderElection: { resourceNamespace: "absent" } };
    box.write("host/etc/scheduler.yaml", JSON.stringify(config));
    cluster.answer = withUsual(() => lease("2020-01-01T00:00:00Z"));
    const forecast = async (...flags) => {
      const pod = kubeadmPod(
        "kube-scheduler",
        ["--config=/etc/scheduler.yaml", ...flags],
        mounting("/etc/scheduler.yaml"),
      );
      return (await leaseForecast(knownComponentOf(pod), knownComponentOf(good), cluster.node))?.outcome;
    };
    expect(await forecast()).toMatchObject({ reason: "NoLeader" });
    expect(await forecast("--leader-elect-resource-namespace=kube-system")).toBe("passed");
    expect(await forecast("--leader-elect=false")).toBeUndefined();
  });
});

describe("the controller manager", () => {
  const withList = (...lists) =>
    kubeadmPod("kube-controller-manager", ["--leader-elect=false"], (container) => {
      container.command = container.command.filter((word) => !word.startsWith("--controllers"));
      container.command.push(...lists.map((list) => `--controllers=${list}`));
    });

  test.for([
    [[], "passed"],
    [["*,-nodelifecycle"], "passed"],
    [["*,-deployment"], "passed"],
    [["*", "-nodelifecycle"], "passed"],
    [["deployment-controller,replicaset,serviceaccount-controller"], "passed"],
    [["-nodelifecycle"], expect.stringContaining("do not run: deployment, replicaset, serviceaccount;")],
    [["bootstrapsigner,tokencleaner"], expect.stringContaining("put * first")],
    [["-deployment"], expect.stringContaining("do not run: replicaset, serviceaccount;")],
    [[""], expect.stringContaining("do not run")],
  ])("with the lists %j", async ([lists, controllers], { cluster }) => {
    expect(await watching(cluster, withList(...lists)).after(15)).toEqual({ controllers });
  });

  test.for([
    [true, "passed"],
    [false, expect.stringContaining("may not create pods")],
  ])(
    "with no accounts for its controllers, and the right to create pods %s",
    async ([allowed, controllers], { cluster }) => {
      cluster.answer = () => [201, { status: { allowed } }];
      const pod = kubeadmPod("kube-controller-manager", [
        "--leader-elect=false",
        "--use-service-account-credentials=false",
      ]);
      expect(await watching(cluster, pod).after(15)).toEqual({ controllers });
    },
  );
});
