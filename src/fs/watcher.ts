import { basename } from "node:path";
import { watch } from "chokidar";

/** Lets loops sleep until a folder changes. It only saves time: every sleep ends by its timer too. */
export class Watcher {
  /** Counts the changes, so that a loop can tell of one that came while it was awake. */
  changes = 0;
  readonly #sleepers = new Set<() => void>();
  readonly #watcher: ReturnType<typeof watch>;

  constructor(folder: string) {
    const ignored = (path: string): boolean => path !== folder && basename(path).startsWith(".");
    this.#watcher = watch(folder, { atomic: false, followSymlinks: false, depth: 0, ignoreInitial: true, ignored })
      .on("all", () => this.#wake())
      .on("error", () => this.#wake());
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#sleepers.add(wake);
    });
  }

  close(): Promise<void> {
    return this.#watcher.close();
  }

  #wake(): void {
    this.changes++;
    for (const wake of this.#sleepers) wake();
  }
}
