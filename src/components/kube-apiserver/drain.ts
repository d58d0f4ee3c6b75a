/** Told to stop, kube-apiserver closes its port, and then waits out its grace period for watches that never end. */
import { parseDuration } from "../../duration.ts";
import type { Pod } from "../../manifest/pod.ts";
import type { Drain } from "../component.ts";
import { dialledHost, type Listener } from "../listeners.ts";
import type { Program } from "../program.ts";

/** Undefined where its port or its drain cannot be told from its manifest. */
export function drainOf(pod: Pod, { settings, otherSources }: Program, listener: Listener): Drain | undefined {
  const { host, port } = listener;
  if (!pod.spec.hostNetwork || otherSources.length > 0 || host === undefined || Number.isNaN(port)) return undefined;
  const delayMs = parseDuration(settings.get("shutdown-delay-duration") ?? "0");
  const watchDrainMs = parseDuration(settings.get("shutdown-watch-termination-grace-period") ?? "0");
  if (delayMs === undefined || watchDrainMs === undefined) return undefined;
  return { host: dialledHost(listener), port, delayMs, watchDrainMs };
}
