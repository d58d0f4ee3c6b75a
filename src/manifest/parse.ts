import { createHash } from "node:crypto";
import * as z from "zod/mini";
import { messageOf } from "../text.ts";
import { isOurs } from "./annotations.ts";
import { checkSize, TooLargeError } from "./limits.ts";
import type { Pod } from "./pod.ts";
import { checked } from "./shape.ts";
import { decode, readYaml, withoutNulls } from "./yaml.ts";

/** The kubelet refuses a manifest of this size or more. */
export const MAX_MANIFEST_BYTES = 10 * 1024 * 1024;

export interface Manifest {
  kind: "valid";
  bytes: Buffer;
  pod: Pod;
  /** The same for two files that differ only in comments, layout or a fallback's annotations. */
  digest: string;
}

export interface InvalidManifest {
  kind: "invalid";
  bytes: Buffer;
  problem: string;
  /** It is past our limit and was not read, so the kubelet may well run it. */
  tooLarge?: true;
}

const text = z.optional(z.string());
const anyMap = z.optional(z.record(z.string(), z.unknown()));
const port = z.union([z.number(), z.string()], "must be a port's number or name");
const list = <T extends z.ZodMiniType>(item: T): z.ZodMiniOptional<z.ZodMiniArray<T>> => z.optional(z.array(item));

const probe = z.optional(
  z.looseObject({
    httpGet: z.optional(
      z.looseObject({
        scheme: text,
        host: text,
        port,
        path: text,
        httpHeaders: list(z.looseObject({ name: z.string(), value: z._default(z.string(), "") })),
      }),
    ),
    tcpSocket: z.optional(z.looseObject({ host: text, port })),
  }),
);

const container = z.looseObject({
  name: z.string(),
  image: text,
  restartPolicy: text,
  command: list(z.unknown()),
  args: list(z.unknown()),
  env: list(z.looseObject({ name: text })),
  ports: list(z.looseObject({ name: text, containerPort: z.optional(z.number()) })),
  volumeMounts: list(z.looseObject({ name: z.string(), mountPath: z.string() })),
  startupProbe: probe,
  livenessProbe: probe,
  readinessProbe: probe,
});

const podSchema: z.ZodMiniType<Pod> = z.looseObject({
  apiVersion: z.literal("v1", "must be v1"),
  kind: z.literal("Pod", "must be Pod"),
  metadata: z.looseObject({ name: z.string(), namespace: text, uid: text, labels: anyMap, annotations: anyMap }),
  spec: z.looseObject({
    containers: z.array(container).check(z.minLength(1, "must list a container")),
    initContainers: list(container),
    volumes: list(z.looseObject({ name: z.string(), hostPath: z.optional(z.looseObject({ path: text })) })),
    terminationGracePeriodSeconds: z.optional(z.number()),
  }),
});

export function parseManifest(bytes: Buffer): Manifest | InvalidManifest {
  try {
    if (bytes.length >= MAX_MANIFEST_BYTES) throw new Error("the file has 10 MiB or more, which the kubelet refuses");
    checkSize(bytes.length, decode(bytes));
    const pod = checked(podSchema, withTypeMeta(withoutNulls(readYaml(bytes))));
    return { kind: "valid", bytes, pod, digest: digestOf(withoutOurAnnotations(pod)) };
  } catch (error) {
    return {
      kind: "invalid",
      bytes,
      problem: messageOf(error),
      ...(error instanceof TooLargeError && { tooLarge: true }),
    };
  }
}

/** These two are the only fields whose names Kubernetes reads in any letter case. */
function withTypeMeta(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const spelled = (key: string): string => key.replace(/^apiVersion$/i, "apiVersion").replace(/^kind$/i, "kind");
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [spelled(key), child]));
}

export function digestOf(value: unknown): string {
  const sorted = (_key: string, child: unknown): unknown =>
    typeof child === "object" && child !== null && !Array.isArray(child)
      ? Object.fromEntries(Object.entries(child).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : child;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex").slice(0, 32);
}

function withoutOurAnnotations(pod: Pod): Pod {
  const others = Object.entries(pod.metadata.annotations ?? {}).filter(([key]) => !isOurs(key));
  return { ...pod, metadata: { ...pod.metadata, annotations: Object.fromEntries(others) } };
}
