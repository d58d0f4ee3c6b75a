import { text } from "node:stream/consumers";
import { describe } from "vitest";
import { missingKeys } from "../../src/components/kube-apiserver/made-with.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { keysOfStoredSecrets } from "../../src/probe/stored-secrets.ts";
import { test } from "../support/fixture.js";
import { kubeadmComponent } from "../support/kubeadm.js";
import { serve } from "../support/servers.js";

const FLAG = "--encryption-provider-config=/etc/kubernetes/pki/keys.yaml";
const keys = (...names) => ({ aescbc: { keys: names.map((name) => ({ name, secret: btoa(name) })) } });
const fileWith =
  (...providers) =>
  () =>
    Buffer.from(JSON.stringify({ resources: [{ resources: ["secrets", "configmaps"], providers }] }));

async function keysFrom(box, handler) {
  const port = await serve(box, handler);
  const component = kubeadmComponent(
    "kube-apiserver",
    [FLAG, `--etcd-servers=http://127.0.0.1:${port}`],
    (container) => {
      container.command = container.command.filter((word) => !word.startsWith("--etcd-servers=https"));
    },
  );
  return keysOfStoredSecrets(component, component, new HostFiles(undefined));
}

describe.concurrent("the keys of stored Secrets", () => {
  test("are read from every page", async ({ box, expect }) => {
    const values = [
      ...Array(30).fill("k8s:enc:aescbc:v1:new:x"),
      "k8s\0plain",
      "k8s:enc:kms:v2:vault:x",
      "k8s:enc:aesgcm:v1:old:x",
    ];
    const all = values.map((value, index) => ({ key: `/registry/secrets/${100 + index}`, value }));
    const found = await keysFrom(box, async (request, response) => {
      const { key: from, range_end: end, limit } = JSON.parse(await text(request));
      const rest = all.filter(({ key }) => key >= atob(from) && key < atob(end));
      const kvs = rest.slice(0, limit).map(({ key, value }) => ({ key: btoa(key), value: btoa(value) }));
      response.end(JSON.stringify({ header: {}, kvs, more: rest.length > limit }));
    });
    expect(found).toEqual(["aescbc:new", "kms:v2:vault", "aesgcm:old"]);
  });

  test("are not known where etcd refuses", async ({ box, expect }) => {
    expect(await keysFrom(box, (_, response) => response.writeHead(400).end('{"error":"denied"}'))).toBeUndefined();
  });
});

test.for([
  ["is dropped", [keys("new")], undefined, ["aescbc:old"]],
  ["is kept", [keys("new", "old")], undefined, []],
  ["has another secret", [{ aescbc: { keys: [{ name: "old", secret: "eA==" }] } }], undefined, ["aescbc:old"]],
  ["is dropped, and only other resources may have it", [keys("new")], ["aescbc:new"], ["aescbc:old"]],
  ["is kept, and a Secret has yet another", [keys("old")], ["aescbc:older"], ["aescbc:older"]],
])("a key that %s", ([, providers, ofSecrets, wanted], { expect }) => {
  const component = kubeadmComponent("kube-apiserver", [FLAG]);
  const known = component.encryption(fileWith(keys("old"), { identity: {} })).reads;
  expect(missingKeys(known, component, fileWith(...providers), ofSecrets)).toEqual(wanted);
});
