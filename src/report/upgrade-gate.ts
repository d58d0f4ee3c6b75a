import { type Api, type Metadata, retryingConflicts } from "../kube/api.ts";
import { PREFIX } from "../manifest/annotations.ts";
import { digestOf } from "../manifest/parse.ts";
import { timestamp } from "../policy/status.ts";
import type { ObjectName, Reporter } from "./reporter.ts";

const HOLD = `${PREFIX}hold-`;
const RECHECK_MS = 30_000;
const HELD = "StartupMonitorHold";

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime?: string;
}

interface OperatorCondition {
  metadata: Metadata;
  spec?: { conditions?: Condition[] };
}

export interface Holder {
  node: string;
  name: string;
}

/** Holds OLM's next upgrade until the revision is healthy. A fallback keeps it held. */
export function upgradeGate(api: Api, gate: ObjectName): Reporter {
  return {
    name: `operatorconditions/${gate.name}`,
    wants: "latest",
    // The operator writes the same condition, and may open it while we hold it.
    repeatMs: ({ status }) => (status.phase === "Healthy" ? undefined : RECHECK_MS),
    deliver: async ({ status }) => void (await setHold(api, gate, status, status.phase !== "Healthy")),
  };
}

/** Changes the holder's annotation and the condition in one conditional write. Returns whether it had held before. */
export function setHold(api: Api, gate: ObjectName, { node, name }: Holder, holding: boolean): Promise<boolean> {
  const ref = { apiVersion: "operators.coreos.com/v2", resource: "operatorconditions", ...gate };
  const holder = `${node}/${name}`;
  // A key has room for 63 characters, and a node's name alone may have more.
  const key = HOLD + digestOf(holder).slice(0, 16);
  return retryingConflicts(async () => {
    const { metadata, spec } = await api.get<OperatorCondition>(ref);
    const { [key]: held, ...annotations } = metadata.annotations ?? {};
    const others = Object.entries(annotations).flatMap(([other, value]) => (other.startsWith(HOLD) ? [value] : []));
    const before = spec?.conditions ?? [];
    const conditions = withUpgradeable(before, holding ? [...others, holder] : others);
    if (conditions !== before || holding !== (held !== undefined)) {
      await api.patch(ref, {
        metadata: { resourceVersion: metadata.resourceVersion, annotations: { [key]: holding ? holder : null } },
        spec: { conditions },
      });
    }
    return held !== undefined;
  });
}

function withUpgradeable(conditions: Condition[], holders: string[]): Condition[] {
  const old = conditions.find(({ type }) => type === "Upgradeable");
  const isOurs = old?.reason === HELD;
  // The operator may hold upgrades for reasons of its own, which are not ours to lift or to reword.
  if (!isOurs && (holders.length === 0 || old?.status === "False")) return conditions;
  const wanted =
    holders.length > 0
      ? { status: "False", reason: HELD, message: `waiting for a healthy revision of ${holders.toSorted().join(", ")}` }
      : { status: "True", reason: "StartupMonitorHealthy", message: "every revision is healthy" };
  if (old?.status === wanted.status && old.message === wanted.message) return conditions;
  const lastTransitionTime = (old?.status === wanted.status && old.lastTransitionTime) || timestamp(Date.now());
  const condition = { type: "Upgradeable", ...wanted, lastTransitionTime };
  return old ? conditions.map((each) => (each === old ? condition : each)) : [...conditions, condition];
}
