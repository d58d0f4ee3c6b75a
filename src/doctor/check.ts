import type { HostFiles } from "../fs/host-files.ts";
import type { KubeletHealth } from "../kubelet/health.ts";
import type { Observer } from "../monitor/interfaces.ts";
import type { Disk } from "../policy/disk.ts";
import type { Runtime } from "../runtime/cri.ts";
import type { Folders } from "../store/layout.ts";

/** One line of `doctor`. Its fields are public. */
export interface Result {
  /** `skipped` is a check that does not apply to this node, or that a flag has turned off. */
  status: "ok" | "problem" | "skipped";
  message: string;
  fix?: string;
  /** The pod that it is about. */
  target?: string;
}

/** What the checks may look at. None of them writes. */
export interface Node {
  name: string;
  folders: Folders;
  podLogsFolder: string;
  host: HostFiles;
  /** Undefined where a flag has turned it off. */
  runtime?: Runtime;
  kubelet?: KubeletHealth;
  observerOf(target: string, disk: Disk): Observer;
  /** Guard runs with --on-failure=report. */
  reportsOnly: boolean;
}

export const ok = (message: string): Result => ({ status: "ok", message });
export const skipped = (message: string): Result => ({ status: "skipped", message });
export const problem = (message: string, fix: string): Result => ({ status: "problem", message, fix });
