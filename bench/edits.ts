/** Hand edits of kubeadm's kube-apiserver.yaml. The benchmark times them, and the real-node tests check their verdicts. */
import { parse, stringify } from "yaml";

export interface Edit {
  /** For choosing rows on the command line. */
  id: string;
  title: string;
  /** The longest outage that is acceptable under guard, as a median. */
  targetSeconds: number;
  /** What the fallback's message must name. A good edit has none. */
  cause?: RegExp;
  /** What the node must have beforehand, by path. */
  files?: Record<string, string>;
  change(pod: EditedPod, run: number): void;
}

interface EditedPod {
  metadata: { annotations: Record<string, string> };
  spec: { containers: [EditedContainer]; volumes: object[] };
}

interface EditedContainer {
  command: string[];
  image: string;
  resources: object;
  volumeMounts: object[];
}

const POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata }]\n";

export const EDITS: Edit[] = [
  {
    id: "good",
    title: "a good edit",
    targetSeconds: 25,
    change: (pod, run) => setFlag(pod, `--event-ttl=${60 + run}m`),
  },
  {
    id: "flag",
    title: "an unknown flag",
    targetSeconds: 25,
    cause: /unknown flag: --oidc-isuer-url/,
    change: (pod) => setFlag(pod, "--oidc-isuer-url=https://example.com"),
  },
  {
    id: "unmounted",
    title: "a file that is not mounted",
    targetSeconds: 25,
    cause: /audit\.yaml.*no such file/,
    files: { "/etc/kubernetes/audit.yaml": POLICY },
    change: (pod) => setFlag(pod, "--audit-policy-file=/etc/kubernetes/audit.yaml"),
  },
  {
    id: "policy",
    title: "a bad audit policy",
    targetSeconds: 25,
    cause: /Metdata/,
    files: { "/etc/kubernetes/bad-audit.yaml": POLICY.replace("Metadata", "Metdata") },
    change(pod) {
      mountFile(pod, "/etc/kubernetes/bad-audit.yaml");
      setFlag(pod, "--audit-policy-file=/etc/kubernetes/bad-audit.yaml");
    },
  },
  {
    id: "program",
    title: "a misspelt program",
    targetSeconds: 30,
    cause: /kube-apisever.*not found/,
    change({ spec }) {
      spec.containers[0].command[0] = "kube-apisever";
    },
  },
  {
    id: "memory",
    title: "a 20Mi memory limit",
    targetSeconds: 30,
    cause: /OOMKilled/,
    change({ spec }) {
      spec.containers[0].resources = { limits: { memory: "20Mi" } };
    },
  },
  {
    id: "volume",
    title: "a hostPath file that is absent",
    targetSeconds: 30,
    cause: /\/etc\/kubernetes\/absent\.yaml.*does not exist/,
    change: (pod) => mountFile(pod, "/etc/kubernetes/absent.yaml"),
  },
  {
    id: "etcd",
    title: "a wrong etcd address",
    targetSeconds: 60,
    cause: /--etcd-servers.*127\.0\.0\.1:2397/,
    change: (pod) => setFlag(pod, "--etcd-servers=https://127.0.0.1:2397"),
  },
  {
    id: "anonymous",
    title: "--anonymous-auth=false",
    targetSeconds: 60,
    cause: /401/,
    change: (pod) => setFlag(pod, "--anonymous-auth=false"),
  },
  {
    id: "image",
    title: "an image that cannot be pulled",
    targetSeconds: 90,
    cause: /localhost\/tolbox:1/,
    change({ spec }) {
      spec.containers[0].image = "localhost/tolbox:1";
    },
  },
];

/** The manifest's text after the edit. `run` makes each save differ, since guard knows one that has failed before. */
export function edited(manifest: string, edit: Edit, run: number): string {
  const pod: EditedPod = parse(manifest);
  pod.metadata.annotations["example.com/edit"] = `${edit.id}-${run}`;
  edit.change(pod, run);
  return stringify(pod, { indentSeq: false, lineWidth: 0 });
}

function setFlag({ spec }: EditedPod, flag: string): void {
  const [container] = spec.containers;
  const prefix = flag.replace(/=.*/, "=");
  container.command = [...container.command.filter((word) => !word.startsWith(prefix)), flag];
}

function mountFile({ spec }: EditedPod, path: string): void {
  spec.containers[0].volumeMounts.push({ name: "extra", mountPath: path, readOnly: true });
  spec.volumes.push({ name: "extra", hostPath: { path, type: "File" } });
}
