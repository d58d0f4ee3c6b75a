import type { Pod } from "../manifest/pod.ts";
import type { Runtime } from "../runtime/cri.ts";

/**
 * A pod that is restarted comes back under its old UID. The kubelet would find the container that it stopped, take it
 * for one that has crashed, and wait out a back-off of up to five minutes. So that container is removed first.
 */
export class ExitedContainers {
  #isBusy = false;

  constructor(private readonly runtime: Runtime) {}

  async removeOf(pod: Pod): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    try {
      const [sandboxes, containers] = await Promise.all([this.runtime.sandboxes(pod), this.runtime.containers(pod)]);
      // A container that exits in a sandbox that is ready may be the new one, whose exit is evidence.
      const stopped = sandboxes.filter(({ ready }) => !ready).map(({ id }) => id);
      for (const { id, state, sandboxId } of containers) {
        if (state === "CONTAINER_EXITED" && stopped.includes(sandboxId)) await this.runtime.remove(id);
      }
    } catch {
      // The pod then starts after its back-off.
    } finally {
      this.#isBusy = false;
    }
  }
}
