import { once } from "node:events";
import { connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { forwardedAddresses, hasListenerOnOneAddress } from "../../src/surge/addresses.ts";
import { Forwarder, hasReusePort } from "../../src/surge/forwarder.ts";
import { test } from "../support/fixture.js";
import { serve } from "../support/servers.js";

async function forwarding(box, surgePort) {
  const port = await serve(box, (_, response) => response.end("real"), { host: "127.0.0.2" });
  const forwarder = new Forwarder(port, surgePort);
  box.onEnd(() => forwarder.close());
  await forwarder.listenOn(["127.0.0.1", "192.0.2.99"]);
  return { forwarder, port, url: `http://127.0.0.1:${port}` };
}

test("a request in flight finishes after the hand-back, and no new one is taken", async ({ box }) => {
  const waiting = [];
  const { forwarder, url, port } = await forwarding(box, await serve(box, (_, response) => waiting.push(response)));
  const asking = fetch(url);
  await until("the request", () => waiting.length > 0);
  forwarder.stopListening();
  await expect(once(connect(port, "127.0.0.1"), "connect")).rejects.toThrow("ECONNREFUSED");
  expect(forwarder.hasClients).toBe(true);
  waiting[0].setHeader("connection", "close").end("surge");
  expect(await (await asking).text()).toBe("surge");
  await until("the connection to end", () => !forwarder.hasClients);
});

test("all that the surge pod sent before it closed reaches a slow client", async ({ box }) => {
  const sent = Buffer.alloc(8 * 2 ** 20, "x");
  const surge = createServer((socket) => socket.end(sent)).listen(0, "127.0.0.1");
  box.onEnd(() => surge.close());
  await once(surge, "listening");
  const { port } = await forwarding(box, surge.address().port);
  expect((await buffer(connect(port, "127.0.0.1"))).length).toBe(sent.length);
});

test("the real server gets the clients of a surge pod that has died", async ({ box }) => {
  const { url } = await forwarding(box, await freePort());
  expect(await (await fetch(url)).text()).toBe("real");
});

test("the address at which the real server calls itself is never forwarded", () => {
  const of = (...addresses) => forwardedAddresses({ all: addresses.map((address) => ({ address })) });
  expect(of("127.0.0.1", "::1", "10.0.0.1", "fe80::1", "fd00::1")).toEqual([
    "10.0.0.1",
    "fd00::1",
    "127.0.0.1",
    "127.0.1.1",
  ]);
  expect(of("127.0.0.1", "127.0.0.2", "10.0.0.1")).toEqual(["10.0.0.1", "127.0.1.1"]);
});

test("a listener on one address is told from none", async ({ box }) => {
  expect(hasListenerOnOneAddress(await serve(box, () => {}))).toBe(true);
  expect(hasListenerOnOneAddress(await freePort())).toBe(false);
});

test("reusePort came with Node.js 22.12 and 23.1", () => {
  const versions = ["20.20.2", "22.11.0", "22.12.0", "23.0.0", "23.1.0", "24.0.0"];
  expect(versions.filter((version) => hasReusePort(version))).toEqual(["22.12.0", "23.1.0", "24.0.0"]);
});
