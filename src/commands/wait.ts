import { headline } from "../policy/status.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { openTarget, targetNames } from "../status/targets.ts";
import { targetsToWaitFor } from "../status/targets-to-wait-for.ts";
import { type FreshView, freshViewOf, type View } from "../status/view.ts";
import { EXIT, type Verdict, waitForVerdict } from "../status/wait-for-verdict.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { plainText } from "../text.ts";
import { WARN_ONCE } from "./choose-target.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { observersOf } from "./node-access.ts";
import { print, printJson, showProgress } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

export const waitTimeout = flag("timeout", "Stop waiting after so long (never)", positiveDuration);
const nameFlag = { ...flags.targetName, help: "The static pod (the one changed last, and any on trial)" };

export const wait: Command = {
  name: "wait",
  summary: "Block until the verdict. Exits 0 healthy, 3 fell back, 4 failed, 5 nothing is judging it, 6 timed out",
  example: "wait --target-name=kube-apiserver --timeout=10m",
  flags: [nameFlag, ...flags.PLACE_FLAGS, waitTimeout, flags.output, ...flags.OBSERVER_FLAGS],
  async run(args) {
    const folders = flags.existingFolders(args);
    await untilGuardHasLooked(folders);
    const named = args.get(nameFlag);
    const names = named ? targetNames(folders).filter((name) => name === named) : await targetsToWaitFor(folders);
    if (names.length > 0) return waitFor(args, names);
    print(`nothing is judging it: ${named ?? "the latest manifest"} is neither installed nor guarded on this node`);
    return EXIT.unjudged;
  },
};

interface WaitOptions {
  /** Is added to the JSON. */
  more?: object;
  /** Narrows how a target stands to what the command is waiting for. */
  follow?(fresh: FreshView, target: DiskTarget): Promise<FreshView>;
  /** Progress would overwrite a question. */
  isAsking?(): boolean;
}

/** Waits for all of them, and gives the exit code of the first that is not healthy. */
export async function waitFor(
  args: Args,
  names: string[],
  { more, follow, isAsking }: WaitOptions = {},
): Promise<number> {
  const folders = flags.foldersOf(args);
  const json = args.get(flags.output) === "json";
  const verdicts = await Promise.all(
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
  const decisive = verdicts.find(({ outcome }) => outcome !== "healthy") ?? verdicts[0];
  if (!json) showProgress("");
  if (json && decisive) printJson({ ...decisive.view, ...more });
  else for (const verdict of verdicts) print(`${verdict.view.name}: ${plainText(closingLine(verdict))}`);
  return EXIT[decisive?.outcome ?? "unjudged"];
}

function standing(view: View): string {
  const { phase, revision, pending } = view;
  if (pending || phase === "Untried" || revision === undefined) return "its trial has not begun";
  return headline({ ...view, phase, revision });
}

function closingLine({ outcome, view, why }: Verdict): string {
  if (outcome === "unjudged") return `nothing is judging it: ${why}`;
  if (outcome === "timedOut") return `no verdict within --timeout: ${standing(view)}`;
  if (view.phase === "Healthy" && view.shadowedBy) {
    return `the kubelet runs ${view.shadowedBy} instead: move it out of the folder`;
  }
  return view.message ? `${standing(view)}: ${view.message}` : standing(view);
}
