import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { NAME, put, type Release, run, VERSION } from "./release.ts";

/** One folder, to be unpacked in /opt. */
export function writeArchive({ node, fast, out }: Release, work: string): string {
  const top = join(work, NAME);
  cpSync("dist", top, { recursive: true });
  for (const name of ["LICENSE", "README.md", "CHANGELOG.md", "docs", "manifests"])
    cpSync(name, join(top, name), { recursive: true });
  put(join(top, "bin/node"), readFileSync(node.path), 0o755);
  put(join(top, "bin/node.LICENSE"), readFileSync(node.license));

  const name = `${NAME}-${VERSION}-linux-${node.arch.node}.tar.gz`;
  const gzip = `--use-compress-program=gzip -n -${fast ? 1 : 6}`;
  run("tar", "--owner=0", "--group=0", "--sort=name", gzip, "-C", work, "-cf", join(out, name), NAME);
  return name;
}
