import { parse, stringify } from "yaml";
import { Inventory } from "../../src/tracked/inventory.ts";

/** A pod that sees the sandbox's folder `etc` as /conf, and each of `mounts` (container path to sandbox path). */
export function podReading(box, args, mounts = {}, container = {}) {
  const all = Object.entries({ "/conf": "etc", ...mounts });
  const volumeMounts = all.map(([mountPath], index) => ({ name: `v${index}`, mountPath }));
  return {
    metadata: { name: "web" },
    spec: {
      containers: [{ name: "web", command: ["web", ...args], volumeMounts, ...container }],
      volumes: all.map(([, path], index) => ({ name: `v${index}`, hostPath: { path: box.path(path) } })),
    },
  };
}

export function inventoryIn(box, settings) {
  return new Inventory({ manifestsFolder: box.path("manifests"), ...settings });
}

/** A manifest of the stand-in operand that mounts `etc/config` and `etc/extra`. Unless it `reads`, it ignores both. */
export function manifestReading(box, { flags = [], reads = true, ...rest } = {}) {
  const paths = ["config", "extra"].map((name) => ({ name, path: box.path("etc", name) }));
  const volumeMounts = paths.map(({ name, path }) => ({ name, mountPath: path }));
  const pod = parse(
    box.pod({ flags: [...(reads ? [`--config-file=${paths[0].path}`] : []), ...flags], volumeMounts, ...rest }),
  );
  pod.spec.volumes = paths.map(({ name, path }) => ({ name, hostPath: { path } }));
  return stringify(pod);
}
