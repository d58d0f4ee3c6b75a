import type { Api, Ref } from "../kube/api.ts";
import type { Status } from "../policy/status.ts";
import { type Reporter, Undeliverable } from "./reporter.ts";

/** In a merge patch, null clears a field that no longer holds. */
const CLEARED: Record<Exclude<keyof Status, "name" | "node" | "phase" | "revision" | "time">, null> = {
  lastKnownGood: null,
  fallbackTo: null,
  reason: null,
  message: null,
  awaits: null,
  secondsLeft: null,
  secondsToRecover: null,
};

interface Reported {
  status?: { startupMonitor?: Record<string, Record<string, Partial<Status> | undefined> | undefined> };
}

/** Writes `status.startupMonitor.<node>.<target>` of an operator's own resource, and touches no other entry. */
export function resource(api: Api, ref: Ref): Reporter {
  return {
    name: `${ref.resource}/${ref.name}`,
    wants: "latest",
    async deliver({ status }) {
      const { node, name } = status;
      const fields = Object.entries(status).filter(([, value]) => value !== undefined);
      const patch = {
        status: { startupMonitor: { [node]: { [name]: { ...CLEARED, ...Object.fromEntries(fields) } } } },
      };
      const stored = await api.patch<Reported>({ ...ref, subresource: "status" }, patch);
      const entry = stored.status?.startupMonitor?.[node]?.[name] ?? {};
      const dropped = fields.map(([field]) => field).filter((field) => !(field in entry));
      if (dropped.length === 0) return;
      const advice = "give status.startupMonitor x-kubernetes-preserve-unknown-fields: true";
      throw new Undeliverable(`its schema drops ${dropped.join(", ")} from the entry: ${advice}`);
    },
  };
}
