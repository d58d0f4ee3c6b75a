/** kube-controller-manager's `--controllers`, where `*` is all that are on by default, and `-name` turns one off. */

import { isFalse } from "../manifest/command-line.ts";
import { isResolved } from "../manifest/unresolved.ts";
import type { Controllers } from "./component.ts";
import { listOf } from "./listeners.ts";
import type { Program } from "./program.ts";

/** Without these no workload gets a pod, and no namespace an account for one. */
const ESSENTIAL = ["deployment", "replicaset", "serviceaccount"];

export function controllersOf({ settings, otherSources }: Program): Controllers | undefined {
  const list = settings.get("controllers") ?? "*";
  if (!isResolved(list) || otherSources.length > 0) return undefined;
  // The list is read as CSV, and each controller has a second name that ends in -controller.
  const named = listOf(list.replaceAll('"', "")).map((entry) => entry.replace(/^-|-controller$/g, ""));
  return {
    omitted: named.includes("*") ? [] : ESSENTIAL.filter((name) => !named.includes(name)),
    haveOwnAccounts: !isFalse(settings.get("use-service-account-credentials") ?? "false"),
  };
}
