/** A copy of kube-apiserver has an etcd of its own, and reports to nobody. */
import {
  type CopyRules,
  type Overrides,
  SERVER_OUTPUT_FLAGS,
  servingFlags,
  servingUrl,
  type Wiring,
} from "../copy-rules.ts";
import { type Listener, listOf } from "../listeners.ts";
import type { Program } from "../program.ts";

const REPORTING_FLAGS = ["audit-webhook-config-file", "tracing-config-file"];

export function apiServerCopy(program: Program, listener: Listener): CopyRules {
  return {
    flags: (wiring) => isolatingFlags(program, listener, wiring),
    healthUrl: (wiring) => servingUrl(listener, wiring, "/readyz"),
    overrulingFlags: ["openshift-config"],
    outputFlags: ["audit-log-path", ...SERVER_OUTPUT_FLAGS],
    reportingFlags: REPORTING_FLAGS,
    notShown: "how it does with the cluster's own data and load",
  };
}

function isolatingFlags({ settings }: Program, listener: Listener, wiring: Wiring): Overrides {
  const { etcdUrl } = wiring;
  if (!etcdUrl) throw new Error("a copy of kube-apiserver needs an etcd of its own");
  const bound = settings.get("bind-address") ?? "";
  const overrides = listOf(settings.get("etcd-servers-overrides")).map((each) => each.replace(/#.*/, `#${etcdUrl}`));
  return {
    ...servingFlags(listener, wiring),
    // It defaults to the bind address, which is moved.
    ...(!settings.has("advertise-address") &&
      /^(?!0\.|127\.|::1?$)[\da-f.:]+$/i.test(bound) && { "advertise-address": bound }),
    "etcd-servers": etcdUrl,
    "etcd-servers-overrides": overrides.join(",") || undefined,
    ...Object.fromEntries(REPORTING_FLAGS.map((flag) => [flag, undefined])),
  };
}
