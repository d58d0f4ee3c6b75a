import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { COMPONENTS } from "../components/program.ts";
import { type KubeadmConfig, kubeadmConfig, storedConfig } from "../drift/config.ts";
import { type Drift, driftOf, type Pods, readPatches, writePatches } from "../drift/drift.ts";
import { sorted } from "../drift/json-patch.ts";
import { kubeadmVersion } from "../drift/kubeadm.ts";
import { readInput } from "../fs/input.ts";
import { readManifest, validManifest } from "../fs/manifests.ts";
import { DroppedSettings } from "../guard/dropped-settings.ts";
import { kubectlConfigs } from "../kube/kubeconfig.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { MAX_MANIFEST_BYTES, parseManifest } from "../manifest/parse.ts";
import { API_SERVER, type Pod } from "../manifest/pod.ts";
import { changesBetween, type SettingChange, settingOf } from "../manifest/pod-changes.ts";
import { decode } from "../manifest/yaml.ts";
import { manifestDiff, type Side } from "../status/diff.ts";
import { messageOf } from "../text.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { exitingOnSignals } from "./rehearsing.ts";
import { finish, isJson, tell } from "./result.ts";
import { diffOptionsOf, showSecrets } from "./show-secrets.ts";
import { print, printDiff, printHeading, printParagraph } from "./terminal.ts";
import { onOrOff, path, pathOrStdin } from "./values.ts";

const writeFlag = flag(
  "write-patches",
  "Write patches that keep it all into this folder, for kubeadm's --patches",
  path,
);
const patchesFlag = flag("patches", "The folder that you give to kubeadm as --patches", path);
const configFlag = flag(
  "config",
  "A file with kubeadm's ClusterConfiguration (the cluster's, from the API)",
  pathOrStdin,
);
const kubeconfigFlag = { ...flags.kubeconfig, help: "Credentials for the API server (kubeadm's admin.conf)" };
const dismissFlag = flag("dismiss", "End the finding about what the last upgrade dropped", onOrOff);

/** One manifest, as `drift --output=json` gives it. Its fields are public. */
interface Report {
  name: string;
  dropped: string[];
  reset: string[];
  added: string[];
  diff?: string;
  patch?: string;
  /** What an upgrade changes even with that patch. */
  notKept?: string[];
}

export const drift: Command = {
  name: "drift",
  operand: flags.podOperand("The control-plane component (all)"),
  summary: "Show what the next kubeadm upgrade would drop from the manifests",
  example: "drift --write-patches=/etc/kubernetes/patches",
  flags: [
    ...[writeFlag, patchesFlag, configFlag, kubeconfigFlag, dismissFlag, showSecrets],
    ...[flags.output, ...flags.PLACE_FLAGS],
  ],
  async run(args) {
    if (args.get(dismissFlag)) return dismiss(args);
    const [folder, given] = [args.get(writeFlag), args.get(patchesFlag)];
    if (folder && given && folder !== given)
      throw new UsageError("kubeadm takes one folder of patches: write into that");
    if (given && !folder && !existsSync(given)) throw new UsageError(`--patches: there is no folder ${given}`);
    const live = livePods(args);
    const kubeadm = await kubeadmVersion();
    const config = await configOf(args);
    const targets = await exitingOnSignals(async () => {
      if (folder) return reportsAfterWriting(args, config, live, folder);
      return (await driftOf(config, live, given ? readPatches(given) : new Map())).map((each) => reportOf(args, each));
    });
    if (!isJson(args)) printReports(targets, kubeadm, folder);
    return finish(args, { code: 0, json: { kubeadm, targets } });
  },
};

function dismiss(args: Args): number {
  const all = chosenTargets(args).map(({ layout }) => ({
    name: layout.name,
    dismissed: new DroppedSettings(layout).dismiss(),
  }));
  const targets = all.filter(({ dismissed }) => dismissed.length > 0);
  for (const { name, dismissed } of targets) tell(args, `${name}: dismissed ${dismissed.join(", ")}`);
  if (targets.length === 0) tell(args, "no upgrade is known to have dropped a setting");
  return finish(args, { code: 0, json: { targets } });
}

function livePods(args: Args): Pods {
  const { manifests } = flags.existingFolders(args);
  const named = args.get(flags.targetName);
  const names = COMPONENTS.filter((name) => name === (named ?? name));
  if (names.length === 0) throw new Error(`kubeadm does not write ${named}, but only ${COMPONENTS.join(", ")}`);
  const pods = names.flatMap((name): [string, Pod][] => {
    const file = readManifest(join(manifests, `${name}.yaml`));
    const own = file.kind === "valid" ? parseManifest(withoutFallbackAnnotations(file.bytes)) : file;
    if (own.kind === "invalid") throw new Error(`${file.path}: ${own.problem}`);
    return own.kind === "valid" ? [[name, own.pod]] : [];
  });
  if (pods.length === 0) throw new Error(`${manifests} has no ${names.map((name) => `${name}.yaml`).join(", ")}`);
  return new Map(pods);
}

async function configOf(args: Args): Promise<KubeadmConfig> {
  const { manifests } = flags.foldersOf(args);
  const file = args.get(configFlag);
  const admin = join(dirname(manifests), "admin.conf");
  const fromApi = (): Promise<string> =>
    storedConfig(flags.apiOf(args, "drift without --config", existsSync(admin) ? [admin] : kubectlConfigs())).catch(
      (error: unknown) => {
        throw new Error(`cannot read kubeadm's configuration: ${messageOf(error)}; with --config, drift needs no API`);
      },
    );
  const text = file ? decode(readInput(file, MAX_MANIFEST_BYTES)) : await fromApi();
  return kubeadmConfig(text, flags.nodeOf(args), validManifest(join(manifests, `${API_SERVER}.yaml`))?.pod);
}

async function reportsAfterWriting(args: Args, config: KubeadmConfig, live: Pods, folder: string): Promise<Report[]> {
  const { before, after, paths, setAside } = await writePatches(config, live, folder);
  for (const kept of setAside) tell(args, `an earlier patch had other settings, and is kept as ${kept}`);
  return before.map((each, index) => {
    const { dropped, reset, added } = reportOf(args, after[index] ?? each);
    return { ...reportOf(args, each), patch: paths.get(each.name), notKept: [...dropped, ...reset, ...added] };
  });
}

function reportOf(args: Args, { name, live, upgraded }: Drift): Report {
  const changes = changesBetween(sorted(live), sorted(upgraded));
  const settings = (kind: SettingChange["kind"]): string[] =>
    changes.filter((each) => each.kind === kind).map(settingOf);
  const side = (label: string, pod: Pod): Side => ({
    label,
    file: parseManifest(Buffer.from(stringify(sorted(pod), { version: "1.1" }))),
  });
  const diff = (): string => manifestDiff(side("live", live), side("after an upgrade", upgraded), diffOptionsOf(args));
  const [dropped, reset, added] = [settings("removed"), settings("changed"), settings("added")];
  return { name, dropped, reset, added, diff: changes.length > 0 ? diff() : undefined };
}

function printReports(reports: Report[], kubeadm: string, folder: string | undefined): void {
  for (const { name, dropped, reset, added, diff, patch, notKept = [] } of reports) {
    if (!diff) {
      print(`${name}: an upgrade would drop nothing`, "green");
      continue;
    }
    printHeading(`${name}: an upgrade with kubeadm ${kubeadm} would`);
    for (const [verb, names] of Object.entries({ drop: dropped, reset, add: added })) {
      if (names.length > 0) printParagraph(names.join(", "), `  ${verb} `);
    }
    if (!folder) printDiff(diff);
    if (patch) print(`  wrote ${patch}`);
    const advice = notKept.includes("image") ? ". An upgrade must change the image: set kubeadm's imageRepository" : "";
    if (notKept.length > 0) printParagraph(notKept.join(", ") + advice, "  not kept by a patch: ", "yellow");
  }
  if (reports.some(({ patch }) => patch)) print(`\nGive kubeadm --patches=${folder} at every upgrade of this node.`);
  else if (!folder && reports.some(({ dropped, reset }) => dropped.length + reset.length > 0))
    print("\n--write-patches=DIR writes patches for kubeadm that keep it.");
}
