import { statSync } from "node:fs";
import type { HostFiles } from "../fs/host-files.ts";
import { kubeletSettings, settingsIn } from "../kubelet/config.ts";

/** containerd's comes last: a node with any other runtime may well have it too, for Docker. */
const USUAL_SOCKETS = [
  "/run/k3s/containerd/containerd.sock",
  "/run/k0s/containerd.sock",
  "/run/crio/crio.sock",
  "/run/cri-dockerd.sock",
  "/run/containerd/containerd.sock",
];

/** The path in `unix:///run/x.sock`, `unix:/run/x.sock` or `/run/x.sock`. */
export function socketPathOf(endpoint: string): string | undefined {
  return endpoint.match(/^(?:unix:(?:\/\/)?)?(\/[^/].*)$/)?.[1];
}

/**
 * Where this process can reach the runtime: at the socket that was named, or else at the one in the kubelet's or
 * crictl's configuration, or else at a usual one.
 */
export function findSocket(host: HostFiles, named?: string): string | undefined {
  if (named) return [host.locate(named), named].find(isSocket);
  const configured = [
    kubeletSettings(host)?.containerRuntimeEndpoint,
    settingsIn(host, "/etc/crictl.yaml")?.["runtime-endpoint"],
  ].flatMap((endpoint) => socketPathOf(String(endpoint)) ?? []);
  // A runtime that is configured and stopped is waited for: another one would know nothing of the kubelet's pods.
  const candidates = configured.length > 0 ? configured.slice(0, 1) : USUAL_SOCKETS;
  // A pod that does not see the node's files may still have the socket mounted.
  return candidates.map((path) => host.locate(path) ?? path).find(isSocket);
}

function isSocket(path: string | undefined): boolean {
  try {
    return path !== undefined && statSync(path).isSocket();
  } catch {
    return false;
  }
}
