/** What all formats of a release share. */
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname } from "node:path";
import manifest from "../package.json" with { type: "json" };

export const NAME = manifest.name;
export const VERSION = manifest.version;
/** To dpkg and rpm, it is a tilde that sorts a pre-release before its release. */
export const PACKAGE_VERSION = VERSION.replace("-", "~").replaceAll("-", ".");
export const DATE = new Date(process.env.SOURCE_DATE_EPOCH ? Number(process.env.SOURCE_DATE_EPOCH) * 1000 : Date.now());

export interface NodeBinary {
  path: string;
  license: string;
  version: string;
  /** As Node.js, Debian and RPM call it. */
  arch: { node: string; deb: string; rpm: string };
  /** The oldest glibc that it runs on. */
  glibc: string;
}

export interface Release {
  node: NodeBinary;
  fast: boolean;
  /** The folder that each format writes its file to. */
  out: string;
}

/** Gives the program's output, or throws with what it complained of. */
export function run(program: string, ...args: string[]): string {
  const env = { ...process.env, LC_ALL: "C", SHELL: "/bin/bash" };
  const { status, stdout, stderr, error } = spawnSync(program, args, { encoding: "utf8", env, maxBuffer: 2 ** 26 });
  if (error) throw new Error(`cannot run ${program}: ${error.message}`);
  if (status !== 0) throw new Error(`${program} failed: ${stderr.trim()}`);
  return stdout;
}

export function put(path: string, contents: Buffer | string, mode = 0o644): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, contents);
  fs.chmodSync(path, mode);
}

/** Reads a file of packaging/, and fills in each @WORD@. */
export function filled(template: string, values: Record<string, string>): string {
  const text = fs.readFileSync(`packaging/${template}`, "utf8");
  return text.replace(/@([A-Z_]+)@/g, (placeholder, key: string) => values[key] ?? placeholder);
}
