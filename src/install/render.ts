import { fallbackNote } from "../manifest/annotations.ts";
import { edited } from "../manifest/edit.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { type Manifest, parseManifest } from "../manifest/parse.ts";
import { validate } from "../manifest/validate.ts";
import { decode } from "../manifest/yaml.ts";

export interface PodSource {
  path: string;
  bytes: Buffer;
  node: string;
}

export function substituted(text: string, revision: number, node: string): string {
  const values: Record<string, string> = {
    REVISION: String(revision),
    NODE_NAME: node,
    NODE_ENVVAR_NAME: node.replace(/[-.]/g, "_"),
  };
  return text.replace(/REVISION|NODE_NAME|NODE_ENVVAR_NAME/g, (word) => values[word] ?? word);
}

/** The pod as this revision, or an error with the line or field that the kubelet would refuse. */
export function renderPod({ path, bytes, node }: PodSource, revision: number): Manifest {
  const sound = (candidate: Buffer): Manifest => {
    const manifest = parseManifest(candidate);
    if (manifest.kind === "invalid") throw new Error(`${path}: ${manifest.problem}`);
    return manifest;
  };
  const text = decode(bytes);
  // Decoding has papered over any bytes that are not text, so those are judged as they came.
  if (text.includes("\uFFFD")) sound(bytes);
  const pod = sound(Buffer.from(substituted(text, revision, node)));
  // A copy of a fallback has its UID, under which the kubelet would not restart the pod.
  const unpinned = fallbackNote(pod.pod) ? edited(pod.bytes, [{ path: ["metadata", "uid"] }]) : pod.bytes;
  const manifest = sound(labelled(withoutFallbackAnnotations(unpinned), revision));
  const refusal = validate(manifest.pod, "v1.34");
  if (refusal) throw new Error(`${path}: ${refusal}`);
  return manifest;
}

export function labelled(bytes: Buffer, revision: number): Buffer {
  return edited(bytes, [{ path: ["metadata", "labels", "revision"], value: String(revision) }]);
}
