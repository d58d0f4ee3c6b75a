import { replacedLink } from "../guard/replaced-link.ts";
import { lastingContainers, type Pod } from "../manifest/pod.ts";
import type { Probing } from "../policy/record.ts";
import { readRevision } from "../store/revisions.ts";
import { type Node, ok, problem, type Result } from "./check.ts";
import { howToStartGuard } from "./guard-checks.ts";
import type { StaticPod, StaticPods } from "./static-pods.ts";

const PROBE_KINDS = ["httpGet", "tcpSocket", "grpc", "exec"] as const;

export function checkPods(node: Node, found: StaticPods): Result[] {
  const { pods } = found;
  if (pods.length === 0) {
    return [problem(`${node.folders.manifests} holds no static pod`, "Check guard's --manifests-dir.")];
  }
  const guarding = howToGuard(node, found);
  return pods.map((each) => ({ ...checkPod(each, guarding), target: each.layout.name }));
}

function checkPod({ layout: { name }, pod, view, probing, failure }: StaticPod, guarding: string): Result {
  const seeStatus = `Run \`startup-monitor status ${name} --diff\`.`;
  if (!view || (view.owner === "guard" && view.watcher === "none")) {
    return problem(`${name} is not guarded`, guarding);
  }
  if (!pod) return problem(`the manifest of ${name} is not valid: ${view.message ?? view.manifest}`, seeStatus);
  if (view.phase === "Failed" || view.phase === "FallingBack") {
    return problem(`${name} is not healthy: ${view.message ?? view.phase}`, seeStatus);
  }
  if (view.phase === "Trial" && (failure || view.reason)) {
    const why = view.reason ? view.message : failure;
    return problem(
      `revision ${view.revision} of ${name} is on trial, and is not healthy: ${why}`,
      `Run \`startup-monitor wait ${name}\` for its verdict.`,
    );
  }
  if (failure) return problem(`${name} is not healthy: ${failure}`, seeStatus);
  if (view.owner === "guard") return ok(`${name} is judged by ${evidenceFor(pod, probing)}`);
  if (view.phase === "Trial" && view.watcher !== "running") {
    return problem(`revision ${view.revision} of ${name} is on trial, and its monitor is not running`, seeStatus);
  }
  return ok(`${name} comes from an installer, whose monitor judges each revision`);
}

function howToGuard(node: Node, { isGuardRunning }: StaticPods): string {
  return isGuardRunning ? "Check that guard's --only includes this pod." : howToStartGuard(node);
}

function evidenceFor(pod: Pod, { url, judgedBy }: Probing = {}): string {
  if (url) return "--probe-url, and its restarts";
  const probes = lastingContainers(pod).flatMap((each) => [each.startupProbe, each.livenessProbe, each.readinessProbe]);
  const kinds = PROBE_KINDS.filter((kind) => probes.some((probe) => probe?.[kind]));
  if (kinds.length === 0) return "its restarts alone, since it has no probe";
  if (judgedBy === "restarts") return "its restarts alone, since guard cannot run its probes";
  return `its ${kinds.join(" and ")} probes, and its restarts`;
}

export function checkFallbackTargets(node: Node, { pods, isGuardRunning }: StaticPods): Result[] {
  const byGuard = isGuardRunning
    ? "Guard stores one once the pod has been healthy for its min-ready time. Make no edit until then."
    : howToStartGuard(node);
  return pods.map(({ layout, view, risk }) => {
    const { name: target } = layout;
    const good = view?.lastKnownGood;
    if (risk) {
      const fix = `Let the live revision become healthy, or fix it. \`startup-monitor rollback ${target} --force\` goes back anyway.`;
      return { ...problem(`${target} cannot go back to revision ${good}: ${risk}`, fix), target };
    }
    if (readRevision(layout, good)) return { ...ok(`${target} can go back to revision ${good}`), target };
    const message =
      good === undefined
        ? `${target} has no last-known-good revision to go back to`
        : `revision ${good} of ${target}, its last-known-good, is missing or damaged`;
    const fix =
      view?.owner === "installer" ? "Install a revision with --startup-monitor, and let it become healthy." : byGuard;
    return { ...problem(message, fix), target };
  });
}

export function checkSymlinks(_node: Node, { pods }: StaticPods): Result[] {
  return pods.flatMap(({ layout, view }) => {
    const link = view?.owner === "guard" && replacedLink({ layout, livePath: view.manifest });
    return link ? { ...problem(link.problem, link.fix), target: layout.name } : [];
  });
}

export function checkStrayFiles({ folders }: Node, { warnings }: StaticPods): Result[] {
  if (warnings.length === 0) return [ok(`${folders.manifests} holds no backup or broken manifest`)];
  const fix = `Correct it, or move it out of ${folders.manifests}: the kubelet reads every name without a leading dot.`;
  return warnings.map((warning) => problem(warning, fix));
}
