import { DATE, filled, NAME, VERSION } from "./release.ts";

interface Entry {
  term: string;
  text: string;
}

/** Makes the page from what `--help` prints, so that the two cannot differ. `command` runs the built command. */
export function manualPage(command: (...args: string[]) => string): string {
  const sections = commandsIn(command("--help")).map(({ term }) => {
    const help = command(term.replace(/ .*/, ""), "--help");
    const summary = (help.split("\n\n")[1] ?? "").replace(/\s+/g, " ");
    const options = [...entriesUnder("Positionals:", help), ...entriesUnder("Options:", help)];
    const example = help.match(/^Example:\n([\s\S]+)/m)?.[1];
    return [
      `.SS "${roff(`${NAME} ${term}`)}"`,
      `${roff(summary)}.`,
      ...options
        .filter((option) => !/--(help|version)$/.test(option.term))
        .map((option) => `.TP\n.B ${roff(option.term)}\n${roff(option.text)}`),
      ...(example ? [`.PP\nExample:\n.RS\n${roff(example.trim().replace(/\s+/g, " "))}\n.RE`] : []),
    ].join("\n");
  });
  return filled(`${NAME}.8`, { VERSION, DATE: DATE.toISOString().slice(0, 10), COMMANDS: sections.join("\n") });
}

function commandsIn(overview: string): Entry[] {
  return [...overview.matchAll(/^\S.*:$/gm)].flatMap(([heading]) => entriesUnder(heading, overview));
}

/** Help has two columns. A line that is indented as far as the second one continues the line before. */
function entriesUnder(heading: string, help: string): Entry[] {
  const block = help.split("\n\n").find((each) => each.startsWith(`${heading}\n`)) ?? "";
  const lines = block
    .replace(/\n {8,}/g, " ")
    .trim()
    .split("\n");
  return lines.slice(1).map((line) => {
    const [term = "", ...text] = line.trim().split(/ {2,}/);
    return { term, text: text.join(" ") };
  });
}

function roff(text: string): string {
  return text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replaceAll('"', "\\(dq").replace(/^[.']/, "\\&$&");
}
