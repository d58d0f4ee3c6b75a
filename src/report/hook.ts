import { spawn } from "node:child_process";
import { once } from "node:events";
import { messageOf } from "../text.ts";
import { payloadOf, type Reporter, Undeliverable } from "./reporter.ts";

const TIME_LIMIT_MS = 10_000;

/** Runs a program once for each transition and finding. It is not run again when it fails: it may have done half its work. */
export function hook(program: string, timeLimitMs = TIME_LIMIT_MS): Reporter {
  return {
    name: program,
    wants: "each",
    async deliver(report) {
      // A process group of its own, so that the time limit ends what it started too.
      const child = spawn(program, { stdio: ["pipe", "ignore", "ignore"], detached: true });
      const timer = setTimeout(() => child.pid && process.kill(-child.pid, "SIGKILL"), timeLimitMs);
      // A program need not read its input.
      child.stdin.on("error", () => {}).end(`${payloadOf(report)}\n`);
      try {
        const [code, signal] = await once(child, "exit");
        if (signal === "SIGKILL") throw new Error(`it was killed, as it is after ${timeLimitMs / 1000} s`);
        if (code !== 0) throw new Error(`it ended with ${signal ?? `exit code ${code}`}`);
      } catch (error) {
        throw new Undeliverable(messageOf(error));
      } finally {
        clearTimeout(timer);
      }
    },
  };
}
