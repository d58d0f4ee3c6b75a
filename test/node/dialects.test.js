import { afterAll, beforeAll, expect, test } from "vitest";
import { fallbackManifest } from "../../src/manifest/fallback.ts";
import { parseManifest } from "../../src/manifest/parse.ts";
import { ANNOTATED_AS, annotatedAs, SAVED_AS, TRICKY } from "../support/dialects.js";
import { startControlPlane } from "./support/control-plane.js";
import { MANIFESTS, NODE, RealNode } from "./support/real-node.js";

const MESSAGE = "Error: \"quoted\" # not a comment: {a: [b]} \\ é 😀 'x'";
const DIALECTS = [
  ...Object.entries(SAVED_AS).map(([name, save]) => [name, (pod) => save(TRICKY.replace("NAME", pod))]),
  ...Object.keys(ANNOTATED_AS).map((shape) => [
    `annotations-${shape}`,
    (pod) => annotatedAs(shape).replace("NAME", pod),
  ]),
];

let node;
beforeAll(async () => {
  node = await RealNode.start();
  await startControlPlane(node);
  for (const [name, write] of DIALECTS) {
    const why = { reason: "CrashLooping", message: MESSAGE };
    node.write(`${MANIFESTS}/${name}-original.yaml`, write(`${name}-original`));
    node.write(
      `${MANIFESTS}/${name}-fallback.yaml`,
      fallbackManifest(parseManifest(Buffer.from(write(`${name}-fallback`))), 2, why, name),
    );
  }
});
afterAll(() => node?.stop());

test.for(DIALECTS)("the kubelet reads a fallback as it does its original: %s", async ([name]) => {
  const mirror = (role) =>
    node.until(`the ${role}'s mirror pod`, () => node.get("pod", `${name}-${role}-${NODE}`), 120_000);
  const [original, fallback] = [await mirror("original"), await mirror("fallback")];
  expect(original.spec.volumes[0].downwardAPI.defaultMode).toBe(0o640);
  expect(fallback.spec).toEqual(original.spec);
  expect(fallback.metadata.labels).toEqual(original.metadata.labels);
  expect(fallback.metadata.annotations["startup-monitor.static-pods.openshift.io/fallback-message"]).toBe(MESSAGE);
});
