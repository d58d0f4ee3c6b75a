/** A copy of etcd is a new cluster of one member, with no data. */
import { type CopyRules, type Overrides, SCRATCH, type Wiring } from "../copy-rules.ts";
import { type Listener, LOOPBACK, urlOf } from "../listeners.ts";
import type { Program } from "../program.ts";
import { advertisingProblems, CLIENT_FLAG, LISTEN_FLAGS } from "./listeners.ts";

const JOINING = /^(discovery|force-new-cluster$|wal-dir$)/;
/** It sets aside two files for its write-ahead log. */
const WAL_BYTES = 128 * 1024 * 1024;

export function etcdCopy(program: Program, listeners: Listener[]): CopyRules {
  return {
    flags: (wiring) => isolatingFlags(program, listeners, wiring),
    healthUrl: ({ sparePort }) => new URL("/health", urlOf("http", LOOPBACK, sparePort(0))),
    overrulingFlags: ["config-file", "proxy"],
    outputFlags: ["log-outputs"],
    dataFlags: ["data-dir", "wal-dir"],
    variableOf: (flag) => `ETCD_${flag.toUpperCase().replaceAll("-", "_")}`,
    scratchBytes: WAL_BYTES,
    advertisingProblems: advertisingProblems(program),
    notShown: "how it does with its real data and peers",
  };
}

function isolatingFlags({ settings }: Program, listeners: Listener[], wiring: Wiring): Overrides {
  const { sparePort, etcdHost = LOOPBACK } = wiring;
  const moved = (flag: string): string[] => {
    const own = listeners.filter((listener) => listener.flag === flag);
    const host = flag === CLIENT_FLAG ? etcdHost : LOOPBACK;
    return [...new Set(own.map(({ scheme, port }) => urlOf(scheme, host, sparePort(port))))];
  };
  const [peer] = moved("listen-peer-urls");
  const joining = [...settings.keys()].filter((flag) => JOINING.test(flag));
  return {
    ...Object.fromEntries(joining.map((flag) => [flag, undefined])),
    ...Object.fromEntries(Object.keys(LISTEN_FLAGS).map((flag) => [flag, moved(flag).join(",") || undefined])),
    "listen-metrics-urls": [...moved("listen-metrics-urls"), urlOf("http", LOOPBACK, sparePort(0))].join(","),
    "advertise-client-urls": moved(CLIENT_FLAG).join(","),
    "initial-advertise-peer-urls": peer,
    name: "rehearsal",
    "initial-cluster": `rehearsal=${peer}`,
    "initial-cluster-state": "new",
    "initial-cluster-token": "rehearsal",
    "data-dir": `${SCRATCH}/data`,
  };
}
