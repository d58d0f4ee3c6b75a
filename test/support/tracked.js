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
