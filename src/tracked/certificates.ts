import { type Finding, finding } from "./finding.ts";
import type { TrackedFile } from "./inventory.ts";
import type { Certificate } from "./key-material.ts";
import type { Reference } from "./references.ts";

const WARNING_MS = 30 * 24 * 3600 * 1000;

/** The files that `kubeadm certs renew` knows, where its name for one is the path with dashes. */
const KUBEADM_FILE =
  /\/(?:(apiserver(?:-etcd-client|-kubelet-client)?|front-proxy-client|etcd\/(?:server|peer|healthcheck-client))\.crt|((?:admin|super-admin|controller-manager|scheduler)\.conf))$/;
const CERTIFICATE_OR_KEY = /cert(ificate)?|(private-)?key/;

export function certificatesOf({ reading }: TrackedFile): Certificate[] {
  return reading.kind === "file" ? reading.certificates : [];
}

/** Certificates that have expired, that will within 30 days, or that do not match their key. */
export function certificateFindings(files: TrackedFile[], now: number): Finding[] {
  return files.flatMap((file) => [...expiry(file, now), ...keyMismatch(file, files)]);
}

function expiry(file: TrackedFile, now: number): Finding[] {
  const [first] = certificatesOf(file).toSorted((a, b) => a.expiresAt - b.expiresAt);
  if (!first || first.expiresAt - now > WARNING_MS) return [];
  const expired = first.expiresAt < now;
  const date = `${new Date(first.expiresAt).toISOString().slice(0, 16).replace("T", " at ")} UTC`;
  const when = `${expired ? "expired" : "expires"} on ${date}`;
  const predicate = `holds a certificate for ${first.subject} that ${when}: ${renewal(file.path, first)}`;
  return [finding(expired ? "CertificateExpired" : "CertificateExpiring", file.path, predicate)];
}

function renewal(path: string, { isAuthority }: Certificate): string {
  const [, certificate, kubeconfig] = path.match(KUBEADM_FILE) ?? [];
  const name = certificate?.replace("/", "-") ?? kubeconfig;
  if (name && !isAuthority) return `run "kubeadm certs renew ${name}", and then "startup-monitor restart --stale"`;
  return isAuthority ? "it is a certificate authority, which kubeadm does not renew" : "renew it, and restart the pod";
}

function keyMismatch(file: TrackedFile, files: TrackedFile[]): Finding[] {
  const [certificate] = certificatesOf(file);
  // A kubeconfig may embed its authority and its key, and name its client certificate's file.
  const holdsOwnKey = keysOf(file).length > 0 && !certificate?.isAuthority;
  const pairs = file.references.flatMap(pairName);
  const isPaired = (other: TrackedFile): boolean =>
    other.references.flatMap(pairName).some((pair) => pairs.includes(pair));
  const keyFiles = holdsOwnKey ? [file] : files.filter((other) => keysOf(other).length > 0 && isPaired(other));
  const [keyFile] = keyFiles;
  if (!certificate || !keyFile || keyFiles.flatMap(keysOf).includes(certificate.publicKey)) return [];
  const key = keyFile === file ? "the key beside it" : `the key in ${keyFile.path}`;
  return [finding("CertificateKeyMismatch", file.path, `holds a certificate that does not match ${key}`)];
}

/** The same for --tls-cert-file and --tls-private-key-file, or for one kubeconfig's client-certificate and client-key. */
function pairName({ setting = "", container, namedIn }: Reference): string[] {
  if (!CERTIFICATE_OR_KEY.test(setting)) return [];
  return [`${container.name} ${namedIn} ${setting.replace(CERTIFICATE_OR_KEY, "*")}`];
}

function keysOf({ reading }: TrackedFile): string[] {
  return reading.kind === "file" ? reading.keys : [];
}
