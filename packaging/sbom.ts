import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { NAME, put, type Release, run, VERSION } from "./release.ts";

interface Component {
  "bom-ref": string;
  properties?: { name: string }[];
  [field: string]: unknown;
}

interface Sbom {
  metadata: { component: Component };
  components: Component[];
  dependencies: { ref: string; dependsOn: string[] }[];
}

/** The software bill of materials, in CycloneDX: npm's list of the libraries, and the bundled Node.js. */
export function writeSbom({ node, out }: Release): string {
  const sbom: Sbom = JSON.parse(
    run("npm", "sbom", "--sbom-format=cyclonedx", "--sbom-type=application", "--package-lock-only"),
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
  sbom.dependencies.find((each) => each.ref === product["bom-ref"])?.dependsOn.push(ref);
  dropDevelopmentTools(sbom);

  const name = `${NAME}-${VERSION}-linux-${node.arch.node}.cdx.json`;
  put(join(out, name), `${JSON.stringify(sbom, null, 2)}\n`);
  return name;
}

/** npm's own --omit=dev also drops a library that both the product and a tool use, such as yaml. */
function dropDevelopmentTools(sbom: Sbom): void {
  const isTool = ({ properties }: Component): boolean =>
    properties?.some(({ name }) => name === "cdx:npm:package:development") ?? false;
  sbom.components = sbom.components.filter((component) => !isTool(component));
  const kept = new Set([sbom.metadata.component, ...sbom.components].map((component) => component["bom-ref"]));
  sbom.dependencies = sbom.dependencies
    .filter(({ ref }) => kept.has(ref))
    .map(({ ref, dependsOn }) => ({ ref, dependsOn: dependsOn.filter((other) => kept.has(other)) }));
}
