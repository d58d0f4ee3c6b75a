import { statSync } from "node:fs";
import { occupy, type Release } from "./lock.ts";

/** A watcher's lock on a folder, by which `status` and `wait` see that it runs. It follows a folder that is made anew. */
export class Presence {
  #held?: { release: Release; inode: number };

  constructor(
    private readonly folder: string,
    /** Hears each time that the lock is taken. */
    private readonly onHeld?: () => void,
  ) {}

  /** Returns whether the lock is ours. */
  async show(waitSeconds = 0): Promise<boolean> {
    const inode = statSync(this.folder, { throwIfNoEntry: false })?.ino;
    if (inode === undefined || inode === this.#held?.inode) return inode !== undefined;
    this.end();
    const release = await occupy(this.folder, waitSeconds);
    this.#held = release && { release, inode };
    if (release) this.onHeld?.();
    return release !== undefined;
  }

  end(): void {
    this.#held?.release();
    this.#held = undefined;
  }
}
