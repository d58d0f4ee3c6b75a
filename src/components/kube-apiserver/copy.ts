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
/** A service account's token, or a bootstrap token. */
const STORED_TOKEN = /^\s*bearer\s+([\w-]+\.[\w-]+\.[\w-]+|[a-z0-9]{6}\.[a-z0-9]{16})\s*$/i;
/** Without these it would not be the manifest's server that is tried. */
const CALLED = {
  "encryption-provider-config": "any KMS socket",
  "authentication-token-webhook-config-file": "the webhook",
  "authorization-webhook-config-file": "the webhook",
  "authorization-config": "any webhook",
  "admission-control-config-file": "any webhook",
  "authentication-config": "any issuer",
  "oidc-issuer-url": "the issuer",
  "egress-selector-config-file": "any proxy",
};

export function apiServerCopy(program: Program, listener: Listener): CopyRules {
  return {
    flags: (wiring) => isolatingFlags(program, listener, wiring),
    healthUrl: (wiring) => servingUrl(listener, wiring, "/readyz"),
    overrulingFlags: ["openshift-config"],
    outputFlags: ["audit-log-path", ...SERVER_OUTPUT_FLAGS],
    reportingFlags: REPORTING_FLAGS,
    needsAccount: (authorization) => STORED_TOKEN.test(authorization),
    calls: Object.entries(CALLED).flatMap(([flag, what]) => (program.settings.get(flag) ? `${what} of --${flag}` : [])),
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
