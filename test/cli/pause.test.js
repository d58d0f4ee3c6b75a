import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { API, ETCD, guardEtcdAndApiServer } from "../support/etcd-and-api-server.js";
import { test } from "../support/fixture.js";

async function withEtcdPaused(box) {
  const { etcd, apiServer } = await guardEtcdAndApiServer(box);
  const { stdout } = await box.run("pause", "etcd");
  await until("guard to stand aside", () =>
    box.read("resources/etcd-startup-monitor/guarded.json").includes("stoodAside"),
  );
  return { etcd, apiServer, stdout };
}

describe.concurrent("a pause of one pod", () => {
  test("leaves that pod alone, and guards the others", async ({ box, expect }) => {
    const { etcd, apiServer, stdout } = await withEtcdPaused(box);
    const paused = "guard is paused for etcd until `startup-monitor resume etcd`";
    expect(stdout).toBe(paused);
    expect((await box.run("status")).stdout).toContain(paused);
    const alone = box.observing.filter((flag) => !flag.startsWith("--node-ip"));
    expect((await box.run("doctor", ...alone)).stdout).toContain(paused);

    box.write(ETCD, etcd("--note=by-hand"));
    box.write(API, apiServer("--wrong"));
    expect((await box.run("wait", "kube-apiserver")).code).toBe(3);
    expect([(await box.run("wait", "etcd")).code, box.has("resources/etcd-pod-2")]).toEqual([5, false]);

    expect((await box.run("resume", "etcd")).stdout).toBe("guard is no longer paused for etcd");
    expect((await box.run("wait", "etcd")).stdout).toBe("etcd: revision 2 is healthy");
  });

  test("does not cost a good edit of a pod that needs it", async ({ box, expect }) => {
    const { apiServer } = await withEtcdPaused(box);
    fs.renameSync(box.path(ETCD), box.path("etcd.yaml"));
    box.write(API, apiServer("--note=edited"));
    expect((await box.run("wait", "kube-apiserver", "--timeout=8s")).code).toBe(6);
    fs.renameSync(box.path("etcd.yaml"), box.path(ETCD));
    await box.run("resume");
    expect((await box.run("wait", "kube-apiserver")).stdout).toBe("kube-apiserver: revision 2 is healthy");
    expect((await box.status("etcd")).watcher).toBe("running");
  });

  test("does not end the node's pause, and is refused for a name that guard does not know", async ({ box, expect }) => {
    await withEtcdPaused(box);
    await box.run("pause");
    expect((await box.run("resume", "etcd")).stdout).toBe("guard is paused until `startup-monitor resume`");
    expect(await box.run("pause", "etdc")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("guard has no pod named etdc: it has etcd, kube-apiserver"),
    });
  });
});
