import { vol } from "memfs";
import { beforeEach, expect, test, vi } from "vitest";

const machine = vi.hoisted(() => ({}));
vi.mock("node:fs", async () => (await import("memfs")).fs);
vi.mock("node:os", () => ({ networkInterfaces: () => machine.interfaces() }));
vi.mock("node:dns/promises", () => ({ lookup: (name) => machine.lookup(name) }));

const addresses = (...all) => all.map((address) => ({ address, family: address.includes(":") ? "IPv6" : "IPv4" }));
const route = (device, destination, mask) => `${device}\t${destination}\t010200C0\t0003\t0\t0\t0\t${mask}\t0\t0\t0\n`;

function addProcess(pid, words, network = "net:[1]") {
  vol.fromJSON({ comm: `${words[0]}\n`, cmdline: `${words.join("\0")}\0`, ns: null }, `/proc/${pid}`);
  vol.symlinkSync(network, `/proc/${pid}/ns/net`);
}

async function find(nodeIp) {
  vi.resetModules();
  return (await import("../../src/probe/node-address.ts")).nodeAddress("node1", nodeIp);
}

beforeEach(() => {
  vol.reset();
  vol.fromJSON({
    "/proc/net/route": route("docker0", "000011AC", "0000FFFF") + route("eth0", "00000000", "00000000"),
  });
  addProcess("self", ["node"]);
  machine.interfaces = () => ({
    lo: addresses("127.0.0.1", "::1"),
    docker0: addresses("172.17.0.1"),
    eth0: addresses("fe80::1", "2001:db8::10", "192.0.2.10"),
    eth1: addresses("198.51.100.10"),
  });
  machine.lookup = () => Promise.reject(new Error("ENOTFOUND"));
});

const certain = (address) => ({ address, certain: true });
const guessed = (address) => ({ address, certain: false });

test.for([
  [["--node-ip=198.51.100.10"], certain("198.51.100.10")],
  [["--node-ip", "198.51.100.10", "--v=2"], certain("198.51.100.10")],
  [["--node-ip=2001:DB8:0::10,192.0.2.10"], certain("2001:db8::10")],
  [["--node-ip=::"], guessed("2001:db8::10")],
  [["--node-ip=0.0.0.0"], guessed("192.0.2.10")],
  [["--v=2"], guessed("192.0.2.10")],
])("a kubelet with %j", async ([flags, expected]) => {
  addProcess(7, ["kubelet", "--node-ip=172.17.0.1"], "net:[2]");
  addProcess(8, ["kubelet", ...flags]);
  expect(await find()).toEqual(expected);
});

test("our own flag wins, unless it names another machine", async () => {
  addProcess(8, ["kubelet", "--node-ip=198.51.100.10"]);
  expect(await find("172.17.0.1")).toEqual(certain("172.17.0.1"));
  expect(await find("203.0.113.1")).toEqual(guessed("192.0.2.10"));
});

test("the node's name comes before the default route, where it gives an address of the node's own", async () => {
  machine.lookup = async () => addresses("127.0.1.1", "203.0.113.1", "198.51.100.10");
  expect(await find()).toEqual(guessed("198.51.100.10"));
  machine.lookup = async () => addresses("127.0.0.1", "203.0.113.1");
  expect(await find()).toEqual(guessed("192.0.2.10"));
});

test("a name server that hangs is not waited for", async () => {
  machine.lookup = () => new Promise(() => {});
  expect(await find()).toEqual(guessed("192.0.2.10"));
});

test("a node that has only an IPv6 default route", async () => {
  const line = (device) => `${"0".repeat(32)} 00 ${"0".repeat(32)} 00 ${"0".repeat(32)} 0 0 0 0     ${device}\n`;
  vol.fromJSON({ "/proc/net/route": "", "/proc/net/ipv6_route": line("lo") + line("eth1") });
  machine.interfaces = () => ({ eth0: addresses("2001:db8:1::1"), eth1: addresses("2001:db8:2::1") });
  expect(await find()).toEqual(guessed("2001:db8:2::1"));
});

test("where nothing can be seen there is no address, and no error", async () => {
  vol.reset();
  machine.interfaces = () => {
    throw new Error("EAFNOSUPPORT");
  };
  expect(await find()).toBeUndefined();
});

test("a guess never takes loopback's place", async () => {
  const { probeAddresses } = await import("../../src/probe/node-address.ts");
  const pod = { spec: { hostNetwork: true } };
  expect(probeAddresses(pod, guessed("192.0.2.10"))).toEqual(["127.0.0.1", "192.0.2.10"]);
  expect(probeAddresses(pod, undefined)).toEqual(["127.0.0.1"]);
});
