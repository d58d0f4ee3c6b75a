// Bundles the command into dist/. Each lazily loaded part is a file of its own, and nothing is left to install.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

// Kernels before 5.1 read only 127 bytes of a #! line, and this one nearly has them.
const NODE_FLAGS = [
  // A probe each second needs no optimising compiler, helper thread or large young generation, and each costs memory.
  "--no-opt --no-maglev --single-threaded --max-semi-space-size=1",
  // undici's parser is WebAssembly, whose optimising compiler would take more memory than all of undici.
  "--liftoff-only",
  // V8 takes such a process for an idle one, and would spend a third of its CPU time compacting a small heap.
  "--no-memory-reducer",
].join(" ");

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/main.ts"],
  outdir: "dist",
  bundle: true,
  // Node keeps the source text in memory. Names stay, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  alias: { "string-width": "./scripts/ascii-width.ts" },
  // undici loads this only to send a form, and it would bring half of fetch with it.
  external: ["../web/fetch/body.js"],
  loader: { ".yaml": "text" },
  // Some libraries are CommonJS, and require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
  },
  metafile: true,
  logLevel: "warning",
});
writeFileSync("dist/main.js", `#!/usr/bin/env -S node ${NODE_FLAGS}\n${readFileSync("dist/main.js", "utf8")}`);
chmodSync("dist/main.js", 0o755);
writeFileSync("dist/package.json", '{ "type": "module" }\n');

// For the image and the archive, which may have no `env -S`. The archive brings its own Node.js in bin/.
const launcher = `#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
PATH="$here/bin:$PATH" exec node ${NODE_FLAGS} "$here/main.js" "$@"
`;
writeFileSync("dist/startup-monitor", launcher, { mode: 0o755 });

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const notices = [...new Set(bundled)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((candidate) => /^licen[cs]e/i.test(candidate));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : ""}`;
});
writeFileSync("dist/THIRD-PARTY-LICENSES.txt", notices.join(`\n${"-".repeat(80)}\n`));
