import type { RealNode } from "../test/node/support/real-node.js";
import type { Outcome } from "./outage-meter.ts";

const DRAFT = "/var/lib/draft.yaml";
const VERDICTS: Record<number, string> = { 0: "Healthy", 7: "Refused" };

/** Makes the change through `apply`, which rehearses it first. */
export async function applyEdit(node: RealNode, text: string): Promise<Outcome> {
  node.write(DRAFT, text);
  const { code, stdout, stderr } = await node.command("apply", DRAFT);
  return { verdict: VERDICTS[Number(code)] ?? `exit ${code}`, message: `${stdout}${stderr ?? ""}`.trim() };
}
