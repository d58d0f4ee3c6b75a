/** A change can pass every check, and still end what the cluster has made so far. That may be meant, so it is a finding. */
import * as z from "zod/mini";
import { knownComponentOf } from "../components/component-of.ts";
import { ENCRYPTION_FLAG } from "../components/kube-apiserver/encryption.ts";
import {
  type MadeWith,
  madeWithOf,
  missingKeys,
  unreadableKeys,
  whatStopsWorking,
} from "../components/kube-apiserver/made-with.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { isEqual } from "../policy/equal.ts";
import type { Layout } from "../store/layout.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import { type Finding, findingIn } from "../tracked/finding.ts";
import type { TrackedFile } from "../tracked/inventory.ts";
import type { GuardedTarget } from "./guarded-target.ts";

/** By then the kubelet has renewed its pods' tokens, and a person has had time to go back. */
const SHOWN_FOR_MS = 24 * 60 * 60_000;

const [text, texts] = [z.string(), z.array(z.string())];
const schema = z.object({
  madeWith: z.partial(
    z.object({
      issuer: text,
      audiences: texts,
      signingKey: text,
      etcdPrefix: text,
      serviceRanges: texts,
      encryptionKeys: texts,
    }),
  ),
  /** When a revision that does not serve all of it was first seen to be healthy. */
  stoppedAt: z.optional(z.number()),
});
type Noted = z.infer<typeof schema>;

export function readMadeWith(layout: Layout): MadeWith | undefined {
  return readRecord(layout.madeWith, schema)?.madeWith;
}

export class Losses {
  #noted?: Noted;
  /** To read the keys costs more than a turn at rest may. */
  #last?: { pod: Pod; stamp: string; findings: Finding[] };

  constructor(private readonly target: GuardedTarget) {
    this.#noted = readRecord(target.layout.madeWith, schema);
  }

  /** `isAsStarted`: the pod is well, and has started with these very files. */
  findings(pod: Pod, files: TrackedFile[], isAsStarted: boolean): Finding[] {
    const isOver = Math.abs(Date.now() - (this.#noted?.stoppedAt ?? Date.now())) > SHOWN_FOR_MS;
    const stamp = [isAsStarted, isOver, ...files.map(({ reading }) => reading.changedAt)].join();
    if (this.#last?.pod !== pod || this.#last.stamp !== stamp) {
      this.#last = { pod, stamp, findings: this.#compare(pod, isAsStarted, isOver) };
    }
    return this.#last.findings;
  }

  #compare(pod: Pod, isAsStarted: boolean, isOver: boolean): Finding[] {
    const { target } = this;
    const read = (path: string): Buffer | undefined => target.readHostFile(path);
    const component = knownComponentOf(pod);
    const now = component && madeWithOf(component, read);
    if (!component || !now) return [];
    const { madeWith = now, stoppedAt = Date.now() } = this.#noted ?? {};
    const stopped = isOver ? [] : whatStopsWorking(madeWith, component, read);
    // A server that lacks a key to a stored Secret does not get ready.
    const keys = isAsStarted ? [] : missingKeys(madeWith.encryptionKeys ?? [], component, read);
    if (isAsStarted) {
      const kept = { madeWith: { ...madeWith, encryptionKeys: now.encryptionKeys }, stoppedAt };
      this.#note(stopped.length > 0 ? kept : { madeWith: now });
    }
    const keyFile =
      hostPathOf(pod, component.container, component.settings.get(ENCRYPTION_FLAG) ?? "") ?? target.livePath;
    return [
      ...(stopped.length > 0 ? [findingIn("StopsWorking", target.livePath, stopped.join("; "))] : []),
      ...(keys.length > 0 ? [findingIn("EncryptionKeyRemoved", keyFile, unreadableKeys(keys))] : []),
    ];
  }

  #note(noted: Noted): void {
    if (isEqual(noted, this.#noted)) return;
    this.#noted = noted;
    this.target.orWarn("what tokens and objects are made with", () => writeRecord(this.target.layout.madeWith, noted));
  }
}
