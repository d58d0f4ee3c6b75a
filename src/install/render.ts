import { fallbackNote } from "../manifest/annotations.ts";
import { edited } from "../manifest/edit.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { MAX_BYTES } from "../manifest/limits.ts";
import { type Manifest, parseManifest } from "../manifest/parse.ts";
import { validate } from "../manifest/validate.ts";
import { decode } from "../manifest/yaml.ts";
import { withPlaceholdersFilled } from "./placeholders.ts";

export interface PodSource {
  path: string;
  bytes: Buffer;
  node: string;
  kubeletVersion?: string;
}

/** The pod as this revision, or an error with the line or field that the kubelet would refuse. */
export function renderPod({ path, bytes, node, kubeletVersion }: PodSource, revision: number): Manifest {
  const parsed = (candidate: Buffer): Manifest => {
    const manifest = parseManifest(candidate);
    if (manifest.kind === "invalid") throw new Error(`${path}: ${manifest.problem}`);
    return manifest;
  };
  const text = decode(bytes);
  // Judged as they came: a file that is too large to work on, and bytes that decoding has papered over.
  if (bytes.length > MAX_BYTES || text.includes("\uFFFD")) parsed(bytes);
  const pod = parsed(Buffer.from(withPlaceholdersFilled(text, revision, node)));
  // A copy of a fallback has its UID, under which the kubelet would not restart the pod.
  const unpinned = fallbackNote(pod.pod) ? edited(pod.bytes, [{ path: ["metadata", "uid"] }]) : pod.bytes;
  const manifest = parsed(withRevisionLabel(withoutFallbackAnnotations(unpinned), revision));
  const refusal = validate(manifest.pod, kubeletVersion);
  if (refusal) throw new Error(`${path}: ${refusal}`);
  return manifest;
}

export function withRevisionLabel(bytes: Buffer, revision: number): Buffer {
  return edited(bytes, [{ path: ["metadata", "labels", "revision"], value: String(revision) }]);
}
