import { describe, expect, test } from "vitest";
import { parseManifest } from "../../src/manifest/parse.ts";
import { validate } from "../../src/manifest/validate.ts";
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
    ["deep flow nesting", `a: ${"[".repeat(100_000)}`, "deeper than 100"],
    ["deep JSON nesting", `${'{"a":'.repeat(5000)}1${"}".repeat(5000)}`, "deeper than 100"],
    ["deep block nesting", `${"- ".repeat(100_000)}a`, "deeper than 100"],
    ["an alias to itself", "a: &a [*a]", "deeper than 100"],
  ])("names %s, and quotes nothing", ([, contents, words]) => {
    expect(read(contents).problem).toContain(words);
    expect(read(contents).problem).not.toContain("s3cret");
  });
});

test.for([
  ["value: 1:30", "value: 90", "spec.containers[0].env[3].value must be text"],
  ['revision: "1"', "revision: 1", "metadata.labels.revision must be text"],
  [
    "value: 1:30",
    "valueFrom: { secretKeyRef: { name: a } }",
    "spec.containers[0].env[3].valueFrom.secretKeyRef refers",
  ],
  ["  - name: facts", "  - { name: a, configMap: { name: a } }\n  - name: facts", "spec.volumes[0].configMap refers"],
  ["  - name: facts", "  - { name: a, persistentVolumeClaim: {} }\n  - name: facts", "persistentVolumeClaim refers"],
  ["name: second", "name: second\n    resources: { limits: { memory: 512MB } }", "limits.memory must be a quantity"],
  ["name: second", "name: second\n    resources: { limits: { cpu: 1.2.3 } }", "limits.cpu must be a quantity"],
  ["name: second", 'name: second\n    resources: { requests: { cpu: " " } }', "requests.cpu must be a quantity"],
  ["name: second", "name: second\n    livenessProbe: { periodSeconds: 10s }", "periodSeconds must be a number"],
  ["name: second", "name: main", "two containers named main"],
  ["name: web ", "name: ../web ", "metadata.name must be"],
])("the kubelet would refuse %s as %s", ([from, to, words]) => {
  expect(validate(read(CLEAN).pod)).toBeUndefined();
  expect(validate(read(CLEAN.replace(from, to)).pod, "v1.34.3")).toContain(words);
});

test.for([1, 0.5, "100m", "1.5Gi", "+2k", "1e3", "12E-1", "1."])("the kubelet takes the quantity %s", (cpu) => {
  const containers = [{ name: "web", image: "web", resources: { requests: { cpu } } }];
  expect(validate({ metadata: { name: "web" }, spec: { containers } })).toBeUndefined();
});
