import { expect } from "vitest";
import { HostFiles } from "../../src/fs/host-files.ts";
import { checkEtcdServers } from "../../src/probe/etcd-servers.ts";
import { test } from "../support/fixture.js";
import { apiServerUsing, mockEtcd } from "../support/mock-etcd.js";
import { serve } from "../support/servers.js";

test("one server that lets it in is enough", async ({ box }) => {
  const { url } = await mockEtcd(box);
  const pod = apiServerUsing(`https://127.0.0.1:${box.port},${url}`);
  expect(await checkEtcdServers(pod, new HostFiles(box.root))).toEqual({ kind: "answers", authenticated: true });
});

test("names a wrong port, name, scheme, CA or client certificate", async ({ box }) => {
  const { url } = await mockEtcd(box);
  const notEtcd = await serve(box, (_, response) => response.end());
  const refusals = [
    [`https://127.0.0.1:${box.port}`, {}, "ECONNREFUSED"],
    [url.replace("localhost", "127.0.0.1"), {}, "is not in the cert's list"],
    [url.replace("https", "http"), {}, "http://localhost"],
    [`http://127.0.0.1:${notEtcd}`, {}, "not etcd's client port"],
    [url, { ca: "stranger" }, "self-signed certificate"],
    [url, { client: "stranger" }, "certificate"],
  ];
  for (const [servers, options, words] of refusals) {
    const answer = await checkEtcdServers(apiServerUsing(servers, options), new HostFiles(box.root));
    expect(answer).toEqual({ kind: "refuses", message: expect.stringContaining(words) });
  }
});

test("where the certificates cannot be seen, only the address is judged", async ({ box }) => {
  const { url } = await mockEtcd(box);
  const check = (servers) => checkEtcdServers(apiServerUsing(servers, { ca: "stranger" }), new HostFiles(undefined));
  expect(await check(url)).toEqual({ kind: "answers", authenticated: false });
  expect(await check(`https://127.0.0.1:${box.port}`)).toMatchObject({ kind: "refuses" });
});

test("does not judge what the pod may reach in another way", async ({ box }) => {
  const closed = `https://localhost:${box.port}`;
  for (const pod of [
    apiServerUsing(closed, { hostNetwork: false }),
    apiServerUsing(closed, { hostAliases: [] }),
    apiServerUsing(`${closed},unix:///run/kine.sock`),
  ]) {
    expect(await checkEtcdServers(pod, new HostFiles(box.root))).toMatchObject({ kind: "unknown" });
  }
});
