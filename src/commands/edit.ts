import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { destinationNamed } from "../change/destination.ts";
import { Draft } from "../change/draft.ts";
import { isSecret, whyCannotPutBack } from "../change/write-file.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { parseManifest } from "../manifest/parse.ts";
import { fullName } from "../manifest/pod.ts";
import { decode } from "../manifest/yaml.ts";
import { contentsDiff, diffOf } from "../status/diff.ts";
import { realPathOf } from "../tracked/read.ts";
import { APPLY_FLAGS, agreeTo, checkChange, makeLive } from "./applying.ts";
import { checkFile, makeFileLive, openFile, warnIfFinal } from "./applying-file.ts";
import type { Args, Command } from "./command.ts";
import * as flags from "./flags.ts";
import { confirm } from "./prompt.ts";
import { EXIT_REFUSED, exitCodeOf, exitingOnSignals, type Report, verdictLines } from "./rehearsing.ts";
import { toTheEnd } from "./temporary-guard.ts";
import { print, printDiff, warn } from "./terminal.ts";
import { text } from "./values.ts";

const nameOperand = { ...flags.podOperand("The static pod, or the path of a file that one reads"), parse: text };

/** A manifest, or a tracked file. */
interface Subject {
  path: string;
  draft: Draft;
  /** The command that takes the draft, if it is kept. */
  resuming: string;
  /** Gives an exit code, or why the edit was refused. */
  apply(bytes: Buffer): Promise<number | string[]>;
}

export const edit: Command = {
  name: "edit",
  operand: nameOperand,
  summary: "Edit a copy of a manifest, or of a file that a pod reads, and apply it. It opens $EDITOR",
  example: "edit kube-apiserver",
  flags: APPLY_FLAGS,
  async run(args) {
    const name = args.need(nameOperand);
    const { manifests } = flags.existingFolders(args);
    const isFile = name.includes("/") && realPathOf(dirname(resolve(name))) !== realpathSync(manifests);
    const subject = isFile ? fileSubject(args, resolve(name)) : manifestSubject(args, name);
    const { draft, resuming } = subject;
    // However the command ends.
    process.once("exit", (code) => {
      if (code === 0 || !draft.isChanged) return draft.discard();
      draft.setNote([]);
      warn(
        `a copy of your edit is kept in ${draft.path}, which \`${resuming}\` takes. It asks before it overwrites a later change`,
      );
    });
    return editUntilApplied(subject);
  },
};

function manifestSubject(args: Args, name: string): Subject {
  const destination = destinationNamed(flags.foldersOf(args), name);
  const { live, layout } = destination;
  if (live.kind === "missing") throw new Error(`${live.path} has gone`);
  // An edit of a fallback is no fallback.
  const original = live.kind === "valid" ? withoutFallbackAnnotations(live.bytes) : live.bytes;
  return {
    path: live.path,
    draft: Draft.ofManifest(layout, original),
    resuming: "startup-monitor apply",
    async apply(bytes) {
      const parsed = parseManifest(bytes);
      printDiff(diffOf({ label: live.path, file: live }, { label: "your edit", file: parsed }));
      if (live.kind === "valid" && parsed.kind === "valid" && fullName(parsed.pod) !== fullName(live.pod)) {
        const problem = `the pod's name and namespace must stay ${fullName(live.pod)}`;
        print(problem);
        return [problem];
      }
      const checked = await checkChange(args, bytes);
      if ("refusal" in checked) return outcomeOf(checked.refusal);
      const agreed = await agreeTo(args, destination, checked, { showsValues: true });
      return toTheEnd(async () => (await makeLive(args, agreed)).code);
    },
  };
}

function fileSubject(args: Args, path: string): Subject {
  const file = openFile(args, path);
  const original = file.old ?? Buffer.alloc(0);
  const isFinal = whyCannotPutBack(file.readers, { ...file, next: original }) !== undefined;
  warnIfFinal(file, original);
  return {
    path,
    draft: Draft.ofFile(flags.foldersOf(args), basename(path), original),
    resuming: `startup-monitor apply --to=${path}`,
    async apply(next) {
      const sides = [
        { label: path, text: decode(original) },
        { label: "your edit", text: decode(next) },
      ] as const;
      if (!isSecret(file.readers, { next })) printDiff(contentsDiff(...sides, { showSecrets: true }));
      if (!isFinal) warnIfFinal(file, next);
      const checked = await checkFile(args, file, next);
      if ("refusal" in checked) return outcomeOf(checked.refusal);
      return toTheEnd(async () => (await makeFileLive(args, checked)).code);
    },
  };
}

function outcomeOf(refusal: Report): number | string[] {
  return refusal.kind === "failed" ? verdictLines(refusal) : exitCodeOf(refusal);
}

async function editUntilApplied({ path, draft, apply }: Subject): Promise<number> {
  let refused: Buffer | undefined;
  for (;;) {
    runEditor(draft.path);
    const bytes = draft.read();
    if (!draft.isChanged || refused?.equals(bytes)) {
      print(`nothing was changed, so ${path} is as it was`);
      return draft.isChanged ? EXIT_REFUSED : 0;
    }
    const outcome = await apply(bytes);
    if (typeof outcome === "number") return outcome;
    if (!(await exitingOnSignals(() => confirm("Edit it again?", true)))) return EXIT_REFUSED;
    refused = bytes;
    draft.setNote([...outcome, "Line numbers do not count this note, which is removed. Save no change to give up."]);
  }
}

/** Through a shell, since the variable may hold arguments. */
function runEditor(path: string): void {
  const editor = process.env.KUBE_EDITOR || process.env.EDITOR || "vi";
  // Ctrl-C is for the editor.
  const ignore = (): void => {};
  process.on("SIGINT", ignore);
  const { status, signal, error } = spawnSync("sh", ["-c", `${editor} "$1"`, "sh", path], { stdio: "inherit" });
  process.off("SIGINT", ignore);
  if (status === 127) throw new Error(`there is no editor ${editor}: set EDITOR`);
  if (status !== 0)
    throw error ?? new Error(`the editor ended with ${signal ?? `exit code ${status}`}, so nothing was applied`);
}
