/** Lets a copy read other contents at a file's path, while the live pod goes on seeing the file itself. */
import { chmodSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { type Permissions, writeFlushed } from "../fs/atomic.ts";
import type { Container, Pod } from "../manifest/pod.ts";
import { withStagedFolder } from "./copy-files.ts";

const VOLUME = "startup-monitor-staged";

export interface StagedFile {
  path: string;
  contents: Buffer;
  permissions: Permissions;
  /** Where the pod's containers see it. */
  places: { container: Container; containerPath: string }[];
}

/** `use` is given the pod with the staged file mounted over each of those places, and that file's path. */
export function withStagedFile<Result>(
  manifestsDir: string,
  pod: Pod,
  { path, contents, permissions: { mode, owner }, places }: StagedFile,
  use: (pod: Pod, staged: string) => Promise<Result>,
): Promise<Result> {
  const fill = (folder: string): void => {
    // The file may be a key that only its own folder kept from others.
    chmodSync(folder, 0o700);
    writeFlushed(join(folder, basename(path)), contents, mode, owner);
  };
  return withStagedFolder(manifestsDir, fill, (folder) => {
    const staged = join(folder, basename(path));
    const volumes = [...(pod.spec.volumes ?? []), { name: VOLUME, hostPath: { path: staged, type: "File" } }];
    const containers = pod.spec.containers.map((container) => withMounts(container, places));
    return use({ ...pod, spec: { ...pod.spec, containers, volumes } }, staged);
  });
}

function withMounts(container: Container, places: StagedFile["places"]): Container {
  const paths = new Set(
    places.flatMap((place) => (place.container.name === container.name ? place.containerPath : [])),
  );
  const others = (container.volumeMounts ?? []).filter(({ mountPath }) => !paths.has(posix.resolve("/", mountPath)));
  const staged = [...paths].map((mountPath) => ({ name: VOLUME, mountPath, readOnly: true }));
  return { ...container, volumeMounts: [...others, ...staged] };
}
