import { accessSync, constants, statSync } from "node:fs";
import { errorCode } from "../fs/files.ts";
import { isLocalAddress } from "../probe/node-address.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";

/** Flags that will not do what they were given for. None is refused, since a fallback works without them. */
export function flagWarnings(args: Args): string[] {
  const [hook, metrics, nodeIp] = [args.get(flags.onEvent), args.get(flags.metricsFile), args.get(flags.nodeIp)];
  const hookProblem = hook && whyNotExecutable(hook);
  return [
    hookProblem && `--on-event: ${hook} ${hookProblem}, so no event reaches it until that is fixed`,
    metrics?.endsWith(".prom") === false &&
      `--metrics-file: node_exporter will not read ${metrics}, as its name does not end in .prom`,
    nodeIp &&
      !/^(0\.0\.0\.0|::)$/.test(nodeIp) &&
      !isLocalAddress(nodeIp) &&
      `--node-ip: ${nodeIp} is ignored while this node does not have that address`,
  ].filter((warning) => typeof warning === "string");
}

function whyNotExecutable(path: string): string | undefined {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile() ? undefined : "is not a file";
  } catch (error) {
    return errorCode(error) === "ENOENT" ? "does not exist" : "cannot be run";
  }
}
