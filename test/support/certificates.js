import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A certificate and its key, as PEM. With negative `days` it has expired. `issuer` is another such pair. */
export function makeCertificate({ subject = "/CN=test", days = 365, authority = false, issuer } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "startup-monitor-certificate-"));
  const openssl = (...args) => execFileSync("openssl", args.flat(), { cwd, stdio: "pipe", encoding: "utf8" });
  try {
    openssl(
      "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key -out csr -subj".split(" "),
      subject,
    );
    const usage = authority ? "" : "extendedKeyUsage=clientAuth,serverAuth\n";
    writeFileSync(join(cwd, "extensions"), `basicConstraints=CA:${authority}\n${usage}`);
    if (issuer) writeFileSync(join(cwd, "issuer"), issuer.cert + issuer.key);
    const signer = issuer ? ["-CA", "issuer", "-set_serial", "1"] : ["-signkey", "key"];
    const cert = openssl("x509 -req -in csr -extfile extensions -days".split(" "), `${days}`, signer);
    return { cert, key: readFileSync(join(cwd, "key"), "utf8") };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export function kubeconfigWith({ cert, key }, authority) {
  const base64 = (text) => Buffer.from(text).toString("base64");
  return `apiVersion: v1
kind: Config
current-context: local
contexts: [{ name: local, context: { cluster: local, user: local } }]
clusters:
- name: local
  cluster:
    server: https://127.0.0.1:6443
    certificate-authority-data: ${base64(authority.cert)}
users:
- name: local
  user:
    client-certificate-data: ${base64(cert)}
    client-key-data: ${base64(key)}
`;
}
