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

test("the policy imports nothing but itself, the components and the manifest", () => {
  const ofPolicy = imports.filter(({ file }) => file.startsWith("policy/"));
  expect(ofPolicy.length).toBeGreaterThan(10);
  expect(ofPolicy.filter(({ imported }) => !/^(policy|components|manifest)\//.test(imported))).toEqual([]);
});
