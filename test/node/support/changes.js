/** Changes that people make to kubeadm's manifests, as `{ name, title, flags, mounts, change }`. */
import { generateKeyPairSync } from "node:crypto";
import { parse, stringify } from "yaml";
import { makeCertificate } from "../../support/certificates.js";
import { MANIFESTS, PKI } from "./real-node.js";
import { isKubernetesFrom } from "./tools.js";

const CONFIG = "/etc/kubernetes/config";
const CIPHERS = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
export const ENCRYPTION_KEY = Buffer.from("the key of an encryption config!").toString("base64");

const apiConfig = (kind, fields) => stringify({ apiVersion: "apiserver.config.k8s.io/v1", kind, ...fields });
const encryption = (provider) =>
  apiConfig("EncryptionConfiguration", {
    resources: [
      {
        resources: ["secrets"],
        providers: [{ [provider]: { keys: [{ name: "one", secret: ENCRYPTION_KEY }] } }, { identity: {} }],
      },
    ],
  });
const scheduling = (fields) =>
  stringify({ apiVersion: "kubescheduler.config.k8s.io/v1", kind: "KubeSchedulerConfiguration", ...fields });
const clientConnection = { kubeconfig: "/etc/kubernetes/scheduler.conf" };
const webhook = stringify({
  apiVersion: "v1",
  kind: "Config",
  "current-context": "sink",
  contexts: [{ name: "sink", context: { cluster: "sink" } }],
  clusters: [{ name: "sink", cluster: { server: "http://127.0.0.1:9880/audit" } }],
});

export const OTHER_AUTHORITY = makeCertificate({ subject: "/CN=another authority", authority: true });

const FILES = {
  "audit.yaml": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata }]\n",
  "audit-webhook.yaml": webhook,
  "encryption.yaml": encryption("aescbc"),
  "bad-encryption.yaml": encryption("aescbcc"),
  "admission.yaml": apiConfig("AdmissionConfiguration", {
    plugins: [
      {
        name: "EventRateLimit",
        configuration: {
          apiVersion: "eventratelimit.admission.k8s.io/v1alpha1",
          kind: "Configuration",
          limits: [{ type: "Server", qps: 50, burst: 100 }],
        },
      },
    ],
  }),
  "authentication.yaml": apiConfig("AuthenticationConfiguration", {
    apiVersion: `apiserver.config.k8s.io/${isKubernetesFrom(34) ? "v1" : "v1beta1"}`,
    anonymous: { enabled: true, conditions: [{ path: "/livez" }, { path: "/readyz" }] },
  }),
  "authorization.yaml": apiConfig("AuthorizationConfiguration", {
    apiVersion: `apiserver.config.k8s.io/${isKubernetesFrom(32) ? "v1" : "v1beta1"}`,
    authorizers: ["Node", "RBAC"].map((type) => ({ type, name: type.toLowerCase() })),
  }),
  "scheduler.yaml": scheduling({ clientConnection, profiles: [{ schedulerName: "default-scheduler" }] }),
  "unconnected-scheduler.yaml": scheduling({}),
  "bad-scheduler.yaml": scheduling({
    clientConnection,
    profiles: [{ plugins: { score: { enabled: [{ name: "NoSuchPlugin" }] } } }],
  }),
};

export function writeConfigFiles(node) {
  for (const [name, contents] of Object.entries(FILES)) node.write(`${CONFIG}/${name}`, contents);
  const { cert } = OTHER_AUTHORITY;
  node.write(`${PKI}/other-ca.crt`, cert);
  node.write(`${PKI}/ca-bundle.crt`, node.read(`${PKI}/ca.crt`) + cert);
  const pem = {
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  };
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048, ...pem });
  node.write(`${PKI}/new-sa.pub`, publicKey);
  node.write(`${PKI}/new-sa.key`, privateKey);
}

const config = { path: CONFIG, type: "Directory", readOnly: true };
const eachProbe = (change) => (container) => {
  for (const kind of ["startup", "liveness", "readiness"]) {
    if (container[`${kind}Probe`]) change(container[`${kind}Probe`]);
  }
};
const of = (name) => (title, flags, more) => ({ name, title, flags, ...more });
const [apiServer, controllerManager, scheduler, etcd] = [
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "etcd",
].map(of);

export const AUDIT_FOLDER = "/var/log/kubernetes/audit";
export const AUDIT_LOGGING = apiServer(
  "audit logging",
  [`--audit-policy-file=${CONFIG}/audit.yaml`, `--audit-log-path=${AUDIT_FOLDER}/audit.log`, "--audit-log-maxage=30"],
  { mounts: [config, { path: AUDIT_FOLDER, type: "DirectoryOrCreate" }] },
);

const without = (flag) => (container) => {
  container.command = container.command.filter((word) => !word.startsWith(flag));
};

/** They look like the lock-outs below. */
export const GOOD_ACCESS_CHANGES = [
  apiServer("a new issuer beside the old one", [
    "--service-account-issuer=https://issuer.example",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
  ]),
  apiServer("a new signing key beside the old one", [
    `--service-account-signing-key-file=${PKI}/new-sa.key`,
    `--service-account-key-file=${PKI}/new-sa.pub`,
    `--service-account-key-file=${PKI}/sa.pub`,
  ]),
  apiServer("a bundle of two authorities", [`--client-ca-file=${PKI}/ca-bundle.crt`]),
  apiServer("structured authorization", [`--authorization-config=${CONFIG}/authorization.yaml`], {
    mounts: [config],
    change: without("--authorization-mode"),
    fromMinor: 30,
  }),
].filter(isSupported);

/** Each passes its probes. The first needs a kubelet that has its own identity. */
export const LOCK_OUTS = [
  apiServer("no Node authorizer", ["--authorization-mode=RBAC"], {
    reason: "LockedOut",
    cause: /--authorization-mode, the kubelet is locked out, and cannot read its Node \(403 /,
  }),
  apiServer("another client CA", [`--client-ca-file=${PKI}/other-ca.crt`, "--event-ttl=3h"], {
    reason: "LockedOut",
    cause:
      /change to --client-ca-file, the kubelet is locked out.*401.*kube-controller-manager.*kube-scheduler.*administrator/,
  }),
  apiServer("a key that does not match the signing key", [`--service-account-key-file=${PKI}/front-proxy-ca.crt`], {
    reason: "LockedOut",
    cause: /--service-account-key-file, every pod with a new service account token is locked out/,
  }),
  apiServer(
    "a serving certificate that nobody trusts",
    [`--tls-cert-file=${PKI}/tls.crt`, `--tls-private-key-file=${PKI}/tls.key`],
    { reason: "LockedOut", cause: /--tls-cert-file.*the kubelet is locked out.*certificate/ },
  ),
  controllerManager("a list of controllers with no *", ["--controllers=-nodelifecycle"], {
    reason: "NoControllers",
    cause: /--controllers, these controllers do not run: deployment/,
  }),
  controllerManager("no accounts for its controllers", [], {
    change: without("--use-service-account-credentials"),
    reason: "NoControllers",
    cause: /--use-service-account-credentials, the controllers are locked out/,
  }),
  scheduler("a lease in a namespace that does not exist", ["--leader-elect-resource-namespace=kube-sytem"], {
    reason: "NoLeader",
    cause: /--leader-elect-resource-namespace, kube-scheduler cannot lead.*"kube-sytem" not found/,
  }),
];

function isSupported({ fromMinor }) {
  return !fromMinor || isKubernetesFrom(fromMinor);
}

export const GOOD_CHANGES = [
  AUDIT_LOGGING,
  ...GOOD_ACCESS_CHANGES,
  apiServer(
    "an audit log mounted as a file",
    [`--audit-policy-file=${CONFIG}/audit.yaml`, "--audit-log-path=/var/log/audit.log"],
    {
      mounts: [config, { path: "/var/log/audit.log", type: "FileOrCreate" }],
    },
  ),
  apiServer(
    "an audit webhook",
    [`--audit-policy-file=${CONFIG}/audit.yaml`, `--audit-webhook-config-file=${CONFIG}/audit-webhook.yaml`],
    {
      mounts: [{ ...config, readOnly: false }],
    },
  ),
  apiServer("OIDC", [
    "--oidc-issuer-url=https://127.0.0.1:5556",
    "--oidc-client-id=kubernetes",
    "--oidc-groups-claim=groups",
  ]),
  apiServer("encryption", [`--encryption-provider-config=${CONFIG}/encryption.yaml`], { mounts: [config] }),
  apiServer(
    "admission plugins",
    [
      "--enable-admission-plugins=NodeRestriction,AlwaysPullImages,EventRateLimit",
      `--admission-control-config-file=${CONFIG}/admission.yaml`,
    ],
    { mounts: [config] },
  ),
  apiServer("a bind address", ["--bind-address=192.0.2.10"]),
  apiServer("the CIS benchmark's flags", [
    ...["--profiling=false", "--service-account-lookup=true", "--request-timeout=300s"],
    ...[
      `--kubelet-certificate-authority=${PKI}/ca.crt`,
      `--tls-cipher-suites=${CIPHERS}`,
      "--tls-min-version=VersionTLS12",
    ],
  ]),
  apiServer("no anonymous requests, and TCP probes", ["--anonymous-auth=false"], {
    change: eachProbe((probe) => {
      probe.tcpSocket = { host: "192.0.2.10", port: 6443 };
      delete probe.httpGet;
    }),
  }),
  apiServer("anonymous requests for probes alone", [`--authentication-config=${CONFIG}/authentication.yaml`], {
    mounts: [config],
    fromMinor: 32,
  }),
  apiServer("another port, and a memory limit", ["--secure-port=8443"], {
    change(container) {
      // Older releases of kubeadm name no port, and give each probe its number.
      if (container.ports) container.ports[0].containerPort = 8443;
      else eachProbe((probe) => Object.assign(probe.httpGet, { port: 8443 }))(container);
      container.resources.limits = { memory: "2Gi" };
    },
  }),
  apiServer("a separate etcd for events", ["--etcd-servers-overrides=/events#https://127.0.0.1:2379"]),
  controllerManager("metrics on every address", ["--bind-address=0.0.0.0"]),
  controllerManager("the CIS benchmark's flags", [
    ...["--profiling=false", "--terminated-pod-gc-threshold=10", "--feature-gates=RotateKubeletServerCertificate=true"],
  ]),
  controllerManager("pod networks", ["--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16"]),
  controllerManager("no leader election", ["--leader-elect=false", "--node-monitor-grace-period=20s"]),
  scheduler("metrics on every address", ["--bind-address=0.0.0.0"]),
  scheduler("a configuration file", [`--config=${CONFIG}/scheduler.yaml`], { mounts: [config] }),
  scheduler("the CIS benchmark's flags", ["--profiling=false", "--v=4"]),
  etcd("a larger quota", ["--quota-backend-bytes=8589934592"]),
  etcd("metrics on every address", ["--listen-metrics-urls=http://0.0.0.0:2381"]),
  etcd("compaction and timeouts", [
    "--auto-compaction-retention=1h",
    "--heartbeat-interval=250",
    "--election-timeout=2500",
  ]),
  etcd("a joined member's flags", [
    "--initial-cluster-state=existing",
    "--initial-cluster=node1=https://192.0.2.10:2380,node2=https://192.0.2.11:2380",
  ]),
  etcd("the CIS benchmark's flags, and a memory limit", ["--auto-tls=false", `--cipher-suites=${CIPHERS}`], {
    change(container) {
      container.resources.limits = { memory: "128Mi" };
    },
  }),
].filter(isSupported);

/** Each with the `cause` that its refusal must name. bench/edits.ts has more for kube-apiserver. */
export const BAD_CHANGES = [
  apiServer("a bad encryption file", [`--encryption-provider-config=${CONFIG}/bad-encryption.yaml`], {
    mounts: [config],
    // Older releases do not name the key that they do not know.
    cause: /aescbcc|does not contain any of the expected providers/,
  }),
  apiServer("a port that the probes do not ask", ["--secure-port=8443"], { cause: /asks port 6443, but .* 8443/ }),
  apiServer("a bind address of another node", ["--bind-address=192.0.2.11"], {
    cause: /192\.0\.2\.11 is not an address/,
  }),
  apiServer("the wrong CA for etcd", [`--etcd-cafile=${PKI}/ca.crt`], { cause: /--etcd-servers.*certificate/ }),
  apiServer("an audit log on a read-only mount", AUDIT_LOGGING.flags, {
    mounts: [config, { path: AUDIT_FOLDER, type: "DirectoryOrCreate", readOnly: true }],
    cause: /read-only file system/,
  }),
  controllerManager("a controller that does not exist", ["--controllers=*,tokenclean"], {
    cause: /tokenclean.*not in the list/,
  }),
  controllerManager("a signing key that is absent", [`--cluster-signing-key-file=${PKI}/absent.key`], {
    cause: /absent\.key leads to no file/,
  }),
  scheduler("a plugin that does not exist", [`--config=${CONFIG}/bad-scheduler.yaml`], {
    mounts: [config],
    cause: /NoSuchPlugin/,
  }),
  scheduler("a configuration with no kubeconfig", [`--config=${CONFIG}/unconnected-scheduler.yaml`], {
    mounts: [config],
    cause: /clientConnection\.kubeconfig/,
  }),
  scheduler("a misspelt probe", [], {
    change: eachProbe((probe) => Object.assign(probe.httpGet, { path: "/livz" })),
    cause: /fails its own probe: \/livz answered 40/,
  }),
  etcd("an unknown flag", ["--snapshot-cont=5"], { cause: /flag provided but not defined: -snapshot-cont/ }),
  etcd("a certificate that is absent", [`--cert-file=${PKI}/etcd/absent.crt`], { cause: /absent\.crt: no such file/ }),
];

/** The live manifest's text after the change. */
export function changed(node, change) {
  const pod = parse(node.read(`${MANIFESTS}/${change.name}.yaml`));
  makeChange(pod, change);
  return stringify(pod, { indentSeq: false, lineWidth: 0 });
}

export function makeChange(pod, { flags = [], mounts = [], change }) {
  const [container] = pod.spec.containers;
  const nameOf = (flag) => flag.split("=")[0];
  container.command = [...container.command.filter((word) => !flags.map(nameOf).includes(nameOf(word))), ...flags];
  for (const { path, type, readOnly } of mounts.filter(
    (mount) => !container.volumeMounts.some(({ mountPath }) => mountPath === mount.path),
  )) {
    const volume = `extra-${pod.spec.volumes.length}`;
    container.volumeMounts.push({ name: volume, mountPath: path, readOnly });
    pod.spec.volumes.push({ name: volume, hostPath: { path, type } });
  }
  change?.(container, pod);
}
