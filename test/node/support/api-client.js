// Runs on the node, and uses the API as its clients do until its input ends. Then it prints what they saw.
// Usage: api-client.js read|write HOST...
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { parse } from "yaml";

const EVERY_MS = 100;
const TIMEOUT_MS = 5000;
const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler";
const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

const [job, ...hosts] = process.argv.slice(2);
const [scheduler, admin] = ["scheduler", "super-admin"].map(credentialsOf);
const seen = { requests: 0, failures: [], slowest: { ms: 0 } };
let isOver = false;

function credentialsOf(name) {
  const { clusters, users } = parse(readFileSync(`/etc/kubernetes/${name}.conf`, "utf8"));
  const decoded = (text) => Buffer.from(text, "base64");
  return createSecureContext({
    ca: decoded(clusters[0].cluster["certificate-authority-data"]),
    cert: decoded(users[0].user["client-certificate-data"]),
    key: decoded(users[0].user["client-key-data"]),
  });
}

/** On a new connection, with no retry. */
async function send(secureContext, host, path, { body, ...options } = {}) {
  const sent = request({ host, port: 6443, path, servername: "kubernetes", secureContext, agent: false, ...options });
  const [response] = await once(sent.on("error", () => {}).end(body && JSON.stringify(body)), "response");
  if (response.statusCode >= 300) throw new Error(`status ${response.resume().statusCode}`);
  return response;
}

async function json(secureContext, host, path, options) {
  const response = await send(secureContext, host, path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return JSON.parse(Buffer.concat(await response.toArray()));
}

/** A slow request does not hold up the next. */
async function tenTimesASecond(ask) {
  const asking = [];
  for (let count = 0; !isOver; await sleep(EVERY_MS)) asking.push(counted(() => ask(count++)));
  await Promise.all(asking);
}

async function counted(ask) {
  const at = Date.now();
  seen.requests++;
  try {
    await ask();
    if (Date.now() - at > seen.slowest.ms) seen.slowest = { at, ms: Date.now() - at };
  } catch (error) {
    seen.failures.push({ at, why: error.message });
  }
}

/** Resumes from its last event, as an informer does, and lists again only where the server says that it must. */
async function watch(collection, name, onObject) {
  const path = `${collection}?fieldSelector=metadata.name=${name}`;
  for (let version; ; await sleep(EVERY_MS)) {
    try {
      if (!version) {
        const list = await json(admin, hosts[0], path);
        version = list.metadata.resourceVersion;
        list.items.forEach(onObject);
      }
      const events = await send(admin, hosts[0], `${path}&watch=1&allowWatchBookmarks=1&resourceVersion=${version}`);
      const lines = createInterface(events).on("error", () => {});
      lines.on("line", (line) => {
        const { type, object } = JSON.parse(line);
        version = type === "ERROR" ? undefined : object.metadata.resourceVersion;
        if (type === "MODIFIED") onObject(object);
      });
      await once(events, "close");
    } catch {
      // It is the events that count, and not the connection.
    }
  }
}

async function write() {
  const name = `writes-${Date.now()}`;
  const headers = { "content-type": "application/json" };
  await json(admin, hosts[0], CONFIG_MAPS, { method: "POST", headers, body: { metadata: { name } } });
  const [acknowledged, watched, endpoints] = [new Map(), new Set(), []];
  void watch(CONFIG_MAPS, name, ({ metadata }) => watched.add(metadata.resourceVersion));
  void watch(SLICES, "kubernetes", (slice) => {
    const listed = (slice.endpoints ?? []).map(({ addresses }) => `${addresses}:${slice.ports[0].port}`).join();
    if (listed !== endpoints.at(-1)?.listed) endpoints.push({ at: Date.now(), listed });
  });
  while (watched.size === 0 || endpoints.length === 0) await sleep(EVERY_MS);
  console.log("ready");
  await tenTimesASecond(async (count) => {
    const patch = { method: "PATCH", headers: { "content-type": "application/merge-patch+json" } };
    const { metadata } = await json(admin, hosts[0], `${CONFIG_MAPS}/${name}`, {
      ...patch,
      body: { data: { [count]: "" } },
    });
    acknowledged.set(count, metadata.resourceVersion);
  });
  const { data } = await json(admin, hosts[0], `${CONFIG_MAPS}/${name}`);
  const missed = () => [...acknowledged.values()].filter((version) => !watched.has(version));
  for (let waited = 0; missed().length > 0 && waited < TIMEOUT_MS; waited += EVERY_MS) await sleep(EVERY_MS);
  const lostWrites = [...acknowledged.keys()].filter((key) => !(key in data)).length;
  return { lostWrites, missedEvents: missed().length, endpoints };
}

async function read() {
  console.log("ready");
  await tenTimesASecond((count) => json(scheduler, hosts[count % hosts.length], LEASE));
}

process.stdin.resume().on("end", () => {
  isOver = true;
});
const more = await (job === "write" ? write() : read());
process.stdout.write(`${JSON.stringify({ ...seen, ...more })}\n`, () => process.exit());
