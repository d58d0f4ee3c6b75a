import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../demo/until.ts";
import { MockRuntime } from "../test/support/mock-runtime.js";
import { Sandbox } from "../test/support/sandbox.js";
import { fakeApi, mirrorPod } from "../test/support/servers.js";
import type { Settings } from "./settings.ts";
import { printHeader, printRow, spread } from "./spread.ts";

type Api = Awaited<ReturnType<typeof fakeApi>> & { port: number; kubeconfig: string };
type Started = ReturnType<Sandbox["spawn"]>;
type Subject = (box: Sandbox, api: Api) => Started | Promise<Started>;
type Footprint = Record<"firstProbe" | "peak" | "millicores", number>;

const NAME = "kube-apiserver";
const CONTROL_PLANE = ["etcd", NAME, "kube-controller-manager", "kube-scheduler"];
const START_UP_MS = 10_000;
const TICK_MS = 10;
const LOG_LINE = 'I0105 09:30:12.000000 1 httplog.go:1] "HTTP" verb="GET" URI="/readyz" latency="1ms" resp=500';

/** A trial that stays open, and in which each turn makes every request: only the last check fails. */
function monitor(box: Sandbox, api: Api, ...flags: string[]): Started {
  box.store(7, box.pod({ name: NAME, port: api.port, revision: 7 }), NAME);
  box.markGood(7, NAME);
  box.installAsOpenShift(8, box.pod({ name: NAME, port: api.port, revision: 8 }), NAME);
  box.logRun({ name: NAME, lines: Array(5000).fill(LOG_LINE) });
  api.routes["GET /readyz"] = () => [500, `${"[+]check ok\n".repeat(40)}[-]informer-sync failed\n`];
  return box.monitor(
    8,
    `--target-name=${NAME}`,
    `--kubeconfig=${api.kubeconfig}`,
    "--fallback-timeout-duration=1h",
    ...flags,
  );
}

/** Each pod has two probes over TLS, as kubeadm's API server and scheduler do. */
function guard(pods: number, { withRuntime = false } = {}): Subject {
  return async (box, { port }) => {
    const runtime = withRuntime ? await MockRuntime.start(box) : undefined;
    const probe = (path: string): object => ({ httpGet: { scheme: "HTTPS", port, path } });
    for (let index = 0; index < pods; index++) {
      const name = CONTROL_PLANE[index] ?? `pod-${index}`;
      const pod = box.pod({ name, port, livenessProbe: probe("/healthz"), readinessProbe: probe("/readyz") });
      box.write(`manifests/${name}.yaml`, pod);
      box.logRun({ name, lines: [LOG_LINE] });
      runtime?.addContainer(runtime.addSandbox({ name }));
    }
    return box.guard(...(runtime ? [runtime.flag] : []));
  };
}

const SUBJECTS: Record<string, Subject> = {
  "the monitor, in a trial": monitor,
  "the same without pod logs, as in OpenShift's pod": (box, api) => monitor(box, api, "--pod-logs-dir=/nowhere"),
  "guard, with 4 healthy pods": guard(4),
  "the same with the runtime's socket": guard(4, { withRuntime: true }),
  "guard, with 40 healthy pods": guard(40),
};

/** Of all its threads, and of the programs that it has run. */
function cpuMs(pid: number): number {
  const nanoseconds = (task: string): number =>
    Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8").split(" ")[0]);
  const own = readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanoseconds(task) / 1e6, 0);
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(15, 17);
  return own + (Number(user) + Number(system)) * TICK_MS;
}

async function measure(start: Subject, watchMs: number): Promise<Footprint> {
  const box = new Sandbox();
  try {
    const api = await fakeApi(box, { "GET /api/v1/namespaces/demo/pods": () => [200, { items: [mirrorPod(8)] }] });
    const pid = Number((await start(box, api as Api)).child.pid);
    const began = performance.now();
    await until("the first probe", () => api.requests.length > 0, { everyMs: 5 });
    const firstProbe = (performance.now() - began) / 1000;
    await sleep(START_UP_MS);
    const isAccepted = (name: string): boolean => box.has(`resources/${name.replace(".yaml", "")}-last-known-good`);
    const guarded = box.list("manifests").filter((name) => !name.endsWith("-pod.yaml"));
    await until("every guarded pod to be healthy", () => guarded.every(isAccepted), { timeoutMs: 120_000 });
    const before = cpuMs(pid);
    await sleep(watchMs);
    const peak = Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1]) / 1024;
    return { firstProbe, peak, millicores: ((cpuMs(pid) - before) / watchMs) * 1000 };
  } finally {
    await box.end();
  }
}

export async function footprint({ runs, watch, only }: Settings): Promise<void> {
  printHeader("Process", "Peak resident (MiB)", "CPU (millicores)", "First probe (s)");
  for (const [subject, start] of Object.entries(SUBJECTS).filter(([each]) => each.includes(only))) {
    // Started apart, so that no start-up competes with another.
    const results = await Promise.all(
      Array.from({ length: runs }, (_, run) => sleep(run * 1300).then(() => measure(start, watch * 1000))),
    );
    const of = (field: keyof Footprint, digits?: number): string =>
      spread(
        results.map((result) => result[field]),
        digits,
      );
    printRow(subject, of("peak"), of("millicores"), of("firstProbe", 2));
  }
}
