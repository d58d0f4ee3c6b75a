/** What to do about each finding. `status` and `doctor` give findings that have one fix as one problem. */
import type { Finding } from "../tracked/finding.ts";

type Reason = Finding["reason"];

const RENEW = "Renew it, as with `kubeadm certs renew all`, and then run `startup-monitor restart --stale`.";

export function needsRestart({ reason }: { reason: string }): boolean {
  return reason === "FileChanged" || reason === "RestartNeeded";
}

/** `stale` are all the pods on the node that need a restart. */
export function fixFor({ reason, path }: Finding, name: string, stale: string[]): string {
  const restart = `Run \`startup-monitor restart ${new Set(stale).size > 1 ? "--stale" : name}\`, which rehearses first.`;
  const fixes: Record<Reason, string> = {
    FileChanged: restart,
    RestartNeeded: restart,
    FileReloaded: `Run \`startup-monitor check ${name}\`, to see that the file is valid.`,
    FileBreaksRestart: `Correct the file now, while the pod still runs: \`startup-monitor edit ${path}\`.`,
    CertificateExpiring: RENEW,
    CertificateExpired: RENEW,
    CertificateKeyMismatch: "Put a matching certificate and key in place before the pod restarts.",
    FileNotReadable: "Let guard read the file, or give guard --ignore-file for it.",
    EncryptionKeyRemoved:
      "Put the key back now, while the pod still runs, unless every object has been rewritten since.",
    StopsWorking:
      "If that was not meant, restore the earlier setting. Otherwise this finding ends by itself after a day.",
    ClusterCheckFailing: `Replace the kubeconfig that it names, or undo the change with \`startup-monitor rollback ${name}\`.`,
    FileNotRestorable: "Let guard write to its folder, with ReadWritePaths= in its unit or a volume in its pod.",
    SettingsDropped: `Put them back with \`startup-monitor edit ${name}\`, or let them go with \`startup-monitor drift ${name} --dismiss\`.`,
  };
  return fixes[reason];
}

/** In the order in which each key first comes. */
export function groupedBy<T, Key>(items: T[], keyOf: (item: T) => Key): T[][] {
  return [...new Set(items.map(keyOf))].map((key) => items.filter((item) => keyOf(item) === key));
}
