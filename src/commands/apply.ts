import { type Destination, destinationOfPod } from "../change/destination.ts";
import { baseOfDraft, isDraftOfOtherContents } from "../change/draft.ts";
import { readInput } from "../fs/input.ts";
import { MAX_MANIFEST_BYTES, parseManifest } from "../manifest/parse.ts";
import { MAX_FILE_BYTES } from "../tracked/read.ts";
import {
  type Agreed,
  APPLY_FLAGS,
  agreeTo,
  type Checked,
  checkChange,
  makeLive,
  refusalOf,
  yesFlag,
} from "./applying.ts";
import { checkFile, makeFileLive, openFile, warnIfFinal } from "./applying-file.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { askToOverwrite, showLoss } from "./overwriting.ts";
import { rehearsalJson } from "./rehearsing.ts";
import { combined, finish, inTurn, isJson, type Result } from "./result.ts";
import { toTheEnd } from "./temporary-guard.ts";
import { warn } from "./terminal.ts";
import { path, pathOrStdin } from "./values.ts";

const filesOperand = { ...flag("file", "The manifests, in order, or - for stdin", pathOrStdin), repeats: true };
const toFlag = flag(
  "to",
  "The file is the new contents of this one, which a pod reads, such as the audit policy",
  path,
);
const DRAFT_ADVICE = "add that change to the draft if it is wanted, and then give --yes";

export const apply: Command = {
  name: "apply",
  operand: filesOperand,
  summary:
    "Rehearse manifests, or a file that a pod reads, and make them live. Exits 7 if one was refused, or else as wait does",
  example: "apply ~/kube-apiserver.yaml",
  flags: [toFlag, ...APPLY_FLAGS, flags.output],
  async run(args) {
    const [sources, to] = [args.all(filesOperand), args.get(toFlag)];
    if (to && sources.length > 1) throw new UsageError("--to takes one file");
    return to ? applyFile(args, args.need(filesOperand), to) : applyManifests(args, sources);
  },
};

async function applyFile(args: Args, source: string, to: string): Promise<number> {
  const next = readInput(source, MAX_FILE_BYTES);
  const file = openFile(args, to);
  const isChange = !file.old?.equals(next);
  if (isChange && isDraftOfOtherContents(source, file.old)) {
    warn(`${to} has changed since this draft was made, and overwriting it would lose that change`);
    if (!args.get(yesFlag)) await askToOverwrite(file, DRAFT_ADVICE);
  }
  if (isChange) warnIfFinal(file, next);
  const checked = await checkFile(args, file, next);
  if ("refusal" in checked) return finish(args, refusalOf(checked.refusal, { path: to }));
  return toTheEnd(async () => finish(args, await makeFileLive(args, checked)));
}

interface Input {
  source: string;
  bytes: Buffer;
  /** Read before the rehearsal, so that a change made during it is noticed. Absent for a file that does not parse. */
  destination?: Destination;
}

async function applyManifests(args: Args, sources: string[]): Promise<number> {
  const showsValues = process.stdin.isTTY && process.stdout.isTTY && !isJson(args);
  const inputs: Input[] = [];
  for (const source of sources) inputs.push(await readManifestInput(args, source, showsValues, inputs));

  const checked: (Input & Checked)[] = [];
  for (const input of inputs) checked.push({ ...input, ...(await checkChange(args, input.bytes)) });
  if (checked.some((each) => "refusal" in each)) return finish(args, refusalOfAll(checked));

  // Every question comes before the first change.
  const changes: Agreed[] = [];
  for (const each of checked) {
    if ("manifest" in each && each.destination)
      changes.push(await agreeTo(args, each.destination, each, { showsValues }));
  }
  return toTheEnd(async () => finish(args, await makeAllLive(args, changes)));
}

function refusalOfAll(checked: (Input & Checked)[]): Result {
  const results = checked.map((each): Result => {
    if ("refusal" in each) return refusalOf(each.refusal);
    return { code: 0, json: { changed: false, check: each.report && rehearsalJson(each.report) } };
  });
  const [first, second] = results;
  if (first && !second) return first;
  const refused = checked.filter((each) => "refusal" in each).map(({ source }) => source);
  warn(`nothing was applied, because of ${refused.join(" and ")}`);
  return combined(results);
}

async function makeAllLive(args: Args, changes: Agreed[]): Promise<Result> {
  const [first, second] = changes;
  if (first && !second) return makeLive(args, first);
  const nameOf = ({ destination }: Agreed): string => destination.layout.name;
  return combined(await inTurn(changes, nameOf, (each) => makeLive(args, each)));
}

async function readManifestInput(args: Args, source: string, showsValues: boolean, earlier: Input[]): Promise<Input> {
  const folders = flags.existingFolders(args);
  const bytes = readInput(source, MAX_MANIFEST_BYTES);
  const next = parseManifest(bytes);
  if (next.kind !== "valid") return { source, bytes };
  const destination = destinationOfPod(folders, next.pod);
  const { live } = destination;
  const twin = earlier.find((input) => input.destination?.live.path === live.path);
  if (twin) throw new UsageError(`${twin.source} and ${source} are both for ${live.path}`);
  const base = baseOfDraft(source);
  const wouldLose = base && showLoss({ base, live, next, showsValues });
  if (wouldLose && !args.get(yesFlag)) await askToOverwrite(live, DRAFT_ADVICE);
  return { source, bytes, destination };
}
