import { readGuardRecord } from "../guard/records.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import { certificateFindings, certificatesOf } from "../tracked/certificates.ts";
import { changeFinding, isInUse, lastStart } from "../tracked/changes.ts";
import { readFileStatus } from "../tracked/file-status.ts";
import type { Finding } from "../tracked/finding.ts";
import { Inventory, type TrackedFile } from "../tracked/inventory.ts";
import { type Node, ok, problem, type Result, skipped } from "./check.ts";
import type { StaticPod, StaticPods } from "./static-pods.ts";

const RENEW = "Renew it before it expires, and restart the pods that use it.";
const FIXES: Record<Finding["reason"], string> = {
  FileChanged: "Run `startup-monitor check` on the pod's manifest. Then restart the pod, or put the file back.",
  FileReloaded: "Run `startup-monitor check` on the pod's manifest, to see that the file is valid.",
  FileBreaksRestart: "Correct the file now, while the pod still runs.",
  RestartNeeded: "Restart the pod.",
  CertificateExpiring: RENEW,
  CertificateExpired: "Renew it now, and restart the pods that use it.",
  CertificateKeyMismatch: "Put a matching certificate and key in place before the pod restarts.",
  FileNotReadable: "Let guard read the file, or give guard --ignore-file for it.",
  EncryptionKeyRemoved: "Put the key back now, while the pod still runs, unless every object has been rewritten since.",
  StopsWorking:
    "If that was not meant, restore the earlier setting. Otherwise this finding ends by itself after a day.",
  ClusterCheckFailing: "Replace the kubeconfig that it names, or undo the change with `startup-monitor rollback`.",
  FileNotRestorable: "Let guard write to its folder, with ReadWritePaths= in its unit or a volume in its pod.",
};

export function checkFiles(node: Node, { pods }: StaticPods): Result[] {
  const problems = pods.flatMap((each) =>
    findingsFor(node, each).map(({ reason, message }) => ({
      ...problem(`${each.layout.name}: ${message}`, FIXES[reason]),
      target: each.layout.name,
    })),
  );
  return problems.length > 0 ? problems : [ok("no changed file is known to wait for a restart of its pod")];
}

/** A running guard has compared contents, and rehearsed the change. Without one, the files' times must do. */
function findingsFor(node: Node, found: StaticPod): Finding[] {
  const { layout, pod, view } = found;
  const known = view?.watcher === "running" ? readFileStatus(layout)?.findings : undefined;
  if (known) return known.filter(({ reason }) => !reason.startsWith("Certificate") && reason !== "FileReloaded");
  const pods = pod && new PodLogs(node.podLogsFolder, node.name, () => {}).read(pod);
  // One look cannot tell that the clock was stepped, so times are taken as they are.
  const starts = { pods, monotonic: (wall: number): number => wall };
  return filesOf(node, found)
    .filter((file) => file.reading.kind === "file" && lastStart(file, starts) && !isInUse(file, starts))
    .map(changeFinding);
}

/** Follows guard's --track-file and --ignore-file. */
function filesOf({ folders, host }: Node, { layout, pod }: StaticPod): TrackedFile[] {
  const inventory = new Inventory({ manifestsFolder: folders.manifests, host, ...readGuardRecord(layout)?.files });
  return pod ? inventory.filesOf(pod) : [];
}

export function checkCertificates(node: Node, { pods }: StaticPods): Result[] {
  const filesByPod = pods.map((each) => filesOf(node, each));
  // Several pods use one authority.
  const findings = new Map(
    filesByPod.flatMap((files) => certificateFindings(files, Date.now())).map((each) => [each.message, each]),
  );
  if (findings.size > 0) return [...findings.values()].map(({ reason, message }) => problem(message, FIXES[reason]));
  const ends = filesByPod.flatMap((files) => files.flatMap(certificatesOf)).map(({ expiresAt }) => expiresAt);
  if (ends.length === 0) return [skipped("no certificate was found among the pods' files")];
  return [ok(`no certificate expires before ${new Date(Math.min(...ends)).toISOString().slice(0, 10)}`)];
}
