import { renameSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fallbackManifest } from "../../src/manifest/fallback.ts";
import { parseManifest } from "../../src/manifest/parse.ts";
import { ANNOTATED_AS, annotatedAs, SAVED_AS, TRICKY } from "../support/dialects.js";
import { ACCEPTED, API_REFERENCES, REFUSED } from "../support/validity.js";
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

test("the kubelet accepts and refuses the manifests that validation is tested on", async () => {
  const cases = [
    ...ACCEPTED.map((text) => ({ text, verdict: "accepted" })),
    ...[...REFUSED, ...API_REFERENCES].map(([text]) => ({ text, verdict: "refused" })),
  ];
  for (const [index, { text }] of cases.entries()) {
    // The kubelet must never see a file that is still empty.
    node.write(`${MANIFESTS}/.case`, text.replace("NAME", `case-${index}`));
    renameSync(node.path(`${MANIFESTS}/.case`), node.path(`${MANIFESTS}/case-${index}.yaml`));
  }
  const observed = await node.until("a verdict on each", () => {
    const log = node.read("/var/log/kubelet.log");
    const verdictOn = (index) =>
      (log.includes(`"default/case-${index}-`) && "accepted") || (log.includes(`/case-${index}.yaml`) && "refused");
    const all = cases.map(({ text }, index) => ({ text, verdict: verdictOn(index) }));
    return all.every(({ verdict }) => verdict) && all;
  });
  expect(observed).toEqual(cases);
});
