import type { Trial } from "../policy/states.ts";
import { headline, type Status } from "../policy/status.ts";
import type { Announce, Log, Transition } from "./interfaces.ts";

/** Says each thing once, so that the log has a line for each change and none for each probe. */
export class StatusLog {
  readonly #said = new Map<string, string | undefined>();

  constructor(
    private readonly log: Log,
    private readonly announce: Announce = () => {},
  ) {}

  tell(trial: Trial, status: Status, transition: () => Transition): void {
    const moved = this.#isNews("phase", `${trial.id} ${status.phase} ${status.fallbackTo}`);
    if (this.#isNews("finding", status.reason ?? status.message) || moved) {
      const calm = status.phase === "Trial" || status.phase === "Healthy";
      // The log has a time of its own.
      this.log[calm ? "info" : "warn"]({ ...status, time: undefined }, headline(status));
    }
    if (moved) this.announce(transition());
  }

  /** Logs a standing condition when it begins or changes. No message means that it has ended. */
  note(level: keyof Log, topic: string, message: string | undefined): void {
    if (this.#isNews(topic, message) && message) this.log[level]({}, message);
  }

  #isNews(topic: string, value: string | undefined): boolean {
    const news = this.#said.get(topic) !== value;
    this.#said.set(topic, value);
    return news;
  }
}
