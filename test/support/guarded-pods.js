import { parse, stringify } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";

/**
 * A pod of the operand, as YAML. The stand-in kubelet ignores `command`, so `run` can be a real program's.
 * `mounts` maps paths in the container to the host's, `prints` are lines for its log, and `change` has the last word.
 * @param {Record<string, any>} settings
 */
export function podWith(box, { run, mounts = {}, prints = [], flags = [], spec, change, ...settings } = {}) {
  const volumeMounts = Object.keys(mounts).map((mountPath, index) => ({ name: `v${index}`, mountPath }));
  const volumes = Object.values(mounts).map((path, index) => ({ name: `v${index}`, hostPath: { path } }));
  const all = [...prints.map((line) => `--print=${line}`), ...flags];
  const pod = parse(box.pod({ command: run?.split(" "), volumeMounts, flags: all, ...settings }));
  const whole = { ...pod, spec: { ...pod.spec, volumes, ...spec } };
  const text = change?.(whole);
  return typeof text === "string" ? text : stringify(whole);
}

/** One guard over several pods, which costs far less than a guard for each. */
export class GuardedPods {
  #ports = new Map();

  constructor(box) {
    this.box = box;
  }

  /** Resolves once all of these, by name, are healthy. */
  static async start(box, pods, ...flags) {
    const node = new GuardedPods(box);
    for (const [name, settings] of Object.entries(pods)) {
      node.#ports.set(name, await freePort());
      node.save(name, settings);
    }
    node.kubelet = box.startKubelet();
    node.guard = box.guard(...flags);
    await Promise.all(Object.keys(pods).map((name) => node.reached(name, 1, /^Healthy/)));
    return node;
  }

  save(name, settings) {
    const text = podWith(this.box, { name, port: this.#ports.get(name), ...settings });
    this.box.write(`manifests/${name}.yaml`, text);
    return text;
  }

  /** Waits for guard to log such a state of a revision, and gives it as "Phase Reason: message". */
  reached(name, revision, wanted = /^(Healthy|FellBack|Failed)/) {
    const lines = () => this.guard.lines.map((line) => JSON.parse(line)).filter(({ target }) => target === name);
    const states = () =>
      lines()
        .filter((line) => line.phase && line.revision === revision)
        .map(({ phase, reason, message }) => `${phase}${reason ? ` ${reason}` : ""}${message ? `: ${message}` : ""}`);
    const found = until(`${name} to reach ${wanted}`, () => states().find((state) => wanted.test(state)), {
      timeoutMs: PATIENCE_MS,
      everyMs: 200,
    });
    return found.catch((error) => {
      throw new Error(
        `${error.message} in:\n${lines()
          .map((line) => JSON.stringify(line))
          .join("\n")}`,
      );
    });
  }

  /** Saves each pod's first edit, and gives the verdicts by name. */
  async edit(edits) {
    for (const [name, settings] of Object.entries(edits)) this.save(name, settings);
    return Object.fromEntries(
      await Promise.all(Object.keys(edits).map(async (name) => [name, await this.reached(name, 2)])),
    );
  }
}

export const PATIENCE_MS = 100_000;

/** Tries a table of `name: [good, edited, verdict]` under one guard. */
export async function expectVerdicts({ box, expect }, table, ...flags) {
  const column = (index, map = (cell) => cell) =>
    Object.fromEntries(Object.entries(table).map(([name, row]) => [name, map(row[index])]));
  const node = await GuardedPods.start(box, column(0), ...flags);
  expect(await node.edit(column(1))).toEqual(column(2, (verdict) => expect.stringMatching(verdict)));
  return node;
}
