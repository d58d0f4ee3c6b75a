import { cause } from "../manifest/cause.ts";

export const FINDING_REASONS = [
  "FileChanged",
  "FileReloaded",
  "FileBreaksRestart",
  "RestartNeeded",
  "CertificateExpiring",
  "CertificateExpired",
  "CertificateKeyMismatch",
  "FileNotReadable",
  "FileNotRestorable",
  "EncryptionKeyRemoved",
  "StopsWorking",
  "ClusterCheckFailing",
  "SettingsDropped",
] as const;

/** Something about a manifest or a tracked file that an administrator should know. Its fields are public. */
export interface Finding {
  reason: (typeof FINDING_REASONS)[number];
  path: string;
  message: string;
}

/** `predicate` continues a sentence that begins with the path. */
export function finding(reason: Finding["reason"], path: string, predicate: string): Finding {
  return { reason, path, message: cause(reason, `${path} ${predicate}`).message };
}

export function findingIn(reason: Finding["reason"], path: string, sentence: string): Finding {
  return { reason, path, message: cause(reason, `${path}: ${sentence}`).message };
}
