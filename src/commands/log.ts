import { writeSync } from "node:fs";
import { type Logger, pino } from "pino";
import { errorCode } from "../fs/files.ts";
import { appendRotating } from "../fs/log-file.ts";
import { messageOf } from "../text.ts";
import type { Args } from "./command.ts";
import { flagWarnings } from "./flag-warnings.ts";
import * as flags from "./flags.ts";

const MAX_BACKLOG_BYTES = 64 * 1024;
const RETRY_MS = 250;

/** The log of the monitor and of guard. Neither of its destinations can hold up a fallback. */
export function createLog(args: Args): Logger {
  const file = args.get(flags.logFile);
  const writeToStdout = lossyStdout((dropped) => log.warn({ dropped }, "log lines were dropped: stdout was not read"));
  let fileFailed = false;
  const write = (line: string): void => {
    writeToStdout(line);
    try {
      if (file) appendRotating(file, line);
      fileFailed = false;
    } catch (error) {
      if (fileFailed) return;
      fileFailed = true;
      log.warn({}, `cannot write the log file: ${messageOf(error)}`);
    }
  };
  const log = pino(
    { level: args.need(flags.verbosity) >= 4 ? "debug" : "info", base: null, timestamp: pino.stdTimeFunctions.isoTime },
    { write },
  );
  for (const warning of flagWarnings(args)) log.warn({}, warning);
  return log;
}

/** Keeps a small backlog for a slow reader, and beyond that drops whole lines. Tells how many once it has caught up. */
function lossyStdout(onCaughtUp: (dropped: number) => void): (line: string) => void {
  let backlog = Buffer.alloc(0);
  let dropped = 0;
  const send = (): void => {
    backlog = backlog.subarray(writeWithoutBlocking(backlog));
    if (backlog.length > 0) return void setTimeout(send, RETRY_MS).unref();
    const count = dropped;
    dropped = 0;
    if (count > 0) onCaughtUp(count);
  };
  return (line) => {
    const waiting = backlog.length;
    if (waiting > MAX_BACKLOG_BYTES) dropped++;
    else backlog = Buffer.concat([backlog, Buffer.from(line)]);
    if (waiting === 0) send();
  };
}

/** Gives the number of bytes that are done with, which is all of them where stdout is closed or its disk is full. */
function writeWithoutBlocking(bytes: Buffer): number {
  try {
    // Node has no public call for O_NONBLOCK. It is set each time, since any process that shares stdout can clear it.
    (process.stdout as { _handle?: { setBlocking(blocking: boolean): void } })._handle?.setBlocking(false);
    return writeSync(process.stdout.fd, bytes);
  } catch (error) {
    return errorCode(error) === "EAGAIN" ? 0 : bytes.length;
  }
}
