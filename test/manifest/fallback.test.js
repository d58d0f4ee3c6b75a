import fc from "fast-check";
import { expect, test } from "vitest";
import { fallbackNote } from "../../src/manifest/annotations.ts";
import { cause } from "../../src/manifest/cause.ts";
import {
  fallbackManifest,
  progressOf,
  rescueManifest,
  withoutFallbackAnnotations,
} from "../../src/manifest/fallback.ts";
import { parseManifest } from "../../src/manifest/parse.ts";
import { allContainers, lastingContainers } from "../../src/manifest/pod.ts";
import { ANNOTATED_AS, annotatedAs, SAVED_AS, TRICKY } from "../support/dialects.js";

const WHY = cause("CrashLooping", "Error: unknown flag");
const read = (contents) => parseManifest(Buffer.from(contents));
const JSON_POD = JSON.stringify(read(TRICKY).pod);

const SHAPES = [
  ...Object.entries(SAVED_AS).map(([name, save]) => [name, save(TRICKY)]),
  ...Object.keys(ANNOTATED_AS).map((shape) => [`annotations: ${shape}`, annotatedAs(shape)]),
  ["JSON", JSON_POD],
  [
    "annotations that labels alias",
    TRICKY.replace("labels: &labels {", "annotations: &shared {").replace("spec:\n", "  labels: *shared\nspec:\n"),
  ],
];

test.for(SHAPES)("a fallback is the same pod with its note: %s", ([, contents]) => {
  const older = read(contents);
  const fallback = read(fallbackManifest(older, 8, WHY));
  expect([fallback.digest, fallbackNote(fallback.pod)]).toEqual([older.digest, { forRevision: 8, cause: WHY }]);
  expect(fallbackNote(read(withoutFallbackAnnotations(fallback.bytes)).pod)).toBeUndefined();
});

test.for([TRICKY, SAVED_AS.crlf(TRICKY), annotatedAs("block"), annotatedAs("flow"), JSON_POD])(
  "nothing else in the text changes (%#)",
  (text) => {
    expect(withoutFallbackAnnotations(fallbackManifest(read(text), 8, WHY)).toString()).toBe(text);
  },
);

test("JSON stays JSON, with its large numbers, and gets the new UID", () => {
  const text = JSON_POD.replace('"spec":{', '"spec":{"big":9007199254740993,').replace(
    '"metadata":{',
    '"metadata":{"uid":"old",',
  );
  const fallback = fallbackManifest(read(text), 8, WHY, "new").toString();
  expect([JSON.parse(fallback).metadata.uid, fallback.includes("9007199254740993")]).toEqual(["new", true]);
});

test("no text in a message changes a manifest's structure, or passes 4 KiB", () => {
  const unit = fc.oneof(
    fc.string({ unit: "binary", maxLength: 1 }),
    fc.constantFrom(..."\"'\\\n\r\t#:{}[]&*!|>%\0\x1b\x85\u2028\uFEFF", "\ud800", "\n---\n"),
  );
  const property = fc.property(
    fc.string({ unit }),
    fc.constantFrom(1, 2000),
    fc.constantFrom(TRICKY, JSON_POD),
    (text, times, manifest) => {
      const why = cause("NotReady", text.repeat(times));
      const bytes = fallbackManifest(read(manifest), 8, why);
      const { digest, pod } = read(bytes);
      expect([digest, fallbackNote(pod).cause, bytes[0]]).toEqual([read(manifest).digest, why, manifest.charCodeAt(0)]);
      expect(Buffer.byteLength(why.message) <= 4096 && why.message.isWellFormed()).toBe(true);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
});

const podOf = (spec, metadata = {}) => ({ apiVersion: "v1", kind: "Pod", metadata: { name: "p", ...metadata }, spec });
const stageOf = (stage, wanted, stuck, round = "1") =>
  read(rescueManifest(Buffer.from(JSON.stringify(wanted)), stuck, "stuck", { stage, round })).pod;
const container = (name, more = {}) => ({ name, image: `image-of-${name}`, ...more });

test("a rescue stops and revives under the stuck pod's names", () => {
  const pod = (name, path) =>
    podOf({
      containers: [{ name, image: "real", volumeMounts: [{ name: "v", mountPath: "/v" }] }],
      volumes: [{ name: "v", hostPath: { path } }],
    });
  const fallback = read(fallbackManifest(read(JSON.stringify(pod("old", "/7"))), 8, WHY, "fresh")).pod;
  const at = (stage) => stageOf(stage, fallback, pod("new", "/8"));

  expect(at("stop")).toMatchObject({
    metadata: { uid: "stuck" },
    spec: { containers: [{ name: "new", imagePullPolicy: "Never" }] },
  });
  expect(at("forget")).toMatchObject({ metadata: { uid: "fresh" }, spec: pod("old", "/7").spec });
  expect(at("revive").spec).toMatchObject({
    containers: [{ name: "new", image: "real", volumeMounts: [{ name: "v-r1" }] }],
    volumes: [{ name: "v-r1" }],
  });
  expect(progressOf(at("revive")).rescueStage).toBe("revive");
  expect(progressOf({ ...at("revive"), spec: pod("edited", "/7").spec }).rescueStage).toBeUndefined();
});

test("each round revives with resources of its own, and keeps the wanted ones", () => {
  const wanted = podOf({ containers: [container("a", { resources: { limits: { memory: "1Gi" } } })] });
  const [first, second] = ["1", "2"].map((round) => stageOf("revive", wanted, wanted, round).spec.containers[0]);
  expect(first.resources).not.toEqual(second.resources);
  expect(first.resources.limits.memory).toBe("1Gi");
});

test("a manifest that pins the stuck pod's UID is forgotten under another", () => {
  const wanted = podOf({ containers: [container("a")] }, { uid: "stuck" });
  expect(stageOf("forget", wanted, wanted).metadata.uid).not.toBe("stuck");
});

test("where the stuck pod has too few names, the probed container gets one", () => {
  const readinessProbe = { tcpSocket: { port: 1 } };
  const wanted = podOf({ containers: [container("helper"), container("server", { readinessProbe })] });
  const { containers } = stageOf("revive", wanted, podOf({ containers: [container("helper")] })).spec;
  expect(containers).toMatchObject([{ name: "helper", image: "image-of-server" }]);
});

test("under the stuck UID, every stage is valid and has the stuck pod's lasting containers and no new name", () => {
  const pods = fc
    .tuple(
      fc.shuffledSubarray([..."abcde"], { minLength: 1 }),
      fc.infiniteStream(fc.nat(2)),
      fc.constantFrom("/1", "/2"),
    )
    .map(([names, kinds, path]) => {
      const spec = { containers: [], initContainers: [], volumes: [] };
      const annotations = {};
      for (const [index, name] of names.entries()) {
        const kind = index === 0 ? 0 : kinds.next().value;
        const more = { volumeMounts: [{ name, mountPath: "/v" }], restartPolicy: kind === 2 ? "Always" : undefined };
        spec[kind === 0 ? "containers" : "initContainers"].push(container(name, more));
        spec.volumes.push({ name, hostPath: { path } });
        annotations[`container.apparmor.security.beta.kubernetes.io/${name}`] = "unconfined";
      }
      return podOf(spec, { annotations });
    });
  const namesOf = (items) => items.map(({ name }) => name).toSorted();
  const lasting = (pod) => [namesOf(pod.spec.containers), namesOf(lastingContainers(pod))];
  const property = fc.property(pods, pods, fc.constantFrom("stop", "revive"), (wanted, stuck, stage) => {
    const pod = stageOf(stage, wanted, stuck);
    const names = namesOf(allContainers(pod));
    expect(lasting(pod)).toEqual(lasting(stuck));
    expect(namesOf(allContainers(stuck))).toEqual(expect.arrayContaining(names));
    const mounts = allContainers(pod).flatMap(({ volumeMounts = [] }) => volumeMounts);
    expect(namesOf(pod.spec.volumes)).toEqual(expect.arrayContaining(namesOf(mounts)));
    const profiled = Object.keys(pod.metadata.annotations).flatMap((key) => key.match(/apparmor.*\/(.*)/)?.[1] ?? []);
    expect(names).toEqual(expect.arrayContaining(profiled));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
