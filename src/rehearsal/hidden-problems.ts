/** The checks of what isolating a copy hides, less those that the manifest of a working live pod fails too. */
import type { KnownComponent } from "../components/component.ts";
import type { Cause } from "../manifest/cause.ts";
import { addressProblems } from "./check-addresses.ts";
import { fileProblems, logRunnerProblems } from "./check-files.ts";
import { serverProblems } from "./check-servers.ts";
import { EXPIRED } from "./compare-copies.ts";
import { stateOf, wouldStartAgain } from "./live-pod.ts";
import { liveComponent, type Node } from "./node.ts";
import { type Coverage, noCoverage } from "./outcome.ts";

interface Check {
  run(component: KnownComponent, coverage: Coverage): Cause[] | Promise<Cause[]>;
  /** Whether the live pod shows that failing this check does no harm. */
  isDisproved(live: KnownComponent): Promise<boolean>;
  /** What it has shown where it finds nothing, unless it says so itself. */
  shows?: string;
}

export async function hiddenProblem(
  component: KnownComponent,
  live: KnownComponent | undefined,
  node: Node,
  coverage: Coverage,
): Promise<Cause | undefined> {
  for (const { run, isDisproved, shows } of checksOf(component, live, node)) {
    const problems = await run(component, coverage);
    if (problems.length === 0) {
      if (shows) coverage.checked.push(shows);
      continue;
    }
    if (!live || !(await isDisproved(live))) return problems[0];
    const ofLive = await run(live, noCoverage());
    const shared = new Set(ofLive.map((problem) => identityOf(problem, live)));
    const own = problems.find(
      (problem) => EXPIRED.test(problem.message) || !shared.has(identityOf(problem, component)),
    );
    if (own) return own;
    coverage.unchecked.push(...problems.map(({ message }) => `what is the same in the live manifest: ${message}`));
  }
  return undefined;
}

function checksOf({ name }: KnownComponent, live: KnownComponent | undefined, node: Node): Check[] {
  // A pod under a new name does not replace the component that runs, and cannot have its ports.
  const replaced = live ? live.listeners : liveComponent(node.manifestsDir, name) && [];
  const startsAgain = (running: KnownComponent): Promise<boolean> => wouldStartAgain(running, node);
  return [
    {
      run: (component) => addressProblems(component, replaced),
      isDisproved: async ({ pod }) => ["working", "unknown"].includes(await stateOf(pod, node)),
      shows: "its addresses are on the node, and its probes ask the port that it will listen on",
    },
    { run: (component, coverage) => fileProblems(component, live, node.host, coverage), isDisproved: startsAgain },
    { run: (component) => logRunnerProblems(component, node.host), isDisproved: startsAgain },
    { run: (component, coverage) => serverProblems(component, live, node, coverage), isDisproved: startsAgain },
  ];
}

/** A message may name a flag without its value, and two wrong values are two faults. */
function identityOf({ message }: Cause, { settings, etcdClient }: KnownComponent): string {
  const values = [...message.matchAll(/--([\w-]+)/g)].map(([, flag = ""]) => settings.get(flag));
  return JSON.stringify([message, values, message.includes("--etcd-servers") && etcdClient?.tlsFiles]);
}
