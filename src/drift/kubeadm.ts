/**
 * Has kubeadm write the manifests that an upgrade would, into a temporary folder. An upgrade calls the same code as
 * these phases of `init`, which alone have a dry run for etcd and need no API.
 */
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../fs/files.ts";
import { validManifest } from "../fs/manifests.ts";
import type { Pod } from "../manifest/pod.ts";
import { redacted } from "../redact.ts";
import { messageOf } from "../text.ts";
import type { KubeadmConfig } from "./config.ts";

const PHASES = ["control-plane all", "etcd local"];
const TIMEOUT_MS = 60_000;

/** The files of a folder for `--patches`, by name. */
export type Patches = Map<string, Buffer | string>;

/** Gives the pod of each of `names` that kubeadm writes. It writes none for an external etcd. */
export async function render(config: KubeadmConfig, patches: Patches, names: string[]): Promise<Map<string, Pod>> {
  const folder = mkdtempSync(join(tmpdir(), "startup-monitor-drift-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  process.once("exit", remove);
  try {
    const [configPath, patchFolder, output] = [
      join(folder, "config.yaml"),
      join(folder, "patches"),
      join(folder, "out"),
    ];
    for (const each of [patchFolder, output]) mkdirSync(each);
    for (const [name, contents] of patches) writeFileSync(join(patchFolder, name), contents);
    const init = { ...config.init, patches: { directory: patchFolder } };
    writeFileSync(configPath, `${JSON.stringify(init)}\n---\n${config.cluster}`);
    for (const phase of PHASES) {
      const words = ["init", "phase", ...phase.split(" "), `--config=${configPath}`, "--dry-run"];
      await kubeadm(words, { KUBEADM_INIT_DRYRUN_DIR: output });
    }
    const written = names.map((name) => [name, validManifest(join(output, `${name}.yaml`))?.pod] as const);
    return new Map(written.flatMap(([name, pod]) => (pod ? [[name, pod]] : [])));
  } finally {
    process.off("exit", remove);
    remove();
  }
}

export async function kubeadmVersion(): Promise<string> {
  return (await kubeadm(["version", "--output=short"])).trim();
}

async function kubeadm(words: string[], variables: NodeJS.ProcessEnv = {}): Promise<string> {
  // kubeadm copies these into its pods, and the shell of the next upgrade may not have them.
  const inherited = Object.entries(process.env).filter(([name]) => !/_proxy$/i.test(name));
  const env = { ...Object.fromEntries(inherited), ...variables };
  try {
    return (await promisify(execFile)("kubeadm", words, { env, timeout: TIMEOUT_MS, maxBuffer: 2 ** 24 })).stdout;
  } catch (error) {
    if (errorCode(error) === "ENOENT") throw new Error("kubeadm is not on PATH, and only it knows what it would write");
    const { stderr = "" } = error as { stderr?: string };
    const complaint = stderr.split("\n").filter((line) => line && !/^([IW]\d{4} |To see the stack)/.test(line));
    throw new Error(`kubeadm could not write its manifests: ${redacted(complaint.join(" ") || messageOf(error))}`);
  }
}
