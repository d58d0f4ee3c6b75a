import { type Destination, destinationNamed } from "../change/destination.ts";
import { allReaders, nameOf, type Reader } from "../change/readers.ts";
import { requireRestartable, submitLive } from "../change/restart.ts";
import { checkChange, checkFlag, FOLLOW_FLAGS, refusalOf } from "./applying.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { checkTimeout, rehearsalJson } from "./rehearsing.ts";
import { destinationOfReader, staleFilesOf, tryLive } from "./restarting.ts";
import { combined, finish, inTurn, type Result, tell } from "./result.ts";
import { toTheEnd } from "./temporary-guard.ts";
import { onOrOff } from "./values.ts";

const namesOperand = { ...flags.podOperand("The static pods, which restart one at a time"), repeats: true };
const staleFlag = flag("stale", "Restart each pod whose files or certificates have changed since it started", onOrOff);

export const restart: Command = {
  name: "restart",
  operand: namesOperand,
  summary:
    "Rehearse a pod with its files as they are now, and restart it. Exits 7 if it was refused, or else as wait does",
  example: "restart --stale",
  flags: [staleFlag, checkFlag, checkTimeout, flags.output, ...FOLLOW_FLAGS],
  async run(args) {
    const names = [...new Set(args.all(namesOperand))];
    const isStaleOnly = args.get(staleFlag) ?? false;
    const hasNames = names.length > 0;
    if (isStaleOnly === hasNames) throw new UsageError("give either the names of pods or --stale");
    return toTheEnd(async () =>
      finish(args, combined(await (isStaleOnly ? restartStale(args) : restartNamed(args, names)))),
    );
  },
};

function restartNamed(args: Args, names: string[]): Promise<Result[]> {
  const folders = flags.existingFolders(args);
  // A slip in the last name must not come to light after the first pod has restarted.
  for (const name of names) requireRestartable(destinationNamed(folders, name));
  return inTurn(names, String, (name) => restartPod(args, destinationNamed(folders, name)));
}

async function restartStale(args: Args): Promise<Result[]> {
  const readers = (): Reader[] => allReaders(flags.existingFolders(args), flags.hostFilesOf(args));
  const stale: Reader[] = [];
  for (const reader of readers()) if ((await staleFilesOf(args, reader)).length > 0) stale.push(reader);
  if (stale.length === 0) tell(args, "no pod has a file that has changed since it started");
  return inTurn(stale, nameOf, async (found) => {
    // A controller that loses its lease while the API is away starts again by itself.
    const reader = readers().find(({ manifest }) => manifest.path === found.manifest.path);
    const paths = reader ? (await staleFilesOf(args, reader)).map(({ path }) => path) : [];
    if (!reader || paths.length === 0) return void tell(args, `${nameOf(found)} no longer needs a restart`);
    tell(args, `${nameOf(reader)} started before a change to ${paths.join(", ")}`);
    return restartPod(args, destinationOfReader(args, reader));
  });
}

async function restartPod(args: Args, destination: Destination): Promise<Result> {
  const { layout, live } = destination;
  if (live.kind === "missing") throw new Error(`${live.path} has gone`);
  requireRestartable(destination);
  const checked = await checkChange(args, live.bytes);
  if ("refusal" in checked) return refusalOf(checked.refusal, { name: layout.name });
  return tryLive(args, destination, {
    begun: `the restart of ${layout.name} has begun`,
    more: { changed: true, check: checked.report && rehearsalJson(checked.report) },
    submit(target, noSurge) {
      const change = submitLive(target, destination, { restart: "owed", noSurge });
      tell(args, `restarting ${layout.name}`);
      return change;
    },
  });
}
