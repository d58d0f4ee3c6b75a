import { fs } from "memfs";

let fault;

/**
 * Makes call number `call` fail with `code`, and with `lasting` every later one too. `failed` then names the first.
 * With `under`, only the calls for paths in that folder count.
 */
export function failAt(wanted) {
  fault = wanted && { ...wanted };
  return fault;
}

const failing =
  (name) =>
  (...args) => {
    const counts = fault && (!fault.under || String(args[0]).startsWith(fault.under));
    if (counts && (fault.call-- === 0 || (fault.lasting && fault.failed))) {
      fault.failed ??= name;
      throw Object.assign(new Error(`${fault.code}: ${name}`), { code: fault.code });
    }
    return fs[name](...args);
  };

const calls = Object.keys(fs).filter((name) => name.endsWith("Sync"));

/** memfs, to stand in for node:fs. */
export const failingFs = { ...fs, ...Object.fromEntries(calls.map((name) => [name, failing(name)])) };
