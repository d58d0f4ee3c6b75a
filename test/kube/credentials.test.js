import { expect, vi } from "vitest";
import { Api } from "../../src/kube/api.ts";
import { credentialSource } from "../../src/kube/credentials.ts";
import { kubectlConfigs } from "../../src/kube/kubeconfig.ts";
import { SAVED_AS } from "../support/dialects.js";
import { test } from "../support/fixture.js";
import { certificate, fakeApi, kubeconfig, TOKEN } from "../support/servers.js";

const CA = "certificate-authority: api.crt";

/** Gives a function that writes a kubeconfig, makes a request with it, and returns that as the server saw it. */
async function caller(box) {
  const api = await fakeApi(box, { "GET /api/v1/nodes": () => [200, {}] });
  const client = new Api(credentialSource(api.kubeconfig));
  return async (cluster, user, save = SAVED_AS.plain) => {
    box.write("kubeconfig", save(kubeconfig(api.port, cluster, user)));
    await client.list({ apiVersion: "v1", resource: "nodes" });
    return api.requests.at(-1);
  };
}

test("a kubeconfig and its token work however they were saved", async ({ box }) => {
  const call = await caller(box);
  for (const [name, save] of Object.entries(SAVED_AS)) {
    if (!/document|separator/.test(name)) box.write("token", save(`${TOKEN}\n`));
    expect((await call(CA, undefined, save)).headers.authorization, name).toBe(`Bearer ${TOKEN}`);
  }
});

test("a token file is read again when it changes", async ({ box }) => {
  const call = await caller(box);
  await call();
  box.write("token", "rotated");
  expect((await call()).headers.authorization).toBe("Bearer rotated");
});

test("certificates come as files or as data", async ({ box }) => {
  const call = await caller(box);
  const { cert, key } = certificate(box, "client", "client");
  const data = `{ client-certificate-data: ${btoa(cert)}, client-key-data: ${btoa(key)} }`;
  expect((await call(`certificate-authority-data: ${btoa(box.read("api.crt"))}`, data)).client).toBe("client");
  expect((await call(CA, "{ client-certificate: client.crt, client-key: ./client.key }")).client).toBe("client");
});

test("the server is verified unless the kubeconfig says otherwise", async ({ box }) => {
  const call = await caller(box);
  await expect(call("")).rejects.toThrow("self-signed");
  expect((await call("insecure-skip-tls-verify: true", "token: inline")).headers.authorization).toBe("Bearer inline");
});

test.for([
  ["exec: { command: aws }", "exec plugin aws is not supported"],
  ["tokenFile: absent", "ENOENT"],
  ["as-groups: [a]", "need a user in as"],
  [`{ username: me, token: ${TOKEN} }`, "either a token or a username"],
  ["{ client-certificate: api.crt, client-key: token }", "credentials"],
  [`token: "${TOKEN}`, /line \d+/],
  [`token: [${TOKEN}]`, "token must be text"],
])("%s is refused by name, and no secret is quoted", async ([user, words], { box }) => {
  const { message } = await (await caller(box))(CA, user).catch((error) => error);
  expect(message).toMatch(words);
  expect(message).not.toContain(TOKEN);
});

test("impersonation and a password are honoured", async ({ box }) => {
  const user =
    "{ username: me, password: pw, as: Zoe, as-uid: u1, as-groups: [a, b], as-user-extra: { acme.io/scope: [x] } }";
  expect((await (await caller(box))(CA, user)).headers).toMatchObject({
    authorization: `Basic ${btoa("me:pw")}`,
    "impersonate-user": "Zoe",
    "impersonate-uid": "u1",
    "impersonate-group": "a, b",
    "impersonate-extra-acme.io%2fscope": "x",
  });
});

test("proxy-url is refused by name, and not quoted", async ({ box }) => {
  const { message } = await (await caller(box))(`proxy-url: http://me:${TOKEN}@127.0.0.1:1`).catch((error) => error);
  expect(message).toContain("proxy-url is not supported");
  expect(message).not.toContain(TOKEN);
});

test("the files of KUBECONFIG are merged: the first wins, and each has its own relative paths", async ({ box }) => {
  const api = await fakeApi(box, { "GET /api/v1/nodes": () => [200, {}] });
  box.write("mine/token", "mine");
  const users = box.write("mine/users", "users: [{ name: local, user: { tokenFile: token } }]");
  const last = box.write("last", "current-context: other");
  vi.stubEnv("KUBECONFIG", ["", box.path("absent"), box.write("empty", ""), users, api.kubeconfig, last].join(":"));
  box.onEnd(() => vi.unstubAllEnvs());
  await new Api(credentialSource(kubectlConfigs())).list({ apiVersion: "v1", resource: "nodes" });
  expect(api.requests.at(-1).headers.authorization).toBe("Bearer mine");
});
