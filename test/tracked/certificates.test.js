import { expect } from "vitest";
import { certificateFindings } from "../../src/tracked/certificates.ts";
import { changeFinding } from "../../src/tracked/changes.ts";
import { kubeconfigWith, makeCertificate } from "../support/certificates.js";
import { test } from "../support/fixture.js";
import { inventoryIn, podReading } from "../support/tracked.js";

const DAY = 24 * 3600 * 1000;
const authority = makeCertificate({ authority: true, days: 3650 });
const [one, other] = [makeCertificate({ subject: "/O=x/CN=one" }), makeCertificate()];

const filesOf = (box, ...args) => inventoryIn(box).filesOf(podReading(box, args));
const reasons = (files, days = 0) => certificateFindings(files, Date.now() + days * DAY).map(({ reason }) => reason);

test("a certificate is reported from 30 days before it expires", ({ box }) => {
  box.write("etc/a.crt", one.cert + authority.cert);
  const files = filesOf(box, "--tls-cert-file=/conf/a.crt");
  expect([334, 336, 366].map((days) => reasons(files, days))).toEqual([
    [],
    ["CertificateExpiring"],
    ["CertificateExpired"],
  ]);
});

test.for([
  ["pki/apiserver-etcd-client.crt", one.cert, '"kubeadm certs renew apiserver-etcd-client"'],
  ["pki/etcd/server.crt", one.cert.replaceAll("\n", "\r\n"), '"kubeadm certs renew etcd-server"'],
  ["scheduler.conf", kubeconfigWith(one, authority), '"kubeadm certs renew scheduler.conf"'],
  ["server.crt", one.cert, "renew it, and restart the pod"],
])("the advice for %s names its renewal", ([name, contents, advice], { box }) => {
  const path = box.write(`etc/${name}`, contents);
  const [{ message }] = certificateFindings(filesOf(box, `--x=/conf/${name}`), Date.now() + 400 * DAY);
  expect(message).toMatch(new RegExp(`^${path} holds a certificate for one that expired on 20\\d\\d-.* UTC: `));
  expect(message).toContain(advice);
});

test("a retired authority in a bundle is no cause for alarm, and neither is garbage", ({ box }) => {
  box.write("etc/ca.crt", makeCertificate({ authority: true, days: -1 }).cert + authority.cert);
  box.write("etc/bad.crt", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
  const files = filesOf(box, "--client-ca-file=/conf/ca.crt", "--tls-cert-file=/conf/bad.crt");
  expect([reasons(files), reasons(files, 3640)]).toEqual([[], ["CertificateExpiring"]]);
});

test.for([
  ["tls-cert-file", "tls-private-key-file"],
  ["etcd-certfile", "etcd-keyfile"],
  ["kubelet-client-certificate", "kubelet-client-key"],
  ["peer-cert-file", "peer-key-file"],
])("--%s must match --%s", ([certFlag, keyFlag], { box }) => {
  box.write("etc/cert", one.cert);
  box.write("etc/right", one.key);
  box.write("etc/wrong", other.key);
  const withKey = (key) =>
    filesOf(box, `--${certFlag}=/conf/cert`, `--${keyFlag}=/conf/${key}`, "--sa-key=/conf/wrong");
  expect([reasons(withKey("right")), reasons(withKey("wrong"))]).toEqual([[], ["CertificateKeyMismatch"]]);
});

test("a kubeconfig's certificate must match its key", ({ box }) => {
  box.write("etc/right", kubeconfigWith(one, authority));
  const wrong = box.write("etc/wrong", kubeconfigWith({ cert: one.cert, key: other.key }, authority));
  const files = filesOf(box, "--kubeconfig=/conf/right", "--authentication-kubeconfig=/conf/wrong");
  expect(certificateFindings(files, Date.now())).toMatchObject([{ reason: "CertificateKeyMismatch", path: wrong }]);
});

test("a certificate that was written after its pod started needs a restart", ({ box }) => {
  box.write("etc/a.crt", one.cert);
  box.write("etc/config", "a: b");
  const files = filesOf(box, "--tls-cert-file=/conf/a.crt", "--config=/conf/config");
  const found = files.map(changeFinding);
  expect(found.map(({ reason }) => reason)).toEqual(["RestartNeeded", "FileChanged"]);
});
