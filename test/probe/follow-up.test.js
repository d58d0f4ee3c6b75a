import { expect } from "vitest";
import { whyNotAtFault } from "../../src/components/data.ts";
import { prober } from "../../src/probe/prober.ts";
import { test } from "../support/fixture.js";
import { serve } from "../support/servers.js";

const metrics = ({ leader = 1, quota = "2.147483648e+09", peers = "" } = {}) => [
  200,
  `etcd_mvcc_db_total_size_in_bytes 20480\n${peers}\netcd_server_has_leader ${leader}\netcd_server_quota_backend_bytes ${quota}\n`,
];
const SENT = 'etcd_network_peer_sent_failures_total{To="ee13a7d1bacc1a7"} 15';
const known = (remote) => `etcd_network_known_peers{Local="a1",Remote="${remote}"} 1`;
const WELL = [200, '{"health":"true"}'];
const failing = (reason) => [503, JSON.stringify({ health: "false", reason })];
const NO_READ = [503, "[+]data_corruption ok\n[-]linearizable_read failed: context deadline exceeded"];
const NOSPACE = /NOSPACE alarm.*`etcdctl alarm disarm`/;

/** The first page is the probed one. One that is "hangs" is never answered. */
async function ask(box, pages, question) {
  const port = await serve(box, ({ url }, response) => {
    const page = pages[url] ?? [404, ""];
    if (page !== "hangs") response.writeHead(page[0]).end(page[1]);
  });
  const livenessProbe = { httpGet: { host: "127.0.0.1", port, path: Object.keys(pages)[0] } };
  const containers = [{ name: "etcd", command: ["etcd", "--quota-backend-bytes=1000"], livenessProbe }];
  const pod = { metadata: { name: "etcd" }, spec: { containers } };
  const answer = await prober({ name: "etcd", node: "node1", warn() {} })(pod, { timeoutMs: 2000, ...question });
  return { answer, quorum: answer.kind === "unhealthy" && /quorum/.test(whyNotAtFault(pod, answer)) };
}

test.concurrent.for([
  ["3.4 is over its quota", { "/health": failing(), "/metrics": metrics({ quota: 1000 }) }, NOSPACE, false],
  ["3.4 has kept its alarm", { "/health": failing(), "/health?exclude=NOSPACE": WELL }, NOSPACE, false],
  ["3.5 names its alarm", { "/health": failing("ALARM NOSPACE") }, NOSPACE, false],
  ["3.6 passes over its quota", { "/readyz": [200, "ok"], "/metrics": metrics({ quota: 1000 }) }, NOSPACE, false],
  ["3.4 says no more", { "/health": failing() }, /"false"\}$/, false],
  ["3.4 has a leader", { "/health": failing(), "/metrics": metrics({ peers: SENT }) }, /has a leader/, false],
  [
    "3.4 has lost its peers",
    { "/health": failing(), "/metrics": metrics({ leader: 0, peers: SENT }) },
    /no leader/,
    true,
  ],
  ["3.5 names its lack of a leader", { "/health": failing("RAFT NO LEADER") }, /NO LEADER/, true],
  [
    "3.6 has lost its peers",
    { "/readyz": NO_READ, "/metrics": metrics({ leader: 0, peers: known("b2") }) },
    /has peers/,
    true,
  ],
  ["it hangs alone", { "/readyz": "hangs", "/metrics": metrics({ leader: 0, peers: known("a1") }) }, /no peers/, false],
  ["it hangs with a leader", { "/readyz": "hangs", "/metrics": metrics() }, /has a leader/, false],
  ["it hangs, and may have peers", { "/readyz": "hangs" }, /no answer/, true],
  [
    "its data is corrupt",
    { "/readyz": [503, "[-]data_corruption failed\n[-]linearizable_read failed"] },
    /corrupt/,
    false,
  ],
])("etcd's failure has its cause where %s", async ([, pages, message, lacksQuorum], { box, expect }) => {
  const { answer, quorum } = await ask(box, pages);
  expect(answer.cause.message).toMatch(message);
  expect(quorum).toBe(lacksQuorum);
});

test.for([
  ["within its quota", metrics()],
  ["with no quota", metrics({ quota: -1 })],
  ["once no verdict rests on it", metrics({ quota: 1000 }), { isRoutine: true }],
])("an etcd that passes its probes is healthy %s", async ([, page, question], { box }) => {
  expect((await ask(box, { "/readyz": [200, "ok"], "/metrics": page }, question)).answer.kind).toBe("healthy");
});
