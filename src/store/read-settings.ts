import { type DataSettings, dataSettingsOf } from "../components/data.ts";
import { programOf } from "../components/program.ts";
import { HostFiles } from "../fs/host-files.ts";
import { isNodePath } from "../fs/node-paths.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Layout } from "./layout.ts";

const OWN_ROOT = new HostFiles("/");

/** A pod's data settings, with the keys that its files name now. `others` are other revisions of the same pod. */
export function readDataSettings(pod: Pod, others: Pod[], layout: Layout, host?: HostFiles): DataSettings {
  return dataSettingsOf(pod, {
    like: others.find((other) => programOf(other)),
    readHostFile: (path) => readHostFile(path, layout, host),
  });
}

export function readHostFile(path: string, layout: Layout, host?: HostFiles): Buffer | undefined {
  return (isNodePath(path, layout.folders.manifests) ? OWN_ROOT : host)?.read(path);
}
