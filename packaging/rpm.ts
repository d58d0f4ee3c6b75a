import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bundledLicenses, layOut } from "./installed-files.ts";
import { filled, NAME, PACKAGE_VERSION, put, type Release, run } from "./release.ts";

export function writeRpm({ node, fast, out }: Release, work: string): string {
  const files = join(work, "files");
  layOut(files, node, "usr/lib/systemd/system");
  for (const [name, text] of Object.entries({ LICENSE: readFileSync("LICENSE"), ...bundledLicenses(node) })) {
    put(join(files, "usr/share/licenses", NAME, name), text);
  }
  const spec = join(work, `${NAME}.spec`);
  put(spec, filled(`rpm/${NAME}.spec`, { VERSION: PACKAGE_VERSION, NODE_VERSION: node.version, FILES: files }));

  const name = `${NAME}-${PACKAGE_VERSION}-1.${node.arch.rpm}.rpm`;
  const macros = { _topdir: work, _rpmdir: out, _rpmfilename: name, _binary_payload: fast ? "w1.gzdio" : "w6.xzdio" };
  const defines = Object.entries(macros).flatMap(([key, value]) => ["--define", `${key} ${value}`]);
  run("rpmbuild", "-bb", "--quiet", "--target", node.arch.rpm, ...defines, spec);
  return name;
}
