/** The real source, bundled so that its disk, clock and lock are those of a simulated node. */
import * as fs from "node:fs";
import { createRequire } from "node:module";
import * as path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { memoized } from "./memoized.js";
import { QUICKER } from "./quicker.js";

const MODULES = [
  "change/roll-back",
  "status/targets",
  "change/retry",
  "store/installed-target",
  "store/layout",
  "fs/lock",
  "guard/guarded-pod",
  "guard/guarded-target",
  "guard/pause",
  "guard/records",
  "install/conflicts",
  "install/plan",
  "install/write",
  "monitor/if-unchanged",
  "monitor/loop",
  "monitor/status-log",
  "monitor/until-done",
  "policy/disk",
];

/** By the last part of the import that each stands in for. `host.node` is the node whose timeline is being played. */
const STAND_INS = {
  "clock.ts": "export const now = () => host.node.clock.now();",
  "lock.ts": `export const occupy = async () => () => {};
    export async function acquire() {
      return host.node.takeLock() ? () => {} : undefined;
    }
    export async function withLock(_, write) {
      if (!host.node.takeLock()) throw new Error("another process holds the lock");
      return write();
    }
    export const isOccupied = async () => host.node.watcher.isRunning;`,
  "node:fs": [
    `export const constants = ${JSON.stringify(fs.constants)};`,
    ...Object.keys(fs)
      .filter((name) => name.endsWith("Sync"))
      .map((name) => `export const ${name} = (a, b, c, d, e) => host.node.diskFor("${name}").${name}(a, b, c, d, e);`),
    "realpathSync.native = realpathSync;",
  ].join("\n"),
  "node-paths.ts": "export const isNodePath = () => true, mountPoints = () => [];",
  "node:path": "export const { basename, dirname, extname, isAbsolute, join, posix, relative, resolve } = host.path;",
};

const quickPath = { ...path, join: memoized(path.join, (...parts) => parts.join("\n")) };

let bundled;

/**
 * `changes` replace functions of the source, by name, and each gets the original and `host`. Before each timeline, give the
 * result's `host.node` its node.
 */
export async function loadProduct(changes = {}) {
  bundled ??= bundle();
  const wrappers = { ...QUICKER, ...changes };
  const host = { path: quickPath, wrappers };
  const wrap = Object.keys(wrappers).map((name) => `${name} = host.wrappers.${name}(${name}, host);`);
  const require = createRequire(import.meta.url);
  const globals = {
    host,
    module: {},
    require: (name) =>
      name === "node:crypto" ? { ...require(name), randomUUID: () => host.node.uid() } : require(name),
    process: { env: {}, stdout: { write() {} }, stderr: { write() {} } },
    performance: { now: () => host.node?.clock.ms ?? 0 },
    setInterval() {},
    clearInterval() {},
    Date: class extends Date {
      static now = () => host.node.clock.wall;
      constructor(time = host.node.clock.wall) {
        super(time);
      }
    },
  };
  new Function(...Object.keys(globals), [await bundled, ...wrap].join("\n"))(...Object.values(globals));
  return { ...globals.module.exports, host };
}

async function bundle() {
  const setup = (bundler) => {
    bundler.onResolve({ filter: /^node:(fs|path)$|\/(clock|lock|node-paths)\.ts$/ }, (imported) => ({
      path: path.basename(imported.path),
      namespace: "stand-in",
    }));
    bundler.onLoad({ filter: /./, namespace: "stand-in" }, (file) => ({ contents: STAND_INS[file.path] }));
  };
  const { outputFiles } = await build({
    stdin: {
      contents: MODULES.map((name) => `export * from "./${name}.ts";`).join("\n"),
      resolveDir: fileURLToPath(new URL("../../src", import.meta.url)),
    },
    plugins: [{ name: "simulate", setup }],
    loader: { ".yaml": "text" },
    packages: "external",
    bundle: true,
    write: false,
    format: "cjs",
    platform: "node",
  });
  return outputFiles[0].text;
}
