import { describe, expect, test } from "vitest";
import { fallbackManifest } from "../../src/manifest/fallback.ts";
import { parseManifest } from "../../src/manifest/parse.ts";
import { SAVED_AS, TRICKY } from "../support/dialects.js";

const CLEAN = TRICKY.replace("NAME", "web");
const read = (contents) => parseManifest(Buffer.from(contents));

describe("parseManifest", () => {
  test("reads scalars as go-yaml does", () => {
    const { spec } = read(CLEAN).pod;
    expect(spec).toMatchObject({ hostNetwork: true, enableServiceLinks: false, terminationGracePeriodSeconds: 2 });
    expect(spec.volumes[0].downwardAPI.defaultMode).toBe(0o640);
    expect(spec.containers[1].env.slice(2, 5).map(({ value }) => value)).toEqual(["2026-01-05", "1:30", "."]);
  });

  test.for(Object.entries(SAVED_AS))("reads a file saved as %s as the clean one", ([, save]) => {
    expect(read(save(CLEAN)).digest).toBe(read(CLEAN).digest);
  });

  test("reads JSON, with or without a byte-order mark, as the same pod", () => {
    const { pod, digest } = read(CLEAN);
    for (const json of [JSON.stringify(pod), `\uFEFF${JSON.stringify(pod, null, "\t")}`]) {
      expect(read(json).digest).toBe(digest);
    }
  });

  test("takes tabs and loose indentation where go-yaml does", () => {
    const text = CLEAN.replace("two lines,", "two lines,\n        \ttabbed").replace(
      "value: . }",
      'value: "a\nb" }\t# why',
    );
    const { env } = read(text).pod.spec.containers[0];
    expect([env[0].value, env[4].value]).toEqual([expect.stringContaining("\n\ttabbed\n"), "a b"]);
  });

  const bomb = [..."abcdefghi"]
    .map((key, index, keys) => `${key}: &${key} [${Array(9).fill(index ? `*${keys[index - 1]}` : "x")}]`)
    .join("\n");

  test.for([
    ["only a comment", "# nothing\n", "the file is empty"],
    ["a tab", CLEAN.replace("  hostNetwork", "\thostNetwork"), "line 9: Tabs"],
    ["a tab before a comment", CLEAN.replace("  hostNetwork", "\t# why\n  hostNetwork"), "line 9: Tabs"],
    ["a tab on an empty line", CLEAN.replace("  hostNetwork", "\t\n  hostNetwork"), "line 9: Tabs"],
    ["a tab after a dash", CLEAN.replace("- { name: DOT", "-\t{ name: DOT"), "line 30: Tabs"],
    ["a quote that is never closed", CLEAN.replace("name: main", 'name: "main'), "line 15: Missing closing"],
    ["an unquoted star", "a: b\npassword: *s3cret", "line 2: an alias"],
    ["an unquoted bar", "password: |s3cret", "line 1"],
    ["Latin-1", Buffer.from(`# café\n${CLEAN}`, "latin1"), "line 1: not UTF-8"],
    ["the zeros that a power cut leaves", `${CLEAN}\0\0`, "a control character"],
    ["JSON that is cut off", '{"kind":\n"Pod", "token": "s3cret', "line 2: not valid JSON"],
    ["JSON with a stray word", '{"token": s3cret}', "line 1: not valid JSON"],
    ["a no-break space", CLEAN.replace("kind: Pod", "kind:\u00A0Pod"), "a no-break space"],
    ["a Markdown fence", "```yaml\nkind: Pod\n```\n", "line 1: a Markdown fence"],
    ["a comment above JSON", '// why\n{"kind": "Pod"}', "line 1: a comment begins with #"],
    ["a field that is missing", CLEAN.replace("name: main", "name:"), "spec.containers[0].name is missing"],
    ["another kind", CLEAN.replace("kind: Pod", "kind: Deployment"), "kind must be Pod"],
    [
      "no containers",
      "apiVersion: v1\nkind: Pod\nmetadata: { name: a }\nspec: { containers: [] }",
      "spec.containers must list",
    ],
    ["10 MiB", CLEAN.padEnd(10 * 2 ** 20), "10 MiB"],
    ["an alias bomb", bomb, "alias"],
    ["deep flow nesting", `a: ${"[".repeat(1000)}`, "deeper than 100"],
    ["deep JSON nesting", `${'{"a":'.repeat(1000)}1${"}".repeat(1000)}`, "deeper than 100"],
    ["deep block nesting", `${"- ".repeat(1000)}a`, "deeper than 100"],
    ["an alias to itself", "a: &a [*a]", "deeper than 100"],
  ])("names %s, and quotes nothing", ([, contents, words]) => {
    expect(read(contents).problem).toContain(words);
    expect(read(contents).problem).not.toContain("s3cret");
  });
});

test.for([
  ["0o36", 30],
  ["036", 30],
  ["-0x1E", -30],
  ["0b1_1", 3],
  ["08", 8],
  ["3e1", 30],
  ["12e4567", "12e4567"],
  ["!!str 1", "1"],
  ["!!binary aGk=", "hi"],
  ["{ a: 1, <<: [{ a: 2, b: 2 }, { b: 3, c: 3 }], c: 4 }", { a: 2, b: 2, c: 4 }],
  ["[&a 1, &b [*a], &a 2, *b, *a]", [1, [1], 2, [1], 2]],
])("reads %s as go-yaml does", ([text, value]) => {
  expect(read(`${CLEAN}other: ${text}`).pod.other).toEqual(value);
});

describe("the limits", () => {
  const withList = (items) => `${CLEAN}list:\n${"- a\n".repeat(items)}`;

  test.for([
    ["a list of 9 MiB", withList(2_300_000), "512 KiB"],
    ["a long list of short items", withList(10_000), "15000 YAML tokens"],
    ["JSON", JSON.stringify({ list: Array(20_000).fill(1) }), "15000 YAML tokens"],
    ["one value of many lines", `a: |\n${" b\n".repeat(30_000)}`, "15000 YAML tokens"],
    ["aliases of a long value", `a: &a ${"b".repeat(100_000)}\nc: [${Array(9).fill("*a")}]`, "aliases"],
    ["many loose brackets", `a:\n${"  - [\nb]\n".repeat(1000)}`, "not indented"],
  ])("%s is too large, which is no verdict on it", ([, contents, words]) => {
    expect(read(contents)).toMatchObject({ kind: "invalid", tooLarge: true, problem: expect.stringContaining(words) });
  });

  test("what the kubelet refuses too is plainly invalid", () => {
    for (const contents of [CLEAN.padEnd(10 * 2 ** 20), CLEAN.replace("name: main", 'name: "main')]) {
      expect(Object.keys(read(contents))).toEqual(["kind", "bytes", "problem"]);
    }
  });

  test("the fallback to a manifest of the largest size can be read", () => {
    const largest = read(`${CLEAN}#`.padEnd(512 * 1024, "a"));
    const fallback = fallbackManifest(largest, 2, { reason: "CrashLooping", message: "a".repeat(4096) });
    expect(read(fallback)).toMatchObject({ kind: "valid", digest: largest.digest });
  });
});
