import { readlinkSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import * as plane from "./support/control-plane.js";
import { TOOLBOX } from "./support/images.js";
import { MANIFESTS, NODE, RESOURCES, RealNode } from "./support/real-node.js";

const { apiServer, LIVE, NAMESPACE, WITH_MONITOR } = plane;
const PREFIX = "startup-monitor.static-pods.openshift.io/";
const BROKEN = apiServer({ flags: ["--audit-polcy=x"] });

let node;
beforeAll(async () => {
  node = await RealNode.start();
  await plane.startControlPlane(node);
});
afterAll(() => node?.stop());
afterEach(() => plane.monitorGone(node));

const status = () => node.status("kube-apiserver");

describe("under OpenShift's installer", () => {
  test("a good revision is accepted and acknowledged, and another node's entry is left alone", async () => {
    await node.apply(plane.definition("kubeapiservers", "operator.openshift.io", "v1", "KubeAPIServer", "Cluster"));
    const operator = { apiVersion: "operator.openshift.io/v1", kind: "KubeAPIServer", metadata: { name: "cluster" } };
    await node.until("the resource to be served", () => node.apply(operator));
    const other = { nodeName: "node2", currentRevision: 1, lastFailedReason: "kept" };
    const nodeStatuses = [other, { nodeName: NODE, currentRevision: 1, targetRevision: 2 }];
    await node.kubectl(
      "patch",
      "kubeapiserver/cluster",
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status: { nodeStatuses } }),
    );

    plane.installAsOpenShift(node, 2, apiServer());
    await plane.monitorGone(node);

    expect(readlinkSync(node.path(`${RESOURCES}/kube-apiserver-last-known-good`))).toBe(
      `${RESOURCES}/kube-apiserver-pod-2/kube-apiserver-pod.yaml`,
    );
    expect((await node.get("kubeapiserver/cluster")).status.nodeStatuses).toEqual([
      other,
      { nodeName: NODE, currentRevision: 2 },
    ]);
  });

  test("a broken revision is rolled back, and the mirror pod and its Events say why", async () => {
    plane.installAsOpenShift(node, 3, BROKEN);
    await plane.monitorGone(node);
    expect(await node.isApiReady()).toBe(true);

    const { metadata } = await node.until("the fallback's mirror pod", async () => {
      const pod = await plane.mirrorPod(node);
      return pod.metadata.annotations[`${PREFIX}fallback-for-revision`] && pod;
    });
    expect(metadata.labels.revision).toBe("2");
    expect(metadata.annotations).toMatchObject({
      [`${PREFIX}fallback-for-revision`]: "3",
      [`${PREFIX}fallback-reason`]: "CrashLooping",
      [`${PREFIX}fallback-message`]: expect.stringContaining("unknown flag: --audit-polcy"),
    });
    expect(await node.kubectl("-n", NAMESPACE, "describe", "pod", metadata.name)).toMatch(
      /Warning +FellBack .*--audit-polcy/,
    );
    const allNodes = await node.command("status", "--all-nodes", "--output=json");
    expect(JSON.parse(allNodes.stdout).targets).toContainEqual(
      expect.objectContaining({ node: NODE, name: "kube-apiserver", phase: "FellBack", revision: 3, fallbackTo: 2 }),
    );
  });
});

describe("under the shipped installer pod", () => {
  async function installByPod(revision, pod) {
    const name = `revision-${revision}`;
    await node.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name, namespace: NAMESPACE },
      data: { "pod.yaml": pod },
    });
    const installer = parse(plane.fillTemplate("installer-pod.yaml"));
    installer.metadata = { name: `installer-${revision}`, namespace: NAMESPACE };
    installer.spec.volumes[0].configMap.name = name;
    await node.apply(installer);
    // After an outage, the kubelet's watch backs off for up to a minute and a half before it sees a new pod.
    await node.restartKubelet();
    await node.until("the swap", () => node.podLog(`installer-${revision}`).includes(`installed revision ${revision}`));
    const verdict = await node.command("wait", "--target-name=kube-apiserver");
    await node.until("the installer's own verdict", () =>
      verdict.stdout.split("\n").every((line) => node.podLog(`installer-${revision}`).includes(line)),
    );
    await plane.monitorGone(node);
    return verdict;
  }

  test("good, broken and good again", async () => {
    expect(await installByPod(4, apiServer())).toMatchObject({
      code: 0,
      stdout: "kube-apiserver: revision 4 is healthy\n",
    });

    expect(await installByPod(5, BROKEN)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("fell back from revision 5 to revision 4"),
    });
    const { stdout } = await node.command("status", "--diff");
    expect(stdout).toMatch(/kube-apiserver +FellBack +5 +4 +CrashLooping/);
    expect(stdout).toContain("Error: unknown flag: --audit-polcy");
    expect(stdout).toMatch(/^\+ +- --audit-polcy=x$/m);

    expect(await installByPod(6, apiServer())).toMatchObject({ code: 0 });
    expect(await status()).toMatchObject({ phase: "Healthy", revision: 6, lastKnownGood: 6 });
  }, 600_000);
});

describe("with a kubelet that starts while the API is down", () => {
  const failedPodHasStarted = (words) =>
    node.until("the new revision to start", () => node.podLog("_kube-apiserver-node1_").includes(words));

  /** OpenShift's pod has an init container, and sidecars. */
  function withCompanions(text) {
    const pod = JSON.parse(text);
    const companion = (name, command) => ({ name, image: TOOLBOX, imagePullPolicy: "Never", command });
    pod.spec.initContainers = [companion("setup", ["true"])];
    pod.spec.containers.push(companion("cert-syncer"), companion("check-endpoints"));
    return JSON.stringify(pod);
  }

  async function expectOrdinaryFallback(revision, pod) {
    const before = await node.until(
      "a fallback",
      async () => {
        const now = await status();
        return now.phase === "FellBack" && now;
      },
      300_000,
    );
    expect(before).toMatchObject({ revision, fallbackTo: before.lastKnownGood });
    expect(node.read("/var/log/monitor/monitor.log").match(/(?<=rescue stage: )\w+/g)).toEqual([
      "stop",
      "forget",
      "revive",
    ]);
    expect(await node.isApiReady()).toBe(true);
    await plane.monitorGone(node);

    const { metadata, spec } = JSON.parse(node.read(LIVE));
    expect(spec).toEqual(JSON.parse(pod).spec);
    expect(Object.keys(metadata.annotations).toSorted()).toEqual(
      ["for-revision", "message", "reason"].map((key) => `${PREFIX}fallback-${key}`),
    );
    expect(node.list(MANIFESTS).toSorted()).toEqual(["etcd.yaml", "kube-apiserver-pod.yaml"]);
    expect(node.read("/var/log/kubelet.log")).not.toMatch(/^panic:|Observed a panic/m);
  }

  async function installDoomed(pod, ...flags) {
    node.write("/var/log/monitor/monitor.log", "");
    const { stdout } = await plane.install(
      node,
      pod,
      ...WITH_MONITOR,
      "--log-file-path=/var/log/monitor/monitor.log",
      ...flags,
    );
    return Number(stdout.match(/revision (\d+)/)[1]);
  }

  test("a revision that crashes, across a reboot", async () => {
    const revision = await installDoomed(
      apiServer({ flags: ["--rebooted"] }),
      "--early-fallback=false",
      "--fallback-timeout-duration=55s",
    );
    await failedPodHasStarted("unknown flag: --rebooted");
    await node.reboot();
    await expectOrdinaryFallback(revision, apiServer());
  });

  test("a revision of several containers that runs and never turns ready, across a restart of the kubelet", async () => {
    const good = withCompanions(apiServer());
    expect(await plane.install(node, good, ...WITH_MONITOR, "--wait")).toMatchObject({ code: 0 });
    await plane.monitorGone(node);
    const revision = await installDoomed(
      withCompanions(apiServer({ flags: ["--secure-port=6444"] })),
      "--fallback-timeout-duration=45s",
    );
    await failedPodHasStarted("Serving securely on 127.0.0.1:6444");
    await node.restartKubelet();
    await expectOrdinaryFallback(revision, good);
  });
});
