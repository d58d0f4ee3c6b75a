import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { NAME, put, type Release, run, VERSION } from "./release.ts";

/** The software bill of materials, in CycloneDX: npm's list of the libraries, and the bundled Node.js. */
export function writeSbom({ node, out }: Release): string {
  const sbom = JSON.parse(
    run("npm", "sbom", "--sbom-format=cyclonedx", "--sbom-type=application", "--omit=dev", "--package-lock-only"),
  );
  const { component: product } = sbom.metadata;
  // npm names it after the checkout's folder.
  product.name = NAME;
  const ref = `node@${node.version}`;
  sbom.components.push({
    "bom-ref": ref,
    type: "platform",
    name: "node",
    version: node.version,
    purl: `pkg:generic/${ref}`,
    cpe: `cpe:2.3:a:nodejs:node.js:${node.version}:*:*:*:*:*:*:*`,
    hashes: [{ alg: "SHA-256", content: createHash("sha256").update(readFileSync(node.path)).digest("hex") }],
    licenses: [{ license: { id: "MIT" } }],
  });
  sbom.dependencies.find((each: { ref: string }) => each.ref === product["bom-ref"]).dependsOn.push(ref);

  const name = `${NAME}-${VERSION}-linux-${node.arch.node}.cdx.json`;
  put(join(out, name), `${JSON.stringify(sbom, null, 2)}\n`);
  return name;
}
