/** Runs the commands of docs/recipes.md on a node, as a person at a terminal would. */
import { chmodSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { COMMAND } from "./real-node.js";
import { which } from "./tools.js";

export const HOME = "/var/lib/home";
const PAGE = readFileSync(new URL("../../../docs/recipes.md", import.meta.url), "utf8");
export const RECIPES = [...PAGE.matchAll(/^## (.+)/gm)].map(([, heading]) => heading);

const PROGRAMS = {
  "startup-monitor": `exec ${COMMAND} "$@"`,
  editor: `exec node ${fileURLToPath(new URL("editor.js", import.meta.url))} ${HOME}/typed.yaml "$1"`,
  // Debian's etcd is older than etcdutl, and than its two flags for watchers.
  etcdutl: `ETCDCTL_API=3 exec etcdctl $(printf '%s\\n' "$@" | grep -v -e bump-revision -e mark-compacted)`,
  // The node has no registry, no addons, and a kubelet that kubeadm did not configure.
  kubeadm: `[ "$1 $2" = "upgrade node" ] && set -- "$@" --skip-phases=preflight,kubelet-config,addon,post-upgrade
exec ${which("kubeadm")} "$@"`,
};

/** Each block of commands, with the YAML after it, which is what the person types into the editor. */
export function stepsOf(heading) {
  const section = PAGE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  const blocks = [...section.matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, text]) => ({ language, text }));
  return blocks.flatMap(({ language, text }, index) => {
    const next = blocks[index + 1];
    return language === "sh" ? { commands: text, typed: next?.language === "yaml" ? next.text : "" } : [];
  });
}

/** Answers yes to each question. Gives the output, or throws with it. */
export function runStep(node, { commands, typed = "" }) {
  for (const [name, script] of Object.entries(PROGRAMS)) {
    node.write(`${HOME}/bin/${name}`, `#!/bin/sh\n${script}\n`);
    chmodSync(node.path(`${HOME}/bin/${name}`), 0o755);
  }
  node.write(`${HOME}/typed.yaml`, typed);
  node.write(`${HOME}/step.sh`, `set -eo pipefail\ncd ${HOME}\nexport PATH=${HOME}/bin:$PATH\n${commands}`);
  const variables = [`HOME=${HOME}`, "EDITOR=editor", "NO_COLOR=1", "SHELL=/bin/sh"];
  const terminal = ["env", ...variables, "script", "-qec", `bash ${HOME}/step.sh`, "/dev/null"];
  return node.exec(terminal, { input: "y\n".repeat(5) }).catch(({ code, stdout }) => {
    throw new Error(`exit code ${code} from:\n${commands}\n${stdout.replace(/\r.\[K[^\r\n]*(?=\r.\[K)/g, "")}`);
  });
}

export async function runRecipe(node, heading) {
  let output = "";
  for (const step of stepsOf(heading)) output += await runStep(node, step);
  return output;
}
