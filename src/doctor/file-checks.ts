import { DroppedSettings } from "../guard/dropped-settings.ts";
import { readGuardRecord } from "../guard/records.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import { fixFor, needsRestart } from "../status/fixes.ts";
import { certificateFindings, certificatesOf } from "../tracked/certificates.ts";
import { changeFinding, isSavedSinceStart } from "../tracked/changes.ts";
import { readFileStatus } from "../tracked/file-status.ts";
import type { Finding } from "../tracked/finding.ts";
import { Inventory, type TrackedFile } from "../tracked/inventory.ts";
import { type Node, ok, problem, type Result, skipped } from "./check.ts";
import type { StaticPod, StaticPods } from "./static-pods.ts";

export function checkFiles(node: Node, { pods }: StaticPods): Result[] {
  const all = pods.flatMap((each) => findingsFor(node, each).map((found) => ({ target: each.layout.name, found })));
  const stale = all.filter(({ found }) => needsRestart(found)).map(({ target }) => target);
  const problems = all.map(({ target, found }) => ({
    ...problem(`${target}: ${found.message}`, fixFor(found, target, stale)),
    target,
  }));
  return problems.length > 0 ? problems : [ok("no changed file is known to wait for a restart of its pod")];
}

/** A running guard has compared contents, and rehearsed the change. Without one, the files' times must do. */
function findingsFor(node: Node, found: StaticPod): Finding[] {
  const { layout, pod, view } = found;
  const dropped = new DroppedSettings(layout).findings(pod, view?.manifest);
  const known = view?.watcher === "running" ? readFileStatus(layout)?.findings : undefined;
  const isOwn = ({ reason }: Finding): boolean => !/^(Certificate.*|FileReloaded|SettingsDropped)$/.test(reason);
  if (known) return [...known.filter(isOwn), ...dropped];
  const pods = pod && new PodLogs(node.podLogsFolder, node.name, () => {}).read(pod);
  const changed = filesOf(node, found).filter((file) => file.reading.kind === "file" && isSavedSinceStart(file, pods));
  return [...changed.map(changeFinding), ...dropped];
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
  if (findings.size > 0) return [...findings.values()].map((found) => problem(found.message, fixFor(found, "", [])));
  const ends = filesByPod.flatMap((files) => files.flatMap(certificatesOf)).map(({ expiresAt }) => expiresAt);
  if (ends.length === 0) return [skipped("no certificate was found among the pods' files")];
  return [ok(`no certificate expires before ${new Date(Math.min(...ends)).toISOString().slice(0, 10)}`)];
}
