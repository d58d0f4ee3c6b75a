import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import lock from "../../../package-lock.json" with { type: "json" };
import { run } from "./tools.js";

/**
 * A registry on loopback with the locked versions, whose tarballs `npm ci` has left in npm's cache. That cache lacks
 * the full listings that `npm install --offline` would need.
 */
export async function startRegistry() {
  const contents = join((await run(["npm", "config", "get", "cache"])).trim(), "_cacache/content-v2/sha512");
  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(request.url.slice(1));
    const digest = path.match(/^-\/(\w\w)(\w\w)(\w+)\.tgz$/)?.slice(1);
    const body = digest ? await readFile(join(contents, ...digest)).catch(() => {}) : listingOf(path, url);
    response.writeHead(body ? 200 : 404, { "cache-control": "no-store" }).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  const settings = { registry: url, noproxy: "127.0.0.1", audit: "false", update_notifier: "false" };
  const env = Object.fromEntries(Object.entries(settings).map(([key, value]) => [`npm_config_${key}`, value]));
  return { env: { ...process.env, ...env }, stop: () => server.close() };
}

function listingOf(name, registry) {
  const versions = Object.entries(lock.packages)
    .filter(([path]) => `/${path}`.endsWith(`/node_modules/${name}`))
    .map(([, { integrity, ...manifest }]) => {
      const digest = Buffer.from(integrity.replace("sha512-", ""), "base64").toString("hex");
      return [manifest.version, { ...manifest, name, dist: { integrity, tarball: `${registry}-/${digest}.tgz` } }];
    });
  return versions.length > 0 ? JSON.stringify({ name, versions: Object.fromEntries(versions) }) : undefined;
}
