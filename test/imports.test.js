import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const folders = [...read("CONTRIBUTING.md").matchAll(/^\| `src\/(\w+)\/`/gm)].map(([, folder]) => folder);
const imports = readdirSync(new URL("../src", import.meta.url), { recursive: true })
  .filter((file) => file.includes("/") && file.endsWith(".ts"))
  .flatMap((file) =>
    [...read(`src/${file}`).matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, name]) => ({
      file,
      imported: name.startsWith(".") ? join(dirname(file), name) : name,
    })),
  );
const rank = (path) => folders.indexOf(path.split("/")[0]);

test("imports point down the table in CONTRIBUTING.md, which has every folder", () => {
  expect(imports.length).toBeGreaterThan(100);
  const wrong = ({ file, imported }) => rank(file) < 0 || (rank(imported) >= 0 && rank(imported) < rank(file));
  expect(imports.filter(wrong)).toEqual([]);
});

test("the policy and the components are pure, and so know nothing of the history", () => {
  const ofFolder = (folder) => imports.filter(({ file }) => file.startsWith(`${folder}/`));
  expect(Math.min(ofFolder("policy").length, ofFolder("components").length)).toBeGreaterThan(10);
  expect(ofFolder("policy").filter(({ imported }) => !/^(policy|components|manifest)\//.test(imported))).toEqual([]);
  const isPure = /^(components\/|manifest\/|text\.ts|duration\.ts|node:(path|crypto|net)$)/;
  expect(ofFolder("components").filter(({ imported }) => !isPure.test(imported))).toEqual([]);
});

test("no imports form a circle, not even those of types", () => {
  // Files that import nothing that is left are taken away, until only circles could remain.
  let left = imports;
  for (let before = 0; before !== left.length; ) {
    before = left.length;
    const importers = new Set(left.map(({ file }) => file));
    left = left.filter(({ imported }) => importers.has(imported));
  }
  const importedFiles = new Set(left.map(({ imported }) => imported));
  expect(left.filter(({ file }) => importedFiles.has(file))).toEqual([]);
});
