import { expect } from "vitest";
import { Api } from "../../src/kube/api.ts";
import { credentialSource } from "../../src/kube/credentials.ts";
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
  ["{ client-certificate: api.crt, client-key: token }", "credentials"],
  [`token: "${TOKEN}`, /line \d+/],
  [`token: [${TOKEN}]`, "token must be text"],
])("%s is refused by name, and no secret is quoted", async ([user, words], { box }) => {
  const { message } = await (await caller(box))(CA, user).catch((error) => error);
  expect(message).toMatch(words);
  expect(message).not.toContain(TOKEN);
});
