import { until } from "../../demo/until.ts";
import { GuardedPods } from "./guarded-pods.js";

/**
 * Guarded pods that each read a file in `etc`, which is NAME.conf unless `file` says otherwise, and holds "old".
 * Resolves once guard has recorded those files.
 */
export async function readingPods(box, pods, ...guardFlags) {
  const settings = Object.entries(pods).map(([name, { file = `${name}.conf`, run, flag = "config", ...rest }]) => {
    const path = box.write(`etc/${file}`, "old", 0o640);
    // The stand-in kubelet ignores the command, where a real program's flags are.
    const naming = run ? { run: `${run} --${flag}=${path}` } : { flags: [`--config-file=${path}`] };
    return [name, { mounts: { [box.path("etc")]: box.path("etc") }, ...naming, ...rest }];
  });
  const node = await GuardedPods.start(box, Object.fromEntries(settings), ...guardFlags);
  for (const name of Object.keys(pods)) await until("its files", () => box.has(`resources/${name}-pod-1/files.json`));
  return node;
}
