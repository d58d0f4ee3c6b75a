import { until } from "../../demo/until.ts";
import { COMMAND } from "./sandbox.js";

const quoted = (word) => `'${word}'`;

/** Runs a command on a terminal of its own. */
export function onTerminal(box, words, variables = {}, flags = box.watching) {
  const command = [COMMAND, ...words, ...box.place, ...flags].map(quoted).join(" ");
  const env = { ...process.env, ...variables, SHELL: "/bin/sh" };
  const terminal = box.spawn(["script", "-qec", `exec ${command}`, "/dev/null"], { env, cwd: box.root });
  let screen = "";
  terminal.child.stdout.on("data", (chunk) => {
    screen += chunk;
  });
  const answer = async (keys, question = "Edit it again? [Y/n] ") => {
    await until(question, () => screen.includes(question));
    screen = screen.slice(screen.indexOf(question) + question.length);
    terminal.child.stdin.write(keys);
  };
  return { ended: terminal.ended, stop: terminal.stop, answer };
}
