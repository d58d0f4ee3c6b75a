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

test("a rescue stops the failed pod under its own names, and revives under new ones", () => {
  const pod = (name, path) => ({
    ...read(TRICKY).pod,
    spec: {
      containers: [{ name, image: "real", volumeMounts: [{ name: "v", mountPath: "/v" }] }],
      volumes: [{ name: "v", hostPath: { path } }],
    },
  });
  const fallback = fallbackManifest(read(JSON.stringify(pod("old", "/7"))), 8, WHY, "fresh");
  const at = (stage) => read(rescueManifest(fallback, pod("new", "/8"), "failed", { stage, round: "1" })).pod;

  expect(at("stop")).toMatchObject({
    metadata: { uid: "failed" },
    spec: { containers: [{ name: "new", imagePullPolicy: "Never" }] },
  });
  expect(at("forget")).toMatchObject({ metadata: { uid: "fresh" }, spec: pod("old", "/7").spec });
  expect(at("revive").spec).toMatchObject({
    containers: [{ name: "old-r1", image: "real", volumeMounts: [{ name: "v-r1" }] }],
    volumes: [{ name: "v-r1" }],
  });
  expect(progressOf(at("revive")).rescueStage).toBe("revive");
  expect(progressOf({ ...at("revive"), spec: pod("edited", "/7").spec }).rescueStage).toBeUndefined();
});
