import * as fs from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { build } from "esbuild";

const EXPORTED = ["monitor/loop", "monitor/narrator", "guard/sentry", "guard/guarded-target", "fs/layout"];
const fromWorld = (name) => `export const ${name} = (...args) => world.fs.${name}(...args);`;

/** By the last part of the import that each stands in for. */
const STAND_INS = {
  world: "export let world; export function enter(next) { world = next; }",
  "clock.ts": 'import { world } from "world"; export const now = () => world.now();',
  "lock.ts": "export const acquire = async () => () => {}, isOccupied = async () => true;",
  "node:fs": [
    `import { world } from "world"; export const constants = ${JSON.stringify(fs.constants)};`,
    ...Object.keys(fs).flatMap((name) => (name.endsWith("Sync") ? fromWorld(name) : [])),
  ].join("\n"),
};

/** The real source, bundled with the disk, clock and lock of the world it `enter`s, and at most one piece replaced. */
export async function loadProduct([file, from, to] = []) {
  const setup = (bundler) => {
    bundler.onResolve({ filter: /^(world|node:fs)$|\/(clock|lock)\.ts$/ }, ({ path }) => ({
      path: basename(path),
      namespace: "stand-in",
    }));
    bundler.onLoad({ filter: /./, namespace: "stand-in" }, ({ path }) => ({ contents: STAND_INS[path] }));
    if (!file) return;
    bundler.onLoad({ filter: new RegExp(`/src/.*/${file}$`) }, ({ path }) => {
      const source = fs.readFileSync(path, "utf8");
      if (!source.includes(from)) throw new Error(`${file} no longer holds "${from}"`);
      return { contents: source.replace(from, to), loader: "ts" };
    });
  };
  const entry = ["world", ...EXPORTED.map((name) => `./${name}.ts`)].map((path) => `export * from "${path}";`);
  const { outputFiles } = await build({
    stdin: { contents: entry.join("\n"), resolveDir: "src" },
    plugins: [{ name: "simulate", setup }],
    bundle: true,
    write: false,
    format: "cjs",
    platform: "node",
  });
  const module = {};
  new Function("module", "require", outputFiles[0].text)(module, createRequire(import.meta.url));
  return module.exports;
}
