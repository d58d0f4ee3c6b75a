/** Plays a timeline, and explains one that breaks a promise. */
import { Node } from "./node.js";

/** `broken` is the first promise that was broken, if any. */
export async function play(product, { setup, events }, trace) {
  const node = new Node(product, setup, trace && ((line) => trace(`${(node.clock.ms / 1000).toFixed(1)}s ${line}`)));
  const broken = await node.play(events).catch(({ promise = "crash", message }) => ({ promise, message }));
  return { broken, checked: node.promises.checked, excused: node.promises.excused };
}

/** The timeline without the events that it does not need, as rare.js would have it, and then its story. */
export async function explain(product, timeline) {
  const { broken } = await play(product, timeline);
  const short = broken ? await shrunk(product, timeline, broken.promise) : timeline;
  const story = [];
  const result = await play(product, short, (line) => story.push(line));
  return [sourceOf(short), ...story, result.broken?.message ?? "no promise is broken"].join("\n");
}

async function shrunk(product, timeline, promise) {
  let shortest = timeline;
  for (const index of [...timeline.events.keys()].reverse()) {
    const shorter = { ...shortest, events: shortest.events.toSpliced(index, 1) };
    if ((await play(product, shorter)).broken?.promise === promise) shortest = shorter;
  }
  return shortest === timeline ? timeline : shrunk(product, shortest, promise);
}

function sourceOf({ setup: { watcher, ...setup }, events }) {
  const literal = (fields) => JSON.stringify(fields).replace(/"(\w+)":/g, "$1: ");
  const calls = events.map(({ kind, thenMs, ...fields }) => {
    const rest = literal(fields) === "{}" ? "" : `, ${literal(fields)}`;
    return `then(${thenMs / 1000}, "${kind}"${rest})`;
  });
  return `on(\n${[`"${watcher}"`, literal(setup), ...calls].map((line) => `  ${line},\n`).join("")}),`;
}
