import { fileURLToPath } from "node:url";
import { test } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { readingPods } from "../support/reading-pods.js";
import { COMMAND, Sandbox } from "../support/sandbox.js";

const DIE_AT = fileURLToPath(new URL("../support/die-at.js", import.meta.url));
const [CONFIG, MANIFEST] = ["etc/web.conf", "manifests/web.yaml"];
const AT_ONCE = 4;

// With no guard running, the command makes every write of the request and of the loop.
test.concurrent.for(Array.from({ length: AT_ONCE }, (_, first) => first))(
  "a file's change and its restart survive a kill before each change to the disk, from point %i",
  { timeout: 1_200_000 },
  async (first, { expect }) => {
    let point = first;
    for (let isKilled = true; isKilled; point += AT_ONCE) {
      const box = new Sandbox();
      box.port = await freePort();
      try {
        const node = await readingPods(box, { web: {} });
        await node.guard.stop();
        const manifest = box.read(MANIFEST);
        let startedWith = "old";
        node.kubelet.on("start", ({ metadata }) => {
          if (metadata.name === "web") startedWith = box.read(CONFIG);
        });
        const words = ["apply", box.write("next", "new"), `--to=${box.path(CONFIG)}`, "--check=false"];
        const command = [process.execPath, "--import", DIE_AT, COMMAND, ...words, ...box.place, ...box.watching];
        isKilled = (await box.spawn(command, { env: { ...process.env, DIE_AT: `${point}` } }).ended).signal !== null;
        const left = box.read(CONFIG);
        expect(["old", "new"], `at point ${point}`).toContain(left);

        await box.guard().logged("guarding");
        const { code } = await box.run("wait", "web", "--timeout=60s");
        const standing = [code, box.read(CONFIG), startedWith, box.read(MANIFEST)];
        expect(standing, `after point ${point}`).toEqual([0, left, left, manifest]);
      } finally {
        await box.end();
      }
    }
    expect(point).toBeGreaterThan(40);
  },
);
