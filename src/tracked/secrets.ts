/** A secret is watched by its digest, and is never copied, shown or restored. When in doubt, a file is one. */

const SECRET_SETTING =
  /(^|-)(key|cert|certificate|ca|crl|tokens?|password|secrets?|credentials?|keystore)(-?(file|path|bundle))?$|kube-?config|certificate-authority|encryption|token-auth|basic-auth|cloud-config/;
const SECRET_NAME = /\.(key|crt|cer|pem|der|pub|p12|pfx|jks|kubeconfig|token)$|\/(token|kubeconfig|\.?htpasswd)$/;

const CREDENTIALS = [
  /PRIVATE KEY( BLOCK)?-----/,
  // The same words in base64, at each of its three alignments.
  /UFJJVkFURSBLRVk|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW/,
  /\bkind["']?\s*:\s*["']?EncryptionConfig/,
  /(token|passw(or)?d|passphrase|secret|(api|access|secret|private|client)[-_]?key|key[-_]?data)["']?[ \t]*[:=][ \t]*(["'][^"'\n]+["']|[^\s"'#[{]\S*[ \t]*([,}#]|\r?$))/im,
  // haproxy, keepalived and redis, which put a space after a setting's name.
  /^[ \t#]*(auth_pass|stats[ \t]+auth|requirepass|masterauth|(user[ \t]+\S+[ \t]+)?(insecure-)?password)[ \t]+\S/m,
  /\b(Bearer|Basic) [\w.~+/-]{16,}/,
  /\beyJ[\w-]{8,}\.[\w-]{8,}\./,
  /\/\/[^\s/:@]+:[^\s/@]+@/,
  // A line of kube-apiserver's --token-auth-file, and a file that is nothing but one token.
  /^[\w.+/=-]{16,},[^,\n]+,[^,\n]+/m,
  /^\s*(?=\S*\d)[\w.+/=-]{16,}\s*$/,
  /^\s*-----BEGIN /,
];

export function isSecretByName(path: string, settings: string[]): boolean {
  return SECRET_NAME.test(path) || settings.some((setting) => SECRET_SETTING.test(setting));
}

export function holdsCredential(text: string): boolean {
  return CREDENTIALS.some((pattern) => pattern.test(text));
}

export function isKubeconfig(text: string): boolean {
  return /\bclusters["']?\s*:/.test(text) && /\b(users|contexts)["']?\s*:/.test(text);
}
