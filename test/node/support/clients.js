/** What a change costs the API's clients: on the node, in another network namespace, and the two controllers. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const CLIENT = fileURLToPath(new URL("api-client.js", import.meta.url));
const CONTROLLERS = ["kube-controller-manager", "kube-scheduler"];
export const ADDRESS = { node: "192.0.2.10", link: "198.51.100.1", virtual: "198.51.100.100" };

/** A second host, joined to the node by a link that also has a virtual address. */
export async function addOtherHost(node) {
  const commands = [
    "ip netns add other",
    "ip link add to-other type veth peer name to-node netns other",
    `ip addr add ${ADDRESS.link}/24 dev to-other`,
    `ip addr add ${ADDRESS.virtual}/32 dev to-other`,
    "ip link set to-other up",
    "ip -n other addr add 198.51.100.2/24 dev to-node",
    "ip -n other link set to-node up",
    `ip -n other route add default via ${ADDRESS.link}`,
  ];
  await node.exec(["sh", "-ec", commands.join("\n")]);
}

/** `change` ends once the API is as it should stay. */
export async function measureClients(node, change) {
  const before = await controllerProcesses(node);
  const clients = await Promise.all([
    startClient(node, [], "write", ADDRESS.node),
    startClient(node, [], "read", ADDRESS.node, "127.0.0.1"),
    startClient(node, ["nsenter", "--net=/run/netns/other"], "read", ADDRESS.node, ADDRESS.virtual),
  ]);
  const ending = () => Promise.all(clients.map((end) => end()));
  const outcome = await change().catch((error) => ending().finally(() => Promise.reject(error)));
  const all = await ending();
  const [{ lostWrites, missedEvents, endpoints }] = all;
  const after = await controllerProcesses(node);
  const failures = all.flatMap((client) => client.failures).toSorted((a, b) => a.at - b.at);
  const gaps = endpoints.map(({ at, listed }, index) => (listed ? 0 : (endpoints[index + 1]?.at ?? Date.now()) - at));
  return {
    outcome,
    requests: all.reduce((sum, { requests }) => sum + requests, 0),
    failures,
    /** From the first failure to the last. */
    failingMs: failures.length > 0 ? failures.at(-1).at - failures[0].at : 0,
    slowest: all.map(({ slowest }) => slowest).toSorted((a, b) => b.ms - a.ms)[0],
    lostWrites,
    missedEvents,
    restarted: CONTROLLERS.filter((_, index) => before[index] !== after[index]),
    /** All that the `kubernetes` Service has listed, and for how long it listed nothing. */
    endpoints: [...new Set(endpoints.map(({ listed }) => listed).filter(Boolean))],
    noEndpointsMs: gaps.reduce((sum, ms) => sum + ms, 0),
  };
}

function controllerProcesses(node) {
  return Promise.all(CONTROLLERS.map((name) => node.exec(["pgrep", "-f", `^${name} `]).catch(() => "")));
}

/** Gives the way to end it, which gives what it saw. */
async function startClient(node, enter, ...args) {
  const [program, ...words] = node.inside([...enter, process.execPath, CLIENT, ...args]);
  const child = spawn(program, words, { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  if ((await lines.next()).done) throw new Error(`the client that was to ${args[0]} has ended`);
  return async () => {
    child.stdin.end();
    return JSON.parse((await lines.next()).value);
  };
}
