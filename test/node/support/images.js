import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { requireTools, run, which } from "./tools.js";

/** BusyBox and a C library: the sandbox, and every operand, whose program is mounted from the host. */
export const TOOLBOX = "localhost/toolbox:1";
export const IMAGE = "localhost/startup-monitor:test";

/** Builds both images, the product's from the shipped Dockerfile, with no registry. Gives the way to remove them. */
export default async function buildImages() {
  requireTools();
  if (process.env.NODE_IMAGES) return () => {};
  const folder = mkdtempSync(join(tmpdir(), "startup-monitor-images-"));
  const storage = join(folder, "storage");
  const buildah = async (...args) =>
    (
      await run(["buildah", "--root", storage, "--runroot", `${storage}-run`, "--storage-driver", "vfs", ...args])
    ).trim();

  const container = await buildah("from", "scratch");
  const root = await buildah("mount", container);
  await addToolbox(root);
  const idle = '["/bin/sh","-c","trap exit TERM; sleep 2147483647 & wait"]';
  await buildah("config", "--entrypoint", idle, "--env", "PATH=/usr/local/bin:/usr/bin:/bin", container);
  await buildah("commit", "-q", container, `docker-archive:${folder}/toolbox.tar:${TOOLBOX}`);

  await addNode(root);
  await buildah("commit", "-q", container, "localhost/base:1");
  // npm installs from the host's cache, which `npm ci` has filled, and so needs no network.
  const npm = async (key) => (await run(["npm", "config", "get", key])).trim();
  writeFileSync(`${folder}/npmrc`, `offline=true\ncache=/cache\nregistry=${await npm("registry")}\n`);
  await buildah(
    ...["bud", "--isolation", "chroot", "--build-arg", "BASE_IMAGE=localhost/base:1", "-t", IMAGE],
    ...["-v", `${await npm("cache")}:/cache`, "-v", `${folder}/npmrc:/usr/local/etc/npmrc:ro`, "."],
  );
  await buildah("push", "-q", IMAGE, `docker-archive:${folder}/product.tar:${IMAGE}`);
  rmSync(storage, { recursive: true });

  process.env.NODE_IMAGES = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}

async function addToolbox(root) {
  for (const folder of ["bin", "etc", "tmp", "usr/bin", "usr/local/bin"]) {
    mkdirSync(join(root, folder), { recursive: true });
  }
  cpSync(which("busybox"), join(root, "bin/busybox"));
  await run(["chroot", root, "/bin/busybox", "--install", "-s", "/bin"]);
  symlinkSync("/bin/env", join(root, "usr/bin/env"));
  const libraries = await run(["ldd", which("etcd"), which("flock"), process.execPath]);
  for (const [library] of libraries.matchAll(/\/\S+(?= \()/g)) {
    cpSync(library, join(root, library), { dereference: true });
  }
}

async function addNode(root) {
  cpSync(process.execPath, join(root, "usr/local/bin/node"));
  cpSync(which("flock"), join(root, "usr/bin/flock"));
  cpSync(dirname(dirname(which("npm"))), join(root, "usr/local/lib/node_modules/npm"), { recursive: true });
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
}
