import * as fs from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { manualPage } from "./manual-page.ts";
import { NAME, type NodeBinary, put, run } from "./release.ts";

const UNIT = "startup-monitor-guard.service";

/** What the .deb and the .rpm both install. The two families keep systemd's units in different folders. */
export function layOut(root: string, node: NodeBinary, unitFolder: string): void {
  const at = (path: string): string => join(root, path);
  const copy = (from: string, to: string): void => fs.cpSync(from, at(to), { recursive: true });
  const [lib, doc] = [`usr/lib/${NAME}`, `usr/share/doc/${NAME}`];

  copy("dist", lib);
  copy("manifests", `usr/share/${NAME}/manifests`);
  for (const name of ["README.md", "docs"]) copy(name, `${doc}/${name}`);
  // The launcher runs this with the bundled Node.js. Its #! line would make the package depend on another.
  put(at(`${lib}/main.js`), fs.readFileSync("dist/main.js", "utf8").replace(/^#!.*\n/, ""));
  put(at(`${lib}/bin/node`), fs.readFileSync(node.path), 0o755);
  fs.rmSync(at(`${lib}/THIRD-PARTY-LICENSES.txt`));
  fs.mkdirSync(at("usr/bin"));
  fs.symlinkSync(`../lib/${NAME}/${NAME}`, at(`usr/bin/${NAME}`));

  const unit = fs.readFileSync(`manifests/${UNIT}`, "utf8");
  put(at(`${unitFolder}/${UNIT}`), unit.replaceAll(`/opt/${NAME}/${NAME}`, `/usr/bin/${NAME}`));
  put(at(`etc/default/${NAME}`), fs.readFileSync("packaging/default"));

  const command = (...args: string[]): string => run(at(`usr/bin/${NAME}`), ...args);
  put(at(`usr/share/bash-completion/completions/${NAME}`), command("completion"));
  put(at(`usr/share/man/man8/${NAME}.8.gz`), gzipSync(manualPage(command), { level: 9 }));
  // The checkout's modes depend on the umask of whoever made it.
  run("chmod", "-R", "u+w,go=u-w", root);
}

/** The licences of what is bundled, by the name of their file in a package. */
export function bundledLicenses(node: NodeBinary): Record<string, string> {
  return {
    "THIRD-PARTY-LICENSES.txt": fs.readFileSync("dist/THIRD-PARTY-LICENSES.txt", "utf8"),
    "NODE-LICENSE.txt": fs.readFileSync(node.license, "utf8"),
  };
}
