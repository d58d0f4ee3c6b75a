import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { parse } from "yaml";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";

async function printed(box, ...flags) {
  const { stdout } = await box.spawn([COMMAND, "guard", "--print-manifest", "--image=MONITOR_IMAGE", ...flags]).ended;
  return parse(stdout);
}

const hostPaths = (pod) => pod.spec.volumes.map(({ hostPath }) => hostPath.path);

test("with no flags, guard prints the shipped pod", async ({ box }) => {
  expect(await printed(box)).toEqual(parse(readFileSync("manifests/guard-pod.yaml", "utf8")));
});

test("without the runtime, the pod cannot reach its socket", async ({ box }) => {
  const pod = await printed(box, "--runtime-endpoint=none");
  expect(hostPaths(pod).filter((path) => path === "/" || path.startsWith("/run"))).toEqual([]);
  expect(pod.spec.containers[0].args).toContain("--host-root=none");
});

test("the manifests folder's parent is mounted, unless it would hide a folder of the image", async ({ box }) => {
  expect(hostPaths(await printed(box, "--manifests-dir=/srv/k8s/pods"))).toContain("/srv/k8s");
  expect(hostPaths(await printed(box, "--manifests-dir=/etc/kubelet.d"))).not.toContain("/etc");
});
