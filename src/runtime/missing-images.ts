import { allContainers, type Container, type Pod } from "../manifest/pod.ts";
import type { Obstacle, PodInstance } from "../policy/evidence.ts";
import type { Runtime } from "./cri.ts";
import { ImagePull } from "./image-pull.ts";

/** The images that one manifest's containers are waiting for. */
export class MissingImages {
  readonly #present = new Set<string>();
  readonly #pulls = new Map<string, ImagePull>();

  constructor(
    private readonly runtime: Runtime,
    private readonly pod: Pod,
  ) {}

  async check(made: PodInstance | undefined): Promise<Obstacle[]> {
    const hasStarted = ({ name }: Container): boolean => Boolean(made?.containers[name]?.length);
    // An init container that has done its work may have left no trace.
    const { containers } = this.pod.spec;
    const waiting = (containers.some(hasStarted) ? containers : allContainers(this.pod)).filter(
      (it) => !hasStarted(it),
    );
    return (await Promise.all(waiting.map((container) => this.#check(container, made)))).flat();
  }

  async #check(container: Container, made: PodInstance | undefined): Promise<Obstacle[]> {
    const { name, image } = container;
    if (!image) return [];
    const policy = pullPolicyOf(container);
    const present = await this.#isPresent(image);
    const obstacle = (pull: Extract<Obstacle, { kind: "image" }>["pull"], words: string): Obstacle[] => [
      { kind: "image", pull, message: `image ${image} of container ${name} ${words}` },
    ];
    if (present && (policy !== "Always" || !made)) return [];
    if (policy === "Never") return obstacle("never", "is not on the node, and its imagePullPolicy is Never");
    // The kubelet pulls only once it has made the pod's sandbox.
    if (!made) return obstacle("unknown", "is not on the node, and has yet to be pulled");
    const pull = this.#pulls.get(image) ?? new ImagePull(this.runtime, image);
    this.#pulls.set(image, pull);
    const progress = await pull.check();
    const why = present ? "has the imagePullPolicy Always" : "is not on the node";
    return progress ? obstacle(progress.pull, `${why}, and ${progress.message}`) : [];
  }

  async #isPresent(image: string): Promise<boolean> {
    if (!this.#present.has(image) && (await this.runtime.hasImage(image))) this.#present.add(image);
    return this.#present.has(image);
  }
}

/** As Kubernetes fills it in: an image with the tag `latest`, or with neither tag nor digest, is always pulled. */
function pullPolicyOf({ image = "", imagePullPolicy }: Container): string {
  const isLatest = /:latest(@|$)/.test(image) || !/[:@][^/]*$/.test(image);
  return imagePullPolicy || (isLatest ? "Always" : "IfNotPresent");
}
