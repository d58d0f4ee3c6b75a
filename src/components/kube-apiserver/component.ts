import { ETCD, type Pod } from "../../manifest/pod.ts";
import type { KnownComponent } from "../component.ts";
import { secureListener, withPortSharing } from "../listeners.ts";
import type { Program } from "../program.ts";
import { StartUp } from "../start-up.ts";
import { apiServerCopy } from "./copy.ts";
import { apiServerDataSettings } from "./data.ts";
import { drainOf } from "./drain.ts";
import { encryptionOf } from "./encryption.ts";
import { etcdClientOf, mayPointAt } from "./etcd-client.ts";
import { ApiServerLog } from "./log.ts";
import { reloadsWithin } from "./reloads.ts";

export function apiServer(pod: Pod, program: Program): KnownComponent {
  const listener = withPortSharing(secureListener(program, 6443), program);
  return {
    ...program,
    pod,
    listeners: [listener],
    apiListener: pod.spec.hostNetwork && !Number.isNaN(listener.port) ? listener : undefined,
    copy: apiServerCopy(program, listener),
    etcdClient: etcdClientOf(pod, program),
    dependsOn: (other) => other.name === ETCD && mayPointAt(program, other),
    startUp: () => new StartUp(new ApiServerLog(program)),
    servesVersion: true,
    drain: drainOf(pod, program, listener),
    dataSettings: apiServerDataSettings(pod, program),
    encryption: (readHostFile) => encryptionOf(pod, program, readHostFile),
    reloadsWithin: (flag) => reloadsWithin(program, flag),
    storesData: true,
    hasOnlyCommandLine: program.otherSources.length === 0,
    kubeletWaitsForIt: true,
  };
}
