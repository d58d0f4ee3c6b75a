/**
 * Manifests at the edge of what the kubelet takes. The quick tests hold the product to these verdicts, and the
 * real-node tests hold the kubelet to them. No node has the selector's label, so none of these pods starts.
 */
const POD = `apiVersion: v1
kind: Pod
metadata:
  name: NAME
  #metadata
spec:
  nodeSelector:
    absent: label
    #selector
  #spec
  containers:
  - name: main
    image: localhost/absent:1
    #container
`;

const slot = (name) => (text) =>
  POD.replace(new RegExp(`( *)#${name}`), (_line, indent) => text.replace(/^/gm, indent));
const [metadata, selector, spec, container] = ["metadata", "selector", "spec", "container"].map(slot);
const value = (text) => container(`env:\n- name: A\n  value: ${text}`);
const grace = (text) => spec(`terminationGracePeriodSeconds: ${text}`);
const cpu = (text) => container(`resources: { requests: { cpu: ${text} } }`);
const volume = (text) => spec(`volumes: [{ name: a, ${text} }]`);
const probe = (text) => container(`livenessProbe: { ${text} }`);
const tcpProbe = (text) => probe(`tcpSocket: { port: 80 }, ${text}`);
const mounts = (text) => container(`volumeMounts: ${text}`).replace("#spec", "volumes: [{ name: a }]");

export const ACCEPTED = [
  POD,
  `%YAML 1.1\n---\n${POD}`,
  `%TAG !e! tag:example.com,2000:\n---\n${POD}`,
  `${POD}---\n[ not yaml`,
  POD.replace("kind:", "Kind:").replace("apiVersion:", "apiversion:"),
  POD.replace("NAME", "NAME-"),
  ...["0o36", "0O36", "036", "0X1e", "0B11", "+30", "3_0", "0x_1e", "08", "30.0", "3e1", "!!int '30'", "~"].map(grace),
  ...["1e999", "12e4567", `0x${"f".repeat(40)}`, "0o8", "0x", "1:30", "1.2.3", "_1", "=", "<<", "2026-01-05"].map(
    value,
  ),
  ...["!!str 1", "! 1", "!mine 1", "!!binary aGk=", "yEs", "null", '"it\\\'s"', '"a\nb"', "-.nan"].map(value),
  ...["1", "0.5", "100m", "1.5Gi", "+2k", '"1e3"', '"12E-1"', '"1."', '" 1 "', ".5", "null"].map(cpu),
  spec("hostPID: 'true'\n<<: { hostPID: true }"),
  spec("<<: { hostPID: 'true' }\nhostPID: true"),
  spec("<<: [{ hostPID: true }, { hostPID: 'true' }]"),
  spec("x: &x { hostPID: true }\nhostPID: 'true'\n<<: *x"),
  spec("'<<': { hostPID: 'true' }"),
  spec("hostPID: 'true'\nhostPID: true"),
  spec("HostPID: 'true'\nhostpid: 3"),
  spec("unknown: { secret: a, serviceAccountName: b, 1: c, yes: d }\nconstructor: 1\n__proto__: { hostPID: 1 }"),
  spec("tolerations:\nsecurityContext:\nhostPID:"),
  spec("tolerations: [{ operator: Exists, effect: '' }, { key: a, value: b }]"),
  spec("dnsPolicy: ''\nrestartPolicy: ''\nserviceAccountName: ''\nimagePullSecrets: []"),
  spec("imagePullSecrets: [{ name: '' }]"),
  spec("initContainers: [{ name: a, image: a, restartPolicy: Always, startupProbe: { tcpSocket: { port: 1 } } }]"),
  metadata("creationTimestamp: 2026-01-05T10:00:00Z\nlabels: { a: , b: '', 1: c, example.com/D_e: F.g }"),
  metadata("annotations: { Example.com/a: any text }"),
  `${POD}status: {}`,
  container("args: [a, null, 'b?', c:d, http://e/f]"),
  container("ports: [{ containerPort: 80, protocol: '', name: '', hostPort: 0 }]"),
  container("ports: [{ containerPort: 80 }]").replace("#spec", "hostNetwork: true"),
  container("env: [{ name: A, value: '', valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]"),
  container("resources: { requests: { memory: 1G, cpu: 1000m }, limits: { memory: 1Gi, cpu: 1, example.com/a: 1 } }"),
  probe("httpGet: { port: no-such-port, scheme: '' }, successThreshold: 0"),
  tcpProbe("timeoutSeconds: 2147483647"),
  container("readinessProbe: { grpc: { port: 1 }, successThreshold: 2 }"),
  volume("hostPath: { path: a..b, type: '' }"),
  volume("flexVolume: { driver: a/b, options: { secret: c } }"),
  volume("unknown: {}"),
  mounts("[{ name: a, mountPath: /a }, { name: a, mountPath: /a/ }]"),
];

/** Each with words from the product's message. */
export const REFUSED = [
  [`%YAML 1.2\n---\n${POD}`, "line 1: the kubelet reads only YAML 1.1"],
  [`# why\n%YAML 1.0\n---\n${POD}`, "line 2: the kubelet reads only YAML 1.1"],
  [`%OTHER a\n---\n${POD}`, "line 1: a directive"],
  [POD.replace("kind: Pod", "kind: pod"), "kind must be Pod"],
  [POD.replace("image:", "Image:"), "image is missing"],
  [POD.replace("NAME", "NAME_a"), "metadata.name must be"],
  [POD.replace("localhost/absent:1", "'a '"), "image must"],
  ...["0o36", "0X1e", "1_000", "1e3", "08", ".5", "y", "Off", "!!int '1'"].map((text) => [value(text), "must be text"]),
  ...[".inf", "-.Inf", ".NaN"].map((text) => [spec(`unknown: ${text}`), "line 10: a number that JSON cannot hold"]),
  [spec("unknown: { ~: a }"), "line 10: a key"],
  [spec("unknown: {{ a }}"), "line 10: a key"],
  [spec("unknown: !!int a"), "line 10: a value that does not fit its tag"],
  [spec("unknown: &a.b c"), "line 10: an anchor"],
  [spec("<<: a"), "line 10: << must"],
  [spec("hostPID: true\n<<: { hostPID: 'true' }"), "spec.hostPID must be true or false"],
  [container("args: [http://a/b?c]"), "line 14: a value with a ?"],
  [value('"\\ud83d\\ude00"'), "line 16: an escape"],
  [value('"a\\/b"'), "line 16: an escape"],
  ...["'30'", "0.5", "30s", "1e19", "1:30", "true"].map((text) => [grace(text), "terminationGracePeriodSeconds must"]),
  ...["1GB", "1K", "1.2.3", "''", "true", "[1]", "1 m"].map((text) => [cpu(text), "cpu must be a quantity"]),
  [cpu("-1"), "cpu must not be negative"],
  [container("resources: { limits: { cpus: 1 } }"), "limits.cpus is not"],
  [container("resources: { requests: { memory: 1Gi }, limits: { memory: 1G } }"), "requests.memory is above its limit"],
  [spec("securityContext: { runAsUser: '1000' }"), "runAsUser must be a whole number"],
  [spec("securityContext: { supplementalGroups: [a] }"), "supplementalGroups[0] must be a whole number"],
  [spec("securityContext: []"), "securityContext must be a map"],
  [spec("securityContext: { seccompProfile: { type: runtime/default } }"), "type must be one of"],
  [spec("tolerations: { operator: Exists }"), "tolerations must be a list"],
  [spec("tolerations: [{ key: a, operator: exists }]"), "operator must be"],
  [spec("tolerations: [{ operator: Exists, effect: noschedule }]"), "effect must be one of"],
  [spec("priority: 2147483648"), "priority must be a whole number from"],
  [spec("restartPolicy: always"), "restartPolicy must be one of Always, Never, OnFailure"],
  [spec("dnsPolicy: Host"), "dnsPolicy must be one of"],
  [spec("hostAliases: [{ ip: 192.0.2.1, hostnames: a }]"), "hostnames must be a list"],
  [spec("initContainers: [{ name: main, image: a }]"), "two containers named main"],
  [spec("initContainers: [{ name: a, image: a, startupProbe: { tcpSocket: { port: 1 } } }]"), "only in a sidecar"],
  [spec("volumes: [{ name: a }, { name: a }]"), "two volumes named a"],
  [spec("volumes: [{ name: a_b }]"), "volumes[0].name must be"],
  [selector("other: true"), "nodeSelector.other must be text"],
  [metadata("namespace: A"), "namespace must be"],
  [metadata("creationTimestamp: yesterday"), "creationTimestamp must be a time"],
  [metadata("labels: { a: 1 }"), "labels.a must be text"],
  [metadata("labels: { a: two words }"), "labels.a must be"],
  [metadata("labels: { a/b/c: d }"), "labels has a key"],
  [metadata("annotations: { two words: a }"), "annotations has a key"],
  [metadata(`annotations: { a: ${"b".repeat(256 * 1024)} }`), "more than 256 KiB"],
  [`${POD}status: ready`, "status must be a map"],
  [container("securityContext: { privileged: 'true' }"), "privileged must be true or false"],
  [container("securityContext: { privileged: true, allowPrivilegeEscalation: false }"), "allowPrivilegeEscalation"],
  [container("securityContext: { capabilities: { add: NET_ADMIN } }"), "add must be a list"],
  [container("imagePullPolicy: never"), "imagePullPolicy must be one of"],
  [container("terminationMessagePolicy: Logs"), "terminationMessagePolicy must be one of"],
  [container("args: [--a: b]"), "args[0] must be text"],
  [container("env: [{ value: a }]"), "env[0].name is missing"],
  [container("env: [{ name: A, value: b, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]"), "both"],
  [container("ports: [{ containerPort: 80, protocol: tcp }]"), "protocol must be one of SCTP, TCP, UDP"],
  [container("ports: [{ containerPort: 65536 }]"), "containerPort must be"],
  [container("ports: [{ name: a }]"), "containerPort is missing"],
  [container("ports: [{ containerPort: 80, name: sixteen-letters-a }]"), "name must be"],
  [container("ports: [{ containerPort: 80, hostPort: 81 }]").replace("#spec", "hostNetwork: true"), "hostPort"],
  [tcpProbe("timeoutSeconds: 0.5"), "timeoutSeconds must be a whole number"],
  [tcpProbe("periodSeconds: -1"), "periodSeconds must not be negative"],
  [tcpProbe("successThreshold: 2"), "successThreshold must be 1"],
  [tcpProbe("exec: { command: [a] }"), "livenessProbe must have exactly one"],
  [probe("httpget: { port: 80 }"), "livenessProbe must have exactly one"],
  [probe("exec: { command: a }"), "command must be a list"],
  [probe("httpGet: { port: '80' }"), "port must be"],
  [probe("httpGet: { port: 0.5 }"), "port must be"],
  [probe("httpGet: { port: 80, scheme: https }"), "scheme must be one of"],
  [probe("grpc: { port: name }"), "port must be a whole number"],
  [volume("emptyDir: { sizeLimit: 1GB }"), "sizeLimit must be a quantity"],
  [volume("downwardAPI: { defaultMode: '0644' }"), "defaultMode must be a whole number"],
  [volume("downwardAPI: { defaultMode: 644 }"), "defaultMode must be"],
  [volume("hostPath: { path: /a, type: directory }"), "type must be one of"],
  [volume("hostPath: { type: File }"), "hostPath.path is missing"],
  [volume("hostPath: { path: /a/../b }"), "path must not"],
  [volume("hostPath: { path: /a }, emptyDir: {}"), "more than one source"],
  [mounts("[{ name: b, mountPath: /a }]"), "not in spec.volumes"],
  [mounts("[{ name: a, mountPath: /a }, { name: a, mountPath: /a }]"), "same mountPath"],
  [mounts("[{ name: a, mountPath: /a, mountPropagation: shared }]"), "mountPropagation must be one of"],
];

/** Refused from kubelet 1.34 on. Each with the field that the product names. */
export const API_REFERENCES = [
  [spec("serviceAccountName: a"), "spec.serviceAccountName"],
  [spec("serviceAccount: a"), "spec.serviceAccount"],
  [spec("imagePullSecrets: [{ name: a }]"), "spec.imagePullSecrets[0]"],
  [container("env: [{ name: A, valueFrom: { secretKeyRef: { name: a, key: b } } }]"), "valueFrom.secretKeyRef"],
  [container("envFrom: [{ configMapRef: { name: a, optional: true } }]"), "envFrom[0].configMapRef"],
  [volume("configMap: { name: a }"), "spec.volumes[0].configMap"],
  [volume("secret: { secretName: a }"), "spec.volumes[0].secret"],
  [volume("persistentVolumeClaim: { claimName: a }"), "spec.volumes[0].persistentVolumeClaim"],
  [volume("csi: { driver: a }"), "spec.volumes[0].csi"],
  [volume("projected: { sources: [{ serviceAccountToken: { path: a } }] }"), "sources[0].serviceAccountToken"],
];
