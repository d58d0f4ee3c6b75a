import { expect, test } from "vitest";
import { parse } from "yaml";
import { withFix } from "../../src/components/fixes.ts";
import { isWrittenByKubeadm } from "../../src/components/kubeadm.ts";
import { COMPONENTS } from "../../src/components/program.ts";
import { hostPathOf } from "../../src/manifest/mounts.ts";
import { validate } from "../../src/manifest/validate.ts";
import { wrongStatus } from "../../src/net/checks.ts";
import { kubeadmPod } from "../support/kubeadm.js";

const API = "kube-apiserver";
const fixOf = (message, pod, isOnNode) =>
  withFix({ reason: "Exited", message }, pod, isOnNode).message.split("; fix: ")[1];

test("a 401 for a probe gets the fix in place of its body", () => {
  const body = JSON.stringify({ kind: "Status", metadata: {}, message: "Unauthorized", code: 401 }, null, 2);
  const { cause } = wrongStatus("Unhealthy", new URL("https://127.0.0.1:6443/livez"), { status: 401, body });
  expect(withFix(cause, kubeadmPod(API, ["--anonymous-auth=false"])).message).toMatch(
    /^\S+ answered 401: Unauthorized; fix: .*remove --anonymous-auth.*\/readyz.*--authentication-config$/,
  );
  expect(fixOf(cause.message, kubeadmPod("kube-scheduler"))).toBeUndefined();
});

test.for([
  "open /etc/audit/policy.yaml: no such file or directory",
  'err="stat \\"/etc/audit/policy.yaml\\": No such file or directory"',
  "--audit-policy-file: /etc/audit/policy.yaml is in no volume that the container mounts",
])("%s gets a volume that mounts the file", (message) => {
  const pod = kubeadmPod(API, ["--audit-policy-file=/etc/audit/policy.yaml"]);
  const [mount, volume] = fixOf(message, pod, () => true)
    .match(/(?<=`)\{[^`]+/g)
    .map((text) => parse(text));
  const [container] = pod.spec.containers;
  container.volumeMounts.push(mount);
  pod.spec.volumes.push(volume);
  expect([validate(pod), hostPathOf(pod, container, "/etc/audit/policy.yaml")]).toEqual([undefined, mount.mountPath]);
  expect(fixOf(message, pod, () => true)).toBeUndefined();
});

test("a file that is not on the node gets no volume, and one that is mounted elsewhere gets its path", () => {
  const message = "open /etc/audit/policy.yaml: no such file or directory";
  expect(fixOf(message, kubeadmPod(API), () => false)).toBeUndefined();
  const elsewhere = kubeadmPod(API, [], (container, pod) => {
    container.volumeMounts.push({ name: "audit", mountPath: "/audit" });
    pod.spec.volumes.push({ name: "audit", hostPath: { path: "/etc/audit" } });
  });
  expect(fixOf(message, elsewhere)).toContain("at /audit/policy.yaml");
});

test.for(COMPONENTS)("kubeadm's %s is known as such, and a copy under another name is not", (name) => {
  const renamed = kubeadmPod(name, [], (_, pod) => Object.assign(pod.metadata, { name: "events" }));
  expect([kubeadmPod(name), renamed].map(isWrittenByKubeadm)).toEqual([true, false]);
});
