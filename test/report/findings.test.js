import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { credentialSource } from "../../src/kube/credentials.ts";
import { Reports } from "../../src/report/reports.ts";
import { test } from "../support/fixture.js";
import { fakeApi } from "../support/servers.js";

const EVENTS = "POST /api/v1/namespaces/default/events";
const log = { debug() {}, info() {}, warn() {} };

test("a finding reaches the Events, the hook and the metrics, and outlasts the next transition", async ({ box }) => {
  const { kubeconfig, requests } = await fakeApi(box, { [EVENTS]: () => [201, {}] });
  const hook = box.write("hook", `#!/bin/sh\ncat >> ${box.path("heard")}\n`, 0o755);
  const settings = { credentials: credentialSource(kubeconfig), hook, metricsFile: box.path("a.prom") };
  const reports = await Reports.load(settings, true, log);
  box.onEnd(() => reports.close());
  const status = { name: "web", node: "node1", phase: "Healthy", revision: 2, time: "2030-01-01T00:00:00Z" };
  const transition = { status, pod: { metadata: { name: "web" } }, podUid: "uid", fallbacks: {} };
  const finding = { reason: "CertificateExpiring", path: '/a"b', message: "it expires" };
  const certificates = [{ subject: "one", expires: "2030-01-01T00:00:00Z" }];
  const files = { files: [{ path: finding.path, secret: true, certificates }], findings: [finding] };

  expect(reports.announceFiles("web", files, [finding])).toBe(false);
  reports.announce(transition);
  expect(reports.announceFiles("web", files, [finding])).toBe(true);
  const onTrial = { ...status, phase: "Trial", revision: 3 };
  reports.announce({ ...transition, status: onTrial });
  await until("the reports", () => !reports.hasUndelivered);

  const heard = box.read("heard").trim().split("\n");
  expect(heard.map((line) => JSON.parse(line))).toEqual([status, { ...status, finding }, onTrial]);
  const events = requests.map(({ body }) => body);
  expect(events).toMatchObject([
    { reason: "Healthy" },
    { type: "Warning", reason: finding.reason, message: "it expires" },
  ]);
  expect(events[0].metadata.name).not.toBe(events[1].metadata.name);
  expect(box.read("a.prom").split("\n")).toEqual(
    expect.arrayContaining([
      'startup_monitor_revision{target="web"} 3',
      'startup_monitor_tracked_files{target="web"} 1',
      'startup_monitor_file_finding{target="web",path="/a\\"b",reason="CertificateExpiring"} 1',
      'startup_monitor_certificate_expiry_timestamp_seconds{target="web",path="/a\\"b",subject="one"} 1893456000',
    ]),
  );
});
