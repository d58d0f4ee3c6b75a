/** Gets a pod's images onto the node while the live pod still serves. */
import { allContainers, type Container, type Pod } from "../manifest/pod.ts";
import { GRPC_STATUS, grpcMessageOf, grpcStatusOf } from "../net/grpc-status.ts";
import { RuntimeUnavailable } from "../runtime/connection.ts";
import { quotable, type Runtime } from "../runtime/cri.ts";
import { withInertPod } from "./inert-pod.ts";
import type { Context } from "./node.ts";
import { failed, Stop } from "./outcome.ts";

const PULL_TIMEOUT_MS = 30 * 60_000;
/** How long the kubelet's own pull may show no progress. */
const STALLED_MS = 20_000;
const WANTS_CREDENTIALS = /\b40[13]\b|unauthori[sz]ed|authoriz|authenticat|denied|forbidden|credentials/i;

/** Gives false where there is no runtime to ask. */
export async function ensureImages(pod: Pod, context: Context): Promise<boolean> {
  const { runtime } = context;
  if (!runtime) return false;
  try {
    for (const container of allContainers(pod)) await ensureImage(pod, container, runtime, context);
    return true;
  } catch (error) {
    if (error instanceof RuntimeUnavailable) return false;
    throw error;
  }
}

async function ensureImage(pod: Pod, container: Container, runtime: Runtime, context: Context): Promise<void> {
  const { image = "" } = container;
  const refuse = (problem: string): Stop => new Stop(failed("ImageUnavailable", `image ${image} ${problem}`));
  const policy = container.imagePullPolicy || (/@|:(?!latest$)[^/:]+$/.test(image) ? "IfNotPresent" : "Always");
  // The runtime refuses to look for a malformed name, and says so again when it is asked to pull it.
  const isPresent = await runtime.hasImage(image).catch((error) => void rethrowIfUnavailable(error));
  if (isPresent && policy !== "Always") return;
  if (policy === "Never") throw refuse("is not on the node, and its imagePullPolicy is Never");

  const began = performance.now();
  const report = (): void => context.progress(`pulling ${image}, ${Math.round((performance.now() - began) / 1000)} s`);
  report();
  const ticker = setInterval(report, 1000);
  try {
    await runtime.pull(image, PULL_TIMEOUT_MS);
  } catch (error) {
    rethrowIfUnavailable(error);
    if (grpcStatusOf(error) === GRPC_STATUS.deadlineExceeded && performance.now() - began >= PULL_TIMEOUT_MS) {
      throw new Error(`the pull of ${image} did not end within ${PULL_TIMEOUT_MS / 60_000} minutes`);
    }
    const words = quotable(grpcMessageOf(error));
    if (WANTS_CREDENTIALS.test(words) && (await isPulledByKubelet(pod, container, runtime, context))) return;
    throw refuse(`cannot be pulled: ${words}`);
  } finally {
    clearInterval(ticker);
  }
}

/** The kubelet may have credentials that the runtime lacks. It keeps its errors to itself, so a stall stands for one. */
function isPulledByKubelet(pod: Pod, container: Container, runtime: Runtime, context: Context): Promise<boolean> {
  const { name, image, imagePullPolicy } = container;
  return withInertPod(
    pod,
    [{ name, image, imagePullPolicy }],
    { ...context, timeoutMs: PULL_TIMEOUT_MS },
    async (looks) => {
      let last = { downloads: "", at: performance.now() };
      for await (const runs of looks) {
        if (runs[name] || (imagePullPolicy === "IfNotPresent" && (await runtime.hasImage(image ?? "")))) return true;
        const downloads = await runtime.downloads();
        if (downloads !== undefined && downloads !== last.downloads) last = { downloads, at: performance.now() };
        const stalledMs = performance.now() - last.at;
        if (downloads !== undefined && stalledMs > STALLED_MS) return false;
        if (stalledMs > context.timeoutMs) break;
      }
      throw new Error(`the kubelet has not pulled ${image} yet, and the runtime does not show whether it still tries`);
    },
  );
}

function rethrowIfUnavailable(error: unknown): void {
  if (error instanceof RuntimeUnavailable) throw error;
}
