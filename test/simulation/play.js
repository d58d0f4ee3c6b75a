/** Plays a timeline, and explains one that breaks a promise. */
import { Node } from "./node.js";

/** `broken` is the first promise that was broken, if any. */
export async function play(product, { setup, events }, trace) {
  const node = new Node(product, setup, trace && ((line) => trace(`${(node.clock.ms / 1000).toFixed(1)}s ${line}`)));
  const broken = await node.play(events).catch(({ promise = "crash", message }) => ({ promise, message }));
  return { broken, checked: node.promises.checked, excused: node.promises.excused };
}

/** The timeline without the events that it does not need, as a line for found.jsonl, and then its story. */
export async function explain(product, timeline) {
  const { broken } = await play(product, timeline);
  const short = broken ? await shrunk(product, timeline, broken.promise) : timeline;
  const story = [];
  const result = await play(product, short, (line) => story.push(line));
  return [JSON.stringify(short), ...story, result.broken?.message ?? "no promise is broken"].join("\n");
}

async function shrunk(product, timeline, promise) {
  let shortest = timeline;
  for (const index of [...timeline.events.keys()].reverse()) {
    const shorter = { ...shortest, events: shortest.events.toSpliced(index, 1) };
    if ((await play(product, shorter)).broken?.promise === promise) shortest = shorter;
  }
  return shortest === timeline ? timeline : shrunk(product, shortest, promise);
}
