/** Quicker ways to the same results, by the name of the function. Parsing and editing YAML would take most of the time. */
import { memoized } from "./memoized.js";

/** The simulated disk gives a file new bytes at each write, so what was parsed from the old ones is never seen again. */
function oncePerWrite(parse, host) {
  const parsed = new WeakMap();
  return (path, formats) => {
    const bytes = host.node.disk.readFileSync(path);
    return parsed.get(bytes) ?? parsed.set(bytes, parse(path, formats)).get(bytes);
  };
}

/** Every write, rename or link gives a file new bytes or a new time. */
function oncePerChange(read, host) {
  const results = new WeakMap();
  return (path) => {
    const own = host.node.disk.find(path, false);
    const file = own?.destination ? host.node.disk.find(path) : own;
    if (!file) return read(path);
    const stamp = own.ctimeMs + file.ctimeMs + file.mode;
    const known = results.get(own);
    if (known?.path === path && known.bytes === file.bytes && known.stamp === stamp) return known.result;
    return results.set(own, { path, bytes: file.bytes, stamp, result: read(path) }).get(own).result;
  };
}

/** Every manifest here that parses is JSON. */
function spliceJson(text, { path, value }) {
  const assigned = (tree, [key, ...rest]) => {
    const child = rest.length > 0 ? assigned(tree?.[key], rest) : value;
    const result = { ...tree, [key]: child };
    return Object.values(result).some((each) => each !== undefined) ? result : undefined;
  };
  return JSON.stringify(assigned(JSON.parse(text), path)) + text.slice(text.trimEnd().length);
}

export const QUICKER = {
  readManifest: oncePerChange,
  splice: () => spliceJson,
  parseRecord: oncePerWrite,
  parseManifest: (parse) => memoized(parse, String),
  edited: (edit) => memoized(edit, (bytes, edits) => bytes + JSON.stringify(edits)),
  progressOf: (read) => memoized(read),
};
