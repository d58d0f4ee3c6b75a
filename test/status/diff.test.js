import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { parseManifest } from "../../src/manifest/parse.ts";
import { describeChanges } from "../../src/manifest/pod-changes.ts";
import { contentsDiff, manifestDiff } from "../../src/status/diff.ts";
import { COMMAND_LINES, FILES } from "../support/secrets.js";

const kubeadm = (name) => readFileSync(new URL(`../fixtures/kubeadm/${name}.yaml`, import.meta.url), "utf8");
const OTHER = stringify({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "app" },
  spec: { containers: [{ name: "app", image: "app:1", command: ["app"] }] },
});
const PODS = { "another program": OTHER, "kube-apiserver": kubeadm("kube-apiserver"), etcd: kubeadm("etcd") };

function edited(text, change) {
  const pod = parse(text);
  change(pod.spec.containers[0], pod);
  return stringify(pod);
}

/** All that is said of two manifests. */
function told(before, after, showSecrets = false) {
  const [old, next] = [before, after].map((text) => (text ? parseManifest(Buffer.from(text)) : { kind: "missing" }));
  const changes = old.pod && next.pod ? describeChanges(old.pod, next.pod) : [];
  return [manifestDiff({ label: "a", file: old }, { label: "b", file: next }, { showSecrets }), ...changes].join("\n");
}

const toldOfFile = (before, after, showSecrets = false) =>
  contentsDiff({ label: "a", text: before }, { label: "b", text: after }, { showSecrets });

/** When it is added, changed or removed, and when the whole text is new. */
function expectHidden(tell, base, withSecret) {
  const [one, two] = [withSecret("hushone"), withSecret("hushtwo")];
  for (const pair of [
    [base, one],
    [one, two],
    [one, base],
    ["", one],
  ]) {
    expect(tell(...pair)).not.toMatch(/hush|are the same/);
    expect(tell(...pair, true)).toContain("hushone");
  }
}

const PLACES = {
  "a variable": (s, c) => Object.assign(c, { env: [{ name: "A", value: s }] }),
  "a variable's name": (s, c) => Object.assign(c, { env: [{ name: `A=${s}` }] }),
  "a variable that looks like etcd's": (s, c) => Object.assign(c, { env: [{ name: "ETCD_ROOT_PW", value: s }] }),
  "a field of a variable": (s, c) => Object.assign(c, { env: [{ A: s }] }),
  "an annotation": (s, _c, pod) => Object.assign(pod.metadata, { annotations: { "example.com/a": s } }),
  "a label": (s, _c, pod) => Object.assign(pod.metadata, { labels: { pin: s } }),
  "a header": (s, c) =>
    Object.assign(c, { livenessProbe: { httpGet: { port: 1, httpHeaders: [{ name: "X", value: s }] } } }),
  "a header's name": (s, c) =>
    Object.assign(c, { livenessProbe: { httpGet: { port: 1, httpHeaders: [{ name: `X: ${s}` }] } } }),
  "a probe's query": (s, c) => Object.assign(c, { livenessProbe: { httpGet: { port: 1, path: `/livez?k=${s}` } } }),
  "an exec probe": (s, c) => Object.assign(c, { livenessProbe: { exec: { command: ["cli", `--client=${s}`] } } }),
  "a hook": (s, c) => Object.assign(c, { lifecycle: { preStop: { exec: { command: [`cli ${s}`] } } } }),
  "an image": (s, c) => Object.assign(c, { image: `me:${s}@example.com/app` }),
  "a line that is indented too far": (s, c) => Object.assign(c, { image: `app:1 ${s}` }),
  "a misspelt field": (s, c) => Object.assign(c, { arg: [s] }),
  "a field that is no name": (s, c) => Object.assign(c, { [`db:5432:app:${s}`]: 1 }),
  "a field of the wrong type": (s, c) => Object.assign(c, { envFrom: s }),
  "a sidecar": (s, _c, pod) => pod.spec.containers.push({ name: "b", image: "b", args: [`--client=${s}`] }),
  "an init container": (s, _c, pod) => Object.assign(pod.spec, { initContainers: [{ name: "b", args: [s] }] }),
  "a volume's options": (s, _c, pod) =>
    Object.assign(pod.spec, { volumes: [{ name: "a", flexVolume: { options: { pin: s } } }] }),
};

describe.for(Object.entries(PODS))("the manifest of %s", ([, base]) => {
  test.for(COMMAND_LINES.map((line) => [JSON.stringify(line("X")), line]))("hides X in %s", ([, line]) => {
    const withLine = (words) => (c) =>
      Object.assign(c, { command: words[0] === "sh" ? words : [...c.command, ...words] });
    expectHidden(told, base, (s) => edited(base, withLine(line(s))));
  });

  test.for(Object.entries(PLACES))("hides a secret in %s", ([, put]) =>
    expectHidden(told, base, (s) => edited(base, (container, pod) => put(s, container, pod))),
  );

  test.for([
    ["a comment", (s) => `${base}# ${s}\n`],
    ["a line that does not parse", (s) => `${base}\t- ${s}\n`],
    ["a second document", (s) => `${base}---\n${s}\n`],
  ])("hides a secret in %s", ([, withSecret]) => expectHidden(told, base, withSecret));
});

describe("a component's flags", () => {
  const withFlags = (name, ...words) => edited(kubeadm(name), (container) => container.command.push(...words));

  test.for(["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"])(
    "are all shown for kubeadm's %s, and so is the rest of its manifest",
    (name) =>
      expect(parse(told("", kubeadm(name)).replace(/^(---|\+\+\+|@@).*\n|^\+/gm, ""))).toEqual(parse(kubeadm(name))),
  );

  test.for([
    ["kube-apiserver", "--audit-polcy=x"],
    ["kube-apiserver", "--audit-log-format", "json"],
    ["kube-apiserver", "--feature-gates=KMSv1=true,ServiceAccountToken=false"],
    ["kube-apiserver", "--oidc-issuer-url=https://example.com/realms/a"],
    ["kube-apiserver", "--tls-sni-cert-key=/etc/a.crt,/etc/a.key:example.com"],
    ["etcd", "--initial-cluster=a=https://192.0.2.1:2380,b=https://[2001:db8::1]:2380"],
    ["etcd", "-listen-client-urls=unix:///run/etcd.sock"],
  ])("show %s %s", ([name, ...words]) =>
    expect(told(kubeadm(name), withFlags(name, ...words))).toContain(
      words.map((word) => `+        - ${word}`).join("\n"),
    ),
  );

  test.for([
    ["kube-apiserver", "--etcd-servers=https://a:2379,https://root:X@b:2379"],
    ["kube-apiserver", "--etcd-servers=https://X@a"],
    ["kube-apiserver", "--etcd-servers=https://root:a/b,c@X#@a"],
    ["kube-apiserver", "--etcd-servers=root:X@a:2379"],
    ["kube-apiserver", "--oidc-issuer-url=https://example.com/a?sig=X"],
    ["kube-apiserver", "--oidc-client-secret=X"],
    ["kube-apiserver", "--etcd-pw=X"],
    ["kube-apiserver", "--kubelet-client-key=X"],
    ["kube-apiserver", "--oidc-required-claim=token=X"],
    ["kube-apiserver", "--external-hostname=X1a2b3c4d5e6f"],
    ["kube-apiserver", "--v=2 --pin X"],
    ["kube-scheduler", "--master=https://example.com/X"],
    ["etcd", "--initial-cluster-token=X"],
    ["etcd", "--discovery=https://discovery.etcd.io/X"],
    ["etcd", "--discovery-user=root:X"],
  ])("hide X in %s %s", ([name, word]) =>
    expectHidden(told, kubeadm(name), (s) => withFlags(name, word.replace("X", s))),
  );

  test("are shown from a script, from args alone, and from etcd's variables", () => {
    const etcd = (container) => edited(kubeadm("etcd"), (each) => Object.assign(each, container));
    const script = (count) =>
      etcd({
        command: ["sh", "-c", `login --name=hush\nexec /opt/etcd --name=$(id hush) \\\n  --snapshot-count ${count}`],
      });
    const ofScript = told(script(1), script(2));
    expect(ofScript).toMatch(/^- +- --snapshot-count 1\n\+ +- --snapshot-count 2$/m);
    expect(ofScript).not.toMatch(/hush|unresolved/);
    const args = ["--name=a", "--data-dir=/var/lib/etcd"];
    const env = [{ name: "ETCD_LOG_LEVEL", value: "debug" }];
    expect(told("", etcd({ command: undefined, args, env }))).toMatch(/--name=a\n.*=\/var\/lib\/etcd\n.*value: debug/s);
  });
});

test("another program's flags are named, and a script shows how many of its lines changed", () => {
  const app = (peer, line) =>
    edited(OTHER, (c) => Object.assign(c, { command: ["sh", "-c", `a\n${line}\nexec app --bgppeers=${peer}`] }));
  const changed = (diff) => diff.match(/^[-+] .*/gm).map((line) => line.replace(/\s+/g, " ").replace(/-\d+/, ""));
  expect(changed(told(app(1, "b"), app(1, "c")))).toEqual(["- [hidden]", "+ [hidden]"]);
  expect(changed(told(app(1, "b"), app(2, "b")))).toContain("+ - --bgppeers=[hidden]");
});

describe("a file", () => {
  test.for(Object.entries(FILES))("such as %s has its secret hidden", ([, contents]) =>
    expectHidden(toldOfFile, "other\n", contents),
  );

  test("in an unknown format shows how much changed, and where", () =>
    expect(toldOfFile("a\nb\nc\nd\n", "a\nB\nc\nd\ne\n")).toContain("2 lines added and 1 removed, at lines 2, 5"));

  const POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n  - level: None\n";
  const SCHEDULER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";
  const WEBHOOK = "apiVersion: v1\nkind: Config\n";
  const AUTHENTICATION = "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\n";

  test.for([
    [POLICY, "  - level: Metdata"],
    [POLICY, '    users: [ "system:kube-proxy", alice@example.com ]'],
    [SCHEDULER, "percentageOfNodesToScore: 50"],
    [AUTHENTICATION, "jwt: [ { issuer: { url: https://example.com/realms/a } } ]"],
  ])("of one of Kubernetes' kinds shows its values: %#", ([base, line]) =>
    expect(toldOfFile(base, `${base}${line}\n`).split("\n").at(-1)).toBe(`+${line}`),
  );

  test("of one of Kubernetes' kinds may be JSON, and names a misspelt field", () => {
    const json = (rule) => JSON.stringify({ ...parse(POLICY), rules: [rule] });
    expect(toldOfFile(json({ level: "None" }), json({ level: "Request", verb: ["get"] }))).toMatch(
      /Request.*verb.*hidden/,
    );
  });

  test.for([
    [POLICY, "# X"],
    [POLICY, "    verbs: [get] # X"],
    [POLICY, "    bindPW: X"],
    [POLICY, "    other: { name: X }"],
    [POLICY, "    db:5432:X: 1"],
    [POLICY, "      X"],
    [POLICY, "  - { X }"],
    [POLICY, "\tX"],
    [POLICY, "---\nname: X"],
    [POLICY, "metadata: { annotations: { name: X } }"],
    [POLICY, "other: &a X\nname: *a"],
    [SCHEDULER, "profiles: [{ pluginConfig: [{ name: Own, args: { login: X } }] }]"],
    [SCHEDULER, "extenders: [{ urlPrefix: 'https://me:X@example.com' }]"],
    [WEBHOOK, "clusters: [{ cluster: { server: 'https://example.com/hooks/X' } }]"],
    [WEBHOOK, "users: [{ user: { exec: { args: [X] } } }]"],
  ])("of one of Kubernetes' kinds still hides X: %#", ([base, line]) =>
    expectHidden(toldOfFile, base, (s) => `${base}${line.replace("X", s)}\n`),
  );
});
