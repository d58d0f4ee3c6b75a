import { explanationOf, standing } from "../status/explain.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { openTarget, targetNames } from "../status/targets.ts";
import { targetsToWaitFor } from "../status/targets-to-wait-for.ts";
import { type FreshView, freshViewOf, type View } from "../status/view.ts";
import { EXIT, type Verdict, waitForVerdict } from "../status/wait-for-verdict.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { describeSurge } from "../surge/status.ts";
import { WARN_ONCE } from "./choose-target.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { observersOf } from "./node-access.ts";
import { finish, isJson, type Result } from "./result.ts";
import { print, printParagraph, showProgress } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

export const waitTimeout = flag("timeout", "Stop waiting after so long (never)", positiveDuration);

export const wait: Command = {
  name: "wait",
  operand: flags.podOperand("The static pod (the one changed last, and any on trial)"),
  summary:
    "Wait for the verdict on the latest change. Exits 0 healthy, 3 fell back, 4 failed, 5 nothing is judging it, 6 timed out",
  example: "wait kube-apiserver --timeout=10m",
  flags: [...flags.PLACE_FLAGS, waitTimeout, flags.output, ...flags.OBSERVER_FLAGS],
  async run(args) {
    const folders = flags.existingFolders(args);
    await untilGuardHasLooked(folders);
    const named = args.get(flags.targetName);
    const names = named ? targetNames(folders).filter((name) => name === named) : await targetsToWaitFor(folders);
    if (names.length === 0) {
      print(`nothing is judging it: ${named ?? "the latest manifest"} is neither installed nor guarded on this node`);
      return EXIT.unjudged;
    }
    const result = await waitFor(args, names);
    if (result.view?.surge && !isJson(args)) printParagraph(describeSurge(result.view.surge), "  ");
    return finish(args, result);
  },
};

interface WaitOptions {
  /** Is added to the JSON. */
  more?: object;
  /** Narrows how a target stands to what the command is waiting for. */
  follow?(fresh: FreshView, target: DiskTarget): Promise<FreshView>;
  /** Progress would overwrite a question. */
  isAsking?(): boolean;
  /** Whether a fallback is the very one that the command has asked for. */
  isWanted?(view: View): boolean;
}

/** Waits for all of them. The result is that of the first that is not healthy. */
export async function waitFor(
  args: Args,
  names: string[],
  { more, follow, isAsking, isWanted }: WaitOptions = {},
): Promise<Result> {
  const folders = flags.foldersOf(args);
  const json = isJson(args);
  const reached = await Promise.all(
    names.map((name) => {
      const observerFor = observersOf(args, name);
      const look = async (): Promise<FreshView> => {
        const target = openTarget(folders, name, WARN_ONCE);
        const fresh = await freshViewOf(target, flags.nodeOf(args), observerFor);
        return follow ? follow(fresh, target) : fresh;
      };
      return waitForVerdict(look, args.get(waitTimeout), (view) => {
        const left = view.secondsLeft === undefined ? "" : `, ${view.secondsLeft} s left`;
        if (!json && !isAsking?.())
          showProgress(`${name}: ${standing(view)}${left}${view.message ? `: ${view.message}` : ""}`);
      });
    }),
  );
  const verdicts = reached.map(
    (each): Verdict => (each.outcome === "fellBack" && isWanted?.(each.view) ? { ...each, outcome: "healthy" } : each),
  );
  const decisive = verdicts.find(({ outcome }) => outcome !== "healthy") ?? verdicts[0];
  if (!json) showProgress("");
  if (!json) verdicts.forEach(printVerdict);
  return { code: EXIT[decisive?.outcome ?? "unjudged"], json: { ...decisive?.view, ...more }, view: decisive?.view };
}

function printVerdict(verdict: Verdict): void {
  const [first, ...others] = closingLines(verdict);
  printParagraph(first ?? "", `${verdict.view.name}: `, verdict.outcome === "healthy" ? "green" : "red");
  for (const line of others) printParagraph(line, "  ");
}

function closingLines({ outcome, view, why }: Verdict): string[] {
  if (outcome === "unjudged") return [`nothing is judging it: ${why}`];
  if (outcome === "timedOut") return [`no verdict within --timeout: ${standing(view)}`];
  if (view.phase === "Healthy" && view.shadowedBy) {
    return [`the kubelet runs ${view.shadowedBy} instead: move it out of the folder`];
  }
  if (outcome === "healthy" && view.phase === "FellBack") return [`revision ${view.fallbackTo} answers again`];
  return explanationOf(view);
}
