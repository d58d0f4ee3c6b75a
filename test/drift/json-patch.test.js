import fc from "fast-check";
import { expect, test } from "vitest";
import { kubeadmConfig } from "../../src/drift/config.ts";
import { jsonPatch, sorted } from "../../src/drift/json-patch.ts";
import { kubeadmPod, mounting } from "../support/kubeadm.js";

const API = "kube-apiserver";

/** RFC 6902. */
function patched(original, operations) {
  const document = structuredClone(original);
  for (const { op, path, value } of operations) {
    const keys = path
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const key = keys.pop();
    const parent = keys.reduce((node, each) => node[each], document);
    if (op === "test") expect(parent[key]).toEqual(value);
    else if (op === "remove" && Array.isArray(parent)) parent.splice(key, 1);
    else if (op === "remove") delete parent[key];
    else parent[key === "-" ? parent.length : key] = value;
  }
  return document;
}

const commandOf = (pod) => pod.spec.containers[0].command;

test("what was added is appended, so the flags of a later kubeadm arrive", () => {
  const ours = kubeadmPod(API, ["--audit-log-path=-"], mounting("/var/log/audit"));
  const later = kubeadmPod(API, [], ({ command }) => command.splice(1, 0, "--a-new-default=1"));
  expect(commandOf(patched(later, jsonPatch(kubeadmPod(API), ours)))).toEqual([
    ...commandOf(later),
    "--audit-log-path=-",
  ]);
});

test("a flag that a later kubeadm has moved fails the patch, and no other flag is replaced", () => {
  const ours = kubeadmPod(API, [], ({ command }) => command.splice(2, 1));
  const later = kubeadmPod(API, [], ({ command }) => command.splice(1, 0, "--a-new-default=1"));
  expect(() => patched(later, jsonPatch(kubeadmPod(API), ours))).toThrow();
});

test.for([
  ["the first of two issuers, which signs", ({ command }) => command.splice(1, 0, "--service-account-issuer=new")],
  ["a value that is a word of its own", ({ command }) => command.splice(1, 0, "--audit-log-path", "-")],
  ["a wrapper", ({ command }) => command.unshift("/go-runner")],
])("keeps the order of %s", ([, change]) => {
  const ours = kubeadmPod(API, [], change);
  const result = commandOf(patched(kubeadmPod(API), jsonPatch(kubeadmPod(API), ours)));
  const ordered = (words) => words.filter((word) => /^[^-]|^-$|issuer|audit/.test(word));
  expect([ordered(result), result.toSorted()]).toEqual([ordered(commandOf(ours)), commandOf(ours).toSorted()]);
});

test("any pod is reached, but for the order of its lists", () => {
  const name = fc.constantFrom("a", "b", "c/d", "e~f");
  const flags = fc.array(fc.tuple(name, fc.nat(2)).map(([flag, value]) => `--${flag}=${value}`));
  const named = fc.uniqueArray(fc.record({ name, value: fc.nat(2) }, { requiredKeys: ["name"] }), {
    selector: (it) => it.name,
  });
  const pod = fc.record(
    { command: flags.map((words) => ["etcd", ...words]), volumes: named, labels: fc.dictionary(name, fc.nat(2)) },
    { requiredKeys: [] },
  );
  const plain = (value) => JSON.parse(JSON.stringify(value));
  const property = fc.property(pod.map(plain), pod.map(plain), (from, to) => {
    expect(sorted(patched(from, jsonPatch(from, to)))).toEqual(sorted(to));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.for([
  ["192.0.2.10:6443", "192.0.2.10"],
  ["[2001:db8::1]:6443", "2001:db8::1"],
])("kubeadm is given the address in %s, and only the cluster's part of a file", ([endpoint, advertiseAddress]) => {
  const annotations = { "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": endpoint };
  const text = "---\r\nkind: InitConfiguration\r\n--- # ours\r\napiVersion: v\r\nkind: ClusterConfiguration\r\n";
  const { cluster, init } = kubeadmConfig(text, "node1", { metadata: { annotations } });
  expect(cluster.trim()).toBe("apiVersion: v\r\nkind: ClusterConfiguration");
  expect(init).toMatchObject({ apiVersion: "v", localAPIEndpoint: { advertiseAddress, bindPort: 6443 } });
});
