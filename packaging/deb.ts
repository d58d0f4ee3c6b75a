import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { bundledLicenses, layOut } from "./installed-files.ts";
import { DATE, filled, NAME, PACKAGE_VERSION, put, type Release, run } from "./release.ts";

const MAINTAINER = process.env.DEB_MAINTAINER ?? "The startup-monitor authors <startup-monitor@example.com>";

export function writeDeb({ node, fast, out }: Release, work: string): string {
  const root = join(work, "root");
  const doc = join(root, "usr/share/doc", NAME);
  layOut(root, node, "lib/systemd/system");
  const values = {
    VERSION: PACKAGE_VERSION,
    ARCH: node.arch.deb,
    GLIBC: node.glibc,
    MAINTAINER,
    DATE: DATE.toUTCString().replace("GMT", "+0000"),
    SIZE: String(Number.parseInt(run("du", "--apparent-size", "-sk", root), 10)),
  };
  for (const [name, text] of Object.entries(bundledLicenses(node))) put(join(doc, name), text);
  put(join(doc, "copyright"), readFileSync("packaging/deb/copyright"));
  put(join(doc, "changelog.gz"), gzipSync(filled("deb/changelog", values), { level: 9 }));
  put(join(root, "usr/share/lintian/overrides", NAME), readFileSync("packaging/deb/lintian-overrides"));

  // For `dpkg --verify`. dpkg keeps the sums of configuration files itself.
  const md5sums = run("env", "-C", root, "find", "lib", "usr", "-type", "f", "-exec", "md5sum", "{}", "+");
  put(join(root, "DEBIAN/md5sums"), md5sums);
  put(join(root, "DEBIAN/control"), filled("deb/control", values));
  put(join(root, "DEBIAN/conffiles"), `/etc/default/${NAME}\n`);
  for (const script of ["postinst", "prerm", "postrm"]) {
    put(join(root, "DEBIAN", script), readFileSync(`packaging/deb/${script}`), 0o755);
  }

  const name = `${NAME}_${PACKAGE_VERSION}_${node.arch.deb}.deb`;
  run("dpkg-deb", "--root-owner-group", ...(fast ? ["-Zgzip", "-z1"] : ["-Zxz"]), "--build", root, join(out, name));
  return name;
}
