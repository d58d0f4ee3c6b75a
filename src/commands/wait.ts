import { awaitVerdict, EXIT, type Verdict } from "../admin/await-verdict.ts";
import { survey, type View } from "../admin/survey.ts";
import { lastChanged, openTarget, targetNames, untilGuardHasLooked } from "../admin/targets.ts";
import { headline } from "../monitor/narrator.ts";
import { WARN_ONCE } from "./choose-target.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { print, printJson, showProgress } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

export const waitTimeout = flag("timeout", "Stop waiting after so long (never)", positiveDuration);
const nameFlag = { ...flags.targetName, help: "The static pod (the one whose manifest changed last)" };

export const wait: Command = {
  name: "wait",
  summary: "Block until the verdict. Exits 0 healthy, 3 fell back, 4 failed, 5 nothing is judging it, 6 timed out",
  example: "wait --target-name=kube-apiserver --timeout=10m",
  flags: [nameFlag, ...flags.PLACE_FLAGS, waitTimeout, flags.output],
  async run(args) {
    const folders = flags.existingFolders(args);
    await untilGuardHasLooked(folders);
    const known = targetNames(folders);
    const name = args.get(nameFlag) ?? lastChanged(folders);
    if (name !== undefined && known.includes(name)) return waitFor(args, name);
    print(`nothing is judging it: ${name ? `${name} is not` : "no pod is"} installed or guarded on this node`);
    return EXIT.unjudged;
  },
};

export async function waitFor(args: Args, name: string): Promise<number> {
  const folders = flags.foldersOf(args);
  const json = args.get(flags.output) === "json";
  const look = (): Promise<View> => survey(openTarget(folders, name, WARN_ONCE), flags.nodeOf(args));
  const verdict = await awaitVerdict(look, args.get(waitTimeout), (view) => {
    const left = view.secondsLeft === undefined ? "" : `, ${view.secondsLeft} s left`;
    if (!json) showProgress(`${name}: ${standing(view)}${left}`);
  });
  if (json) {
    printJson(verdict.view);
  } else {
    showProgress("");
    print(`${name}: ${closingLine(verdict)}`);
  }
  return EXIT[verdict.outcome];
}

function standing(view: View): string {
  const { phase, revision, pending } = view;
  if (pending || phase === "Untried" || revision === undefined) return "its trial has not begun";
  return headline({ ...view, phase, revision });
}

function closingLine({ outcome, view, why }: Verdict): string {
  if (outcome === "unjudged") return `nothing is judging it: ${why}`;
  if (outcome === "timedOut") return `no verdict within --timeout: ${standing(view)}`;
  return view.message ? `${standing(view)}: ${view.message}` : standing(view);
}
