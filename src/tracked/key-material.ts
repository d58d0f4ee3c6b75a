import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from "node:crypto";
import { contentsOf, readKubeconfig, type Source } from "../kube/kubeconfig.ts";
import { plainText } from "../text.ts";

export interface Certificate {
  /** Its common name. */
  subject: string;
  expiresAt: number;
  isAuthority: boolean;
  publicKey: string;
}

/** Only public parts are kept. */
export interface KeyMaterial {
  certificates: Certificate[];
  /** The public halves of the file's private keys. */
  keys: string[];
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const PRIVATE_KEY = /-----BEGIN (RSA |EC )?PRIVATE KEY-----[^-]+-----END (RSA |EC )?PRIVATE KEY-----/g;

/** Of a kubeconfig, only what its current context uses. */
export function keyMaterialIn(text: string, kubeconfigPath?: string): KeyMaterial {
  const bundles = kubeconfigPath ? embeddedIn(kubeconfigPath) : [text.replace(/^[ \t]+/gm, "")];
  return {
    certificates: bundles.flatMap(decidingCertificate),
    keys: bundles
      .flatMap((pem) => pem.match(PRIVATE_KEY) ?? [])
      .flatMap((pem) => unlessMalformed(() => exported(createPublicKey(createPrivateKey(pem))))),
  };
}

function embeddedIn(path: string): string[] {
  const embedded = (source: Source | undefined): string => (source && "data" in source && contentsOf(source)) || "";
  return unlessMalformed(() => readKubeconfig(path)).flatMap(({ cert, key, ca }) => [cert, key, ca].map(embedded));
}

/** A chain ends with its leaf. A bundle of authorities, which may still hold a retired one, lasts as long as any. */
function decidingCertificate(bundle: string): Certificate[] {
  const all = (bundle.match(CERTIFICATE) ?? []).flatMap((pem) => unlessMalformed(() => parseCertificate(pem)));
  const leaf = all.find(({ isAuthority }) => !isAuthority);
  return leaf ? [leaf] : all.toSorted((a, b) => b.expiresAt - a.expiresAt).slice(0, 1);
}

function parseCertificate(pem: string): Certificate {
  const { subject = "", validTo, ca, publicKey } = new X509Certificate(pem);
  return {
    subject: plainText(subject.match(/^CN=(.*)/m)?.[1] ?? subject),
    expiresAt: Date.parse(validTo),
    isAuthority: ca,
    publicKey: exported(publicKey),
  };
}

function exported(key: KeyObject): string {
  return key.export({ type: "spki", format: "der" }).toString("base64");
}

/** What does not parse is for a rehearsal, or the pod itself, to complain of. */
function unlessMalformed<T>(parse: () => T): T[] {
  try {
    return [parse()];
  } catch {
    return [];
  }
}
