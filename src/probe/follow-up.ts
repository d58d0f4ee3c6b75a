/** Adds to a probe's answer what the program itself can tell of the cause. */
import type { Page } from "../components/component.ts";
import { componentOf } from "../components/component-of.ts";
import { cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Question } from "../monitor/interfaces.ts";
import { refusal, UNVERIFIED } from "../net/checks.ts";
import { request } from "../net/http.ts";
import type { Answer } from "../policy/evidence.ts";

const MAX_TIMEOUT_MS = 2000;
const MAX_BYTES = 2 * 1024 * 1024;

/** `probed` gives the URLs at which the pod may have been probed. */
export async function withFollowUp(
  answer: Answer,
  pod: Pod,
  { isRoutine, timeoutMs }: Question,
  probed: () => Promise<URL[]>,
): Promise<Answer> {
  if (answer.kind === "unprobeable" || (answer.kind === "healthy" && isRoutine)) return answer;
  const failed = answer.kind === "unhealthy" ? answer : undefined;
  const followUp = componentOf(pod).followUp?.(failed);
  if (!followUp) return answer;
  const finding = followUp.finding(await pagesOf(await probed(), followUp.paths, Math.min(timeoutMs, MAX_TIMEOUT_MS)));
  if (!finding) return answer;
  if (!failed) return refusal("Unhealthy", finding);
  return { ...failed, cause: cause(failed.cause.reason, `${failed.cause.message}; ${finding}`) };
}

/** From the first server that answers any of them. */
async function pagesOf(servers: URL[], paths: string[], timeoutMs: number): Promise<Map<string, Page>> {
  const pages = new Map<string, Page>();
  const options = { tls: UNVERIFIED, timeoutMs, maxBytes: MAX_BYTES };
  for (const server of servers) {
    for (const path of paths) {
      const page = await request(new URL(path, server), options).catch(() => undefined);
      if (page) pages.set(path, page);
    }
    if (pages.size > 0) break;
  }
  return pages;
}
