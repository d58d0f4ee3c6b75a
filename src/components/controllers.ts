/** kube-controller-manager and kube-scheduler, which store nothing of their own. */
import type { Pod } from "../manifest/pod.ts";
import type { Component } from "./component.ts";
import type { Program } from "./program.ts";

export function controller(_pod: Pod, { name, settings, otherSources }: Program): Component {
  return {
    dataSettings: { program: name, values: {} },
    storesData: false,
    hasOnlyCommandLine: !settings.has("config") && otherSources.length === 0,
    // They answer while they wait for their lease, and may crash only once they lead.
    minReadyMs: 60_000,
  };
}
