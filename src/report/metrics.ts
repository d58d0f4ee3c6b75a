import { dirname } from "node:path";
import { ensureFolder, writeAtomically } from "../fs/atomic.ts";
import type { Phase } from "../policy/states.ts";
import type { Report, Reporter } from "./reporter.ts";

const HEARTBEAT_MS = 60_000;
const PHASES: Phase[] = ["Trial", "Healthy", "FallingBack", "FellBack", "Failed"];

type Sample = [value: number | undefined, labels?: Record<string, string>];

const METRICS: { name: string; type: string; help: string; samples(report: Report): Sample[] }[] = [
  {
    name: "phase",
    type: "gauge",
    help: "1 for the phase that the target is in.",
    samples: ({ status }) => PHASES.map((phase) => [Number(phase === status.phase), { phase }]),
  },
  {
    name: "revision",
    type: "gauge",
    help: "The revision that was judged.",
    samples: ({ status }) => [[status.revision]],
  },
  {
    name: "last_known_good_revision",
    type: "gauge",
    help: "The revision that a fallback returns to.",
    samples: ({ status }) => [[status.lastKnownGood]],
  },
  {
    name: "fallbacks_total",
    type: "counter",
    help: "Fallbacks, by reason.",
    samples: ({ fallbacks }) => Object.entries(fallbacks).map(([reason, count]) => [count, { reason }]),
  },
  {
    name: "recovery_seconds",
    type: "gauge",
    help: "From the start of the trial until its fallback answered.",
    samples: ({ status }) => [[status.secondsToRecover]],
  },
  {
    name: "tracked_files",
    type: "gauge",
    help: "How many files the pod is known to read.",
    samples: ({ files }) => [[files?.files.length]],
  },
  {
    name: "file_finding",
    type: "gauge",
    help: "1 while something about a tracked file needs attention.",
    samples: ({ files }) => (files?.findings ?? []).map(({ path, reason }) => [1, { path, reason }]),
  },
  {
    name: "certificate_expiry_timestamp_seconds",
    type: "gauge",
    help: "When a certificate in a tracked file expires.",
    samples: ({ files }) =>
      (files?.files ?? []).flatMap(({ path, certificates = [] }) =>
        certificates.map(({ subject, expires }): Sample => [Date.parse(expires) / 1000, { path, subject }]),
      ),
  },
];

/** A file for node_exporter's textfile collector, which must never find it half written. */
export function metrics(path: string, isGuard: boolean): Reporter {
  const latest = new Map<string, Report>();
  return {
    name: path,
    wants: "latest",
    repeatMs: () => (isGuard ? HEARTBEAT_MS : undefined),
    forget: (name) => void latest.delete(name),
    async deliver(report) {
      latest.set(report.status.name, report);
      const lines = METRICS.flatMap(({ name, type, help, samples }) => {
        const all = [...latest.values()].flatMap((each) =>
          samples(each).map(([value, labels]): Sample => [value, { target: each.status.name, ...labels }]),
        );
        return family(name, type, help, all);
      });
      const alive = family("guard_last_alive_timestamp_seconds", "gauge", "When guard last wrote this file.", [
        [Math.floor(Date.now() / 1000)],
      ]);
      ensureFolder(dirname(path), 0o755);
      writeAtomically(path, `${[...lines, ...(isGuard ? alive : [])].join("\n")}\n`, 0o644);
    },
  };
}

function family(suffix: string, type: string, help: string, samples: Sample[]): string[] {
  const name = `startup_monitor_${suffix}`;
  const lines = samples.flatMap(([value, labels]) =>
    value === undefined ? [] : `${name}${labelSet(labels)} ${value}`,
  );
  return lines.length > 0 ? [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...lines] : [];
}

function labelSet(labels: Record<string, string> | undefined): string {
  const escaped = (value: string): string => value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return labels ? `{${Object.entries(labels).map(([key, value]) => `${key}="${escaped(value)}"`)}}` : "";
}
