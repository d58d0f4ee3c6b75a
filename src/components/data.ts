/** Whether going back to an earlier revision would endanger data. Messages name settings, and never their values. */
import { API_SERVER, ETCD, type Pod } from "../manifest/pod.ts";
import type { DataSettings, FailedProbe, ReadHostFile } from "./component.ts";
import { componentOf } from "./component-of.ts";
import { whyEtcdCannotRead } from "./etcd/data.ts";
import { whyApiServerCannotRead } from "./kube-apiserver/data.ts";
import { OTHER_PROGRAM, whyOtherCannotRead } from "./other-program.ts";

export { changedDataSettings } from "./kube-apiserver/data.ts";
export type { DataSettings };

/** By the program that wrote. One that is not here stores nothing. */
const COMPARISONS = new Map([
  [ETCD, whyEtcdCannotRead],
  [API_SERVER, whyApiServerCannotRead],
  [OTHER_PROGRAM, whyOtherCannotRead],
]);

/** `like` is another revision of the same pod, for an edit that hides the program behind a wrapper. */
export function dataSettingsOf(pod: Pod, context: { like?: Pod; readHostFile?: ReadHostFile } = {}): DataSettings {
  const component = componentOf(pod, context.like);
  const encryption = component.encryption?.(context.readHostFile);
  return { ...component.dataSettings, ...(encryption && { encryption }) };
}

/** Why `target` may not read all that was written with `written`, and what to do instead of going back. */
export function whyCannotRead(target: DataSettings, written: DataSettings): string | undefined {
  const compare = COMPARISONS.get(written.program);
  if (!compare) return undefined;
  if (target.program === written.program || written.program === OTHER_PROGRAM) return compare(target, written);
  return `${written.program} may have stored data, and the earlier revision runs another program: compare the two revisions, and fix this one`;
}

/** Once a revision is accepted, anything that it can read may be in storage. */
export function onceAccepted(settings: DataSettings): DataSettings {
  const { encryption } = settings;
  return encryption ? { ...settings, encryption: { writes: encryption.reads, reads: encryption.reads } } : settings;
}

export function storesData(pod: Pod): boolean {
  return componentOf(pod).storesData;
}

/** The host paths that an unknown program may keep data in. Undefined for a known one, whose log is the evidence. */
export function dataFolders(pod: Pod, like?: Pod): string[] | undefined {
  return componentOf(pod, like).dataFolders;
}

export function whyNeverRestore(pod: Pod): string | undefined {
  return componentOf(pod).whyNeverRestore;
}

export function whyNotAtFault(pod: Pod, answer: FailedProbe): string | undefined {
  return componentOf(pod).whyNotAtFault?.(answer);
}

export function whyKeepFile(pod: Pod, file: { path: string; names: string[] }): string | undefined {
  return componentOf(pod).whyKeepFile?.(file);
}

/** If so, a command line that was refused once was refused at every start. */
export function hasOnlyCommandLine(pod: Pod): boolean {
  return componentOf(pod).hasOnlyCommandLine;
}
