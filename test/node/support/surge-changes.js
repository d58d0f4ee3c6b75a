/**
 * The changes that must fail no request. The benchmark measures them, and the real-node tests check them.
 * `guarded` makes one and gives its verdict, and `unwatched` makes it as a person would with no guard.
 */
import { renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { EDITS, edited } from "../../../bench/edits.ts";
import { SHUTDOWN_DELAY } from "../../../src/components/kube-apiserver/surge.ts";
import { changed, LOCK_OUTS } from "./changes.js";
import { LIVE, NAME } from "./surge-node.js";

/** How long after the old server has closed its port a person undoes a bad save. */
export const UNDONE_AFTER_MS = 20_000;

let saves = 0;
const [GOOD] = EDITS;
const withEdit = (edit) => (node) => {
  for (const [path, contents] of Object.entries(edit.files ?? {})) node.write(path, contents);
  return edited(node.read(LIVE), edit, saves++);
};
export const goodEdit = withEdit(GOOD);
export const badEdit = (node, id) => withEdit(EDITS.find((edit) => edit.id === id))(node);
export const withoutDelay = (node) => node.read(LIVE).replace(new RegExp(` *- ${SHUTDOWN_DELAY}\n`), "");

const untilClosed = (node) =>
  node.until("the old server to close its port", async () => !(await node.exec(["ss", "-ltn"])).includes(":6443"));
const untilReady = (node) => node.until("the API", () => node.isApiReady());
const renew = (node) => node.exec(["kubeadm", "certs", "renew", "all", "--config=/var/lib/kubeadm.yaml"]);

async function saveUnwatched(node, text) {
  node.write(LIVE, text);
  await untilClosed(node);
}

async function restartByHand(node) {
  const [live, away] = [LIVE, "/etc/kubernetes/away.yaml"].map((path) => node.path(path));
  renameSync(live, away);
  await untilClosed(node);
  renameSync(away, live);
  await untilReady(node);
}

const goodSave = {
  id: "good",
  title: "a good save",
  phase: "Healthy",
  guarded: (surge) => surge.save(NAME, goodEdit(surge.real)),
  unwatched: (node) => saveUnwatched(node, goodEdit(node)).then(() => untilReady(node)),
};

const badSave = ({ id, title, cause }, textOf) => ({
  id,
  title,
  phase: "FellBack",
  cause,
  guarded: (surge) => surge.save(NAME, textOf(surge.real)),
  async unwatched(node) {
    const good = node.read(LIVE);
    await saveUnwatched(node, textOf(node));
    await sleep(UNDONE_AFTER_MS);
    node.write(LIVE, good);
    await node.until("the API to let its clients in", () => node.kubectl("get", "--raw=/readyz"));
  },
});

const lockOut = LOCK_OUTS.find(({ title }) => title === "another client CA");

export const SURGE_CHANGES = [
  {
    ...goodSave,
    id: "apply",
    title: "a good `apply`",
    guarded: (surge) => surge.withDraft("apply", goodEdit(surge.real)),
  },
  {
    id: "restart",
    title: "`restart`",
    phase: "Healthy",
    guarded: (surge) => restart(surge),
    unwatched: restartByHand,
  },
  {
    id: "renewal",
    title: "`restart` after a renewal of certificates",
    phase: "Healthy",
    guarded: (surge) => renew(surge.real).then(() => restart(surge)),
    unwatched: (node) => renew(node).then(() => restartByHand(node)),
  },
  goodSave,
  ...EDITS.filter(({ cause }) => cause).map((edit) => badSave(edit, withEdit(edit))),
  badSave({ ...lockOut, id: "lock-out", title: `a lock-out (${lockOut.title})` }, (node) => changed(node, lockOut)),
];

/** For a node from whose manifest the delay has been taken. */
export const UNDELAYED_SAVE = { ...goodSave, id: "undelayed", title: "a good save, with no shutdown delay" };

async function restart(surge) {
  const { code, targets } = await surge.json("restart", NAME);
  return { code, ...targets[0] };
}
