const LIMIT = 20_000;

/** For a pure function that most timelines call with the same arguments. */
export function memoized(compute, keyOf = (first) => first) {
  const results = new Map();
  return (...args) => {
    const key = keyOf(...args);
    const known = results.get(key);
    if (known !== undefined) return known;
    if (results.size >= LIMIT) results.clear();
    return results.set(key, compute(...args)).get(key);
  };
}
