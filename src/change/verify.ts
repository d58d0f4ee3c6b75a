/** Runs a person's `--verify` command. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { atMost } from "../net/at-most.ts";
import { redacted } from "../redact.ts";
import { messageOf } from "../text.ts";

const KEPT_CHARACTERS = 4096;
/** A program that it has left in the background may hold its output open for ever. */
const LAST_OUTPUT_MS = 500;

/** Gives why it failed, with its last line, or nothing if it passed. */
export async function runVerify(
  command: string,
  timeLimitMs: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  // A session of its own, so that it outlives the terminal, and so that the time limit ends what it started too.
  const child = spawn("sh", ["-c", `exec 2>&1\n${command}`], { stdio: ["ignore", "pipe", "ignore"], detached: true });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    output = (output + text).slice(-KEPT_CHARACTERS);
  });
  const kill = (): void => {
    const hasEnded = child.exitCode !== null || child.signalCode !== null;
    if (child.pid && !hasEnded) process.kill(-child.pid, "SIGKILL");
  };
  const began = performance.now();
  const timer = setTimeout(kill, timeLimitMs);
  signal.addEventListener("abort", kill);
  try {
    const [code, ending] = await once(child, "exit");
    if (code === 0) return undefined;
    if (!child.stdout.closed) await atMost(LAST_OUTPUT_MS, once(child.stdout, "close"));
    const isLate = performance.now() - began >= timeLimitMs;
    const how = isLate ? `did not end within ${timeLimitMs / 1000} s` : `ended with ${ending ?? `exit code ${code}`}`;
    const line = output.split(/[\r\n]/).findLast((each) => each.trim());
    return `the --verify command ${how}${line ? `: ${redacted(line.trim())}` : ""}`;
  } catch (error) {
    return `the --verify command could not be run: ${messageOf(error)}`;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", kill);
    child.stdout.destroy();
  }
}
