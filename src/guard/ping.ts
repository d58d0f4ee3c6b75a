/** A guard that is stopped or stuck still holds its lock. So it also answers on a socket, which costs nothing at rest. */
import { statSync } from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { type Folders, guardLayout } from "../store/layout.ts";

/** Longer than any write that guard waits for on a slow disk. */
const PATIENCE_MS = 5000;
/** Releases of Node differ in how they pad a shorter name. */
const NAME_LENGTH = 108;

/** An abstract socket leaves no file. Its name goes by the folder's inode, which is the same in a pod. */
function socketOf(folders: Folders): string {
  const { dev, ino } = statSync(guardLayout(folders).own);
  return `\0startup-monitor-guard-${dev}-${ino}-`.padEnd(NAME_LENGTH - 1, "-");
}

export class Pings {
  #listening?: { name: string; server: Server };

  /** Call it again when the folder has been made anew. */
  answerFor(folders: Folders): void {
    const name = socketOf(folders);
    if (name === this.#listening?.name) return;
    this.#listening?.server.close();
    const server = createServer((socket) => socket.on("error", () => {}).destroy());
    this.#listening = { name, server };
    server
      .on("error", () => {})
      .listen(name)
      .unref();
  }
}

/** The kernel takes the connection, and only a guard that is at work closes it. One that cannot be asked is not frozen. */
export function isFrozen(folders: Folders): Promise<boolean> {
  const socket = connect(socketOf(folders)).setTimeout(PATIENCE_MS).resume();
  return new Promise<boolean>((resolve) => {
    socket
      .on("timeout", () => resolve(true))
      .on("close", () => resolve(false))
      .on("error", () => {});
  }).finally(() => socket.destroy());
}
