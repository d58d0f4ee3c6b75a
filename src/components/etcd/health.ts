/** What etcd's failed health check means. */
import type { FailedProbe } from "../component.ts";

export function lacksOnlyQuorum({ contact, cause: { message } }: FailedProbe): boolean {
  // Without a leader, a health check that reads through raft outlasts the probe's timeout.
  if (contact !== "answered") return contact === "hung";
  const otherFault = /ALARM|\[-\](?!linearizable_read)/.test(message);
  return !otherFault && /NO LEADER|\[-\]linearizable_read|"health":\s*"false"/i.test(message);
}
