import { knownComponentOf } from "../components/component-of.ts";
import { PORT_SHARING, SHUTDOWN_DELAY } from "../components/kube-apiserver/surge.ts";
import { whyCannotRunTwice } from "../surge/obstacles.ts";
import { type Node, ok, type Result, skipped } from "./check.ts";
import type { StaticPods } from "./static-pods.ts";

/** About what a surge pod needs to start. */
const ENOUGH_DELAY_MS = 10_000;

/** A node without a surge pod is still protected, so this only suggests. */
export function checkSurge({ host }: Node, { pods }: StaticPods): Result[] {
  return pods.flatMap(({ layout: { name }, pod, view }) => {
    const server = pod && knownComponentOf(pod);
    if (!server?.apiListener || view?.owner === "installer") return [];
    const about = (result: Result): Result => ({ ...result, target: name });
    const lacksDelay = (server.drain?.delayMs ?? 0) < ENOUGH_DELAY_MS;
    const interrupts = `each change to ${name} interrupts the API`;
    if (!server.apiListener.isShared) {
      const needed = lacksDelay ? `${PORT_SHARING} and ${SHUTDOWN_DELAY}` : PORT_SHARING;
      return about(skipped(`${interrupts}: with ${needed}, and no --bind-address, a surge pod would serve meanwhile`));
    }
    const why = whyCannotRunTwice(server, host);
    if (why) return about(skipped(`${interrupts}, since there can be no surge pod: ${why}`));
    if (!lacksDelay) return about(ok(`${name} has the flags for a surge pod to serve during a change`));
    return about(
      skipped(
        `a plain save of ${name} interrupts the API until its surge pod is ready: ${SHUTDOWN_DELAY} would cover that`,
      ),
    );
  });
}
