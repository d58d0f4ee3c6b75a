import { status } from "@grpc/grpc-js";
import { expect } from "vitest";
import { HEALTH_PROTO } from "../../src/probe/grpc-probe.ts";
import { runManifestProbes } from "../../src/probe/manifest-probes.ts";
import { test } from "../support/fixture.js";
import { serveGrpc } from "../support/mock-runtime.js";
import { serve } from "../support/servers.js";

function probe(grpc, timeoutMs = 20_000) {
  const pod = { metadata: { name: "web" }, spec: { containers: [{ name: "web", readinessProbe: { grpc } }] } };
  return runManifestProbes(pod, { timeoutMs, addresses: async () => ["127.0.0.1"] });
}

test("only SERVING passes", async ({ box }) => {
  const answers = { "": { status: "SERVING" }, store: { status: "NOT_SERVING" }, slow: new Promise(() => {}) };
  const { port } = await serveGrpc(
    box,
    "127.0.0.1:0",
    [HEALTH_PROTO],
    (_, { service }) => answers[service] ?? Promise.reject({ code: status.NOT_FOUND, details: "unknown service" }),
  );
  const failure = (words) => ({ contact: "answered", cause: { message: expect.stringContaining(words) } });
  expect(await probe({ port })).toEqual({ kind: "healthy", identified: false });
  expect(await probe({ port, service: "store" })).toMatchObject(failure("answered NOT_SERVING"));
  expect(await probe({ port, service: "other" })).toMatchObject(failure("unknown service"));
  expect(await probe({ port, service: "slow" }, 300)).toMatchObject({ contact: "hung" });
});

test("a closed port is told from a server that does not speak gRPC", async ({ box }) => {
  expect(await probe({ port: box.port })).toMatchObject({ contact: "refused" });
  const port = await serve(box, (_, response) => response.end());
  expect(await probe({ port })).toMatchObject({ contact: "answered" });
});
