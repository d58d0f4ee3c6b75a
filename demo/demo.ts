// The built monitor guards a stand-in kubelet and operand in a temporary folder. It needs no root and no cluster.
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse, stringify } from "yaml";
import { freePort } from "./free-port.ts";
import { Kubelet, MONITOR } from "./kubelet.ts";
import { until } from "./until.ts";

const root = fs.mkdtempSync(join(tmpdir(), "startup-monitor-demo-"));
const [manifests, resources, logs] = [join(root, "manifests"), join(root, "resources"), join(root, "logs")];
for (const folder of [manifests, resources, logs]) fs.mkdirSync(folder);
const port = await freePort();

const began = performance.now();
const say = (who: string, what: string): void =>
  console.log(`${((performance.now() - began) / 1000).toFixed(1).padStart(5)}s  ${who.padEnd(9)}  ${what}`);

const kubelet = new Kubelet({ manifests, logs, node: "node1" });
kubelet.on("start", (pod, restart, { image }) => {
  if (image === "operand")
    say("kubelet", `starts revision ${pod.metadata.labels?.revision}${restart > 0 ? " again" : ""}`);
});
kubelet.on("line", (_pod, line, { image }) => {
  if (image === "operand") return say("operand", line);
  const { phase, reason, msg } = JSON.parse(line);
  if (phase && !(phase === "Trial" && reason)) say("monitor", msg);
});

async function install(description: string, ...flags: string[]): Promise<void> {
  const readinessProbe = { httpGet: { port, path: "/readyz" } };
  const container = { name: "server", image: "operand", args: [`--port=${port}`, ...flags], readinessProbe };
  const podFile = join(root, "pod.yaml");
  fs.writeFileSync(
    podFile,
    stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "server" }, spec: { containers: [container] } }),
  );
  say("installer", description);
  const args = [
    ...["install", `--pod-file=${podFile}`, "--startup-monitor", "--image=startup-monitor", "--node-name=node1"],
    ...[`--manifests-dir=${manifests}`, `--resource-dir=${resources}`, `--pod-logs-dir=${logs}`],
    ...[`--installer-lock-file=${join(root, "lock")}`, "--node-ip=127.0.0.1", "--min-ready-duration=2s", "--wait"],
  ];
  // A fallback is exit code 3, and is what the demo is about.
  await promisify(execFile)(MONITOR, args).catch((error) => error.code === 3 || Promise.reject(error));
  await until("the monitor to remove itself", () => !fs.existsSync(join(manifests, "server-startup-monitor-pod.yaml")));
}

try {
  await install("installs revision 1, with the monitor beside it");
  await install("installs revision 2, which has a mistyped flag", "--audit-polcy=strict");
  const { annotations } = parse(fs.readFileSync(join(manifests, "server-pod.yaml"), "utf8")).metadata;
  console.log(
    `\nThe node fell back by itself, and its live manifest says why:\n\n${stringify(annotations, { lineWidth: 0 })}`.trimEnd(),
  );
} finally {
  await kubelet.stop();
  fs.rmSync(root, { recursive: true });
}
