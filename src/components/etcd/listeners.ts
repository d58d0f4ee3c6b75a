/** Where etcd listens, and what it advertises. */
import { addressOf, type Listener, listOf } from "../listeners.ts";
import type { Program } from "../program.ts";

export const CLIENT_FLAG = "listen-client-urls";

/** With their defaults. */
export const LISTEN_FLAGS = {
  [CLIENT_FLAG]: "http://localhost:2379",
  "listen-peer-urls": "http://localhost:2380",
  "listen-client-http-urls": "",
  "listen-metrics-urls": "",
};

export function etcdListeners({ settings }: Program): Listener[] {
  return Object.entries(LISTEN_FLAGS).flatMap(([flag, fallback]) =>
    listOf(settings.get(flag) ?? fallback).map((url) => ({ flag, ...addressOf(url) })),
  );
}

export function advertisingProblems({ settings }: Program): string[] {
  const malformed = ["advertise-client-urls", "initial-advertise-peer-urls"].filter((flag) =>
    listOf(settings.get(flag)).some((url) => Number.isNaN(addressOf(url).port)),
  );
  const unadvertised = settings.has("listen-client-urls") && !settings.get("advertise-client-urls");
  return [
    ...malformed.map((flag) => `--${flag} must list URLs with a scheme, a host and a port`),
    ...(unadvertised ? ["--advertise-client-urls is required when --listen-client-urls is set"] : []),
  ];
}
