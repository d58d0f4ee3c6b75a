import { join } from "node:path";
import { manifestNames, validManifest } from "../fs/manifests.ts";
import { GUARD_POD } from "../guard/discovery.ts";
import { isUpgrading, problemWithPause, whyNodeIsPaused, whyPaused } from "../guard/pause.ts";
import { isFrozen } from "../guard/ping.ts";
import type { Pod } from "../manifest/pod.ts";
import { RuntimeUnavailable } from "../runtime/connection.ts";
import { type Node, ok, problem, type Result, skipped } from "./check.ts";
import type { StaticPods } from "./static-pods.ts";

export function howToStartGuard(node: Node): string {
  return guardPodOf(node)
    ? `Guard's pod is in the folder. Run \`startup-monitor logs ${GUARD_POD}\`, and check that its image is on the node.`
    : "Run `systemctl enable --now startup-monitor-guard`. If it stops again, read `journalctl -u startup-monitor-guard`.";
}

export async function checkGuard(node: Node, { pods, isGuardRunning }: StaticPods): Promise<Result> {
  if (!isGuardRunning) {
    if (pods.length > 0 && pods.every(({ view }) => view?.owner === "installer")) {
      return skipped("guard is not needed: every pod comes from an installer");
    }
    return problem("guard is not running, so a bad edit would stay", howToStartGuard(node));
  }
  if (await isFrozen(node.folders)) {
    const restart = guardPodOf(node)
      ? "Stop its container with `crictl stop`, and the kubelet starts it again."
      : "Run `systemctl restart startup-monitor-guard`.";
    return problem("guard is frozen: it holds its lock and does not answer, so a bad edit would stay", restart);
  }
  const pause = whyNodeIsPaused(node.folders) ?? pods.map(({ layout }) => whyPaused(layout)).find(Boolean);
  if (pause) {
    return problem(
      `guard is ${pause}`,
      isUpgrading(node.folders) ? "Let the upgrade finish." : "Run `startup-monitor resume`.",
    );
  }
  const corrupt = problemWithPause(node.folders);
  if (corrupt) return problem(corrupt, "Run `startup-monitor resume`.");
  if (!node.reportsOnly) return ok("guard is running, and is not paused");
  return problem("guard only reports, and undoes nothing", "Take --on-failure=report out of guard's flags.");
}

/** The kubelet collects images that no container uses, and guard must be able to start with no registry. */
export async function checkGuardImage(node: Node): Promise<Result> {
  const { image, imagePullPolicy } = guardPodOf(node)?.spec.containers[0] ?? {};
  if (!image) return skipped("guard does not run as a pod, so it needs no image");
  if (imagePullPolicy === "Always") {
    return problem("guard's pod cannot start without its registry", "Set its imagePullPolicy to IfNotPresent.");
  }
  try {
    const found = await node.runtime?.image(image);
    if (!node.runtime) return skipped(`only the runtime can tell whether ${image} is pinned`);
    if (!found) {
      return problem(`guard's image ${image} is not on the node`, `Run \`crictl pull ${image}\`, or import it.`);
    }
    if (found.pinned) return ok(`guard's image ${image} is pinned`);
    return problem(
      `guard's image ${image} is not pinned, so the kubelet may delete it`,
      `Run \`ctr -n k8s.io images label ${image} io.cri-containerd.pinned=pinned\`, which an old containerd ignores. With CRI-O, add it to pinned_images.`,
    );
  } catch (error) {
    if (error instanceof RuntimeUnavailable) return skipped(`only the runtime can tell whether ${image} is pinned`);
    throw error;
  }
}

function guardPodOf({ folders: { manifests } }: Node): Pod | undefined {
  return manifestNames(manifests)
    .map((file) => validManifest(join(manifests, file))?.pod)
    .findLast((pod) => pod?.metadata.name === GUARD_POD);
}
