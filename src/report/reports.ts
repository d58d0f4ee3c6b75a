import { Api, type Ref } from "../kube/api.ts";
import type { CredentialSource } from "../kube/credentials.ts";
import type { Log, Transition } from "../monitor/interfaces.ts";
import type { FileStatus } from "../tracked/file-status.ts";
import type { Finding } from "../tracked/finding.ts";
import { Outbox } from "./outbox.ts";
import type { ObjectName, Report, Reporter } from "./reporter.ts";

export interface ReportSettings {
  credentials?: CredentialSource;
  resource?: Ref;
  operatorCondition?: ObjectName;
  activeService?: ObjectName & { label: string };
  hook?: string;
  notify?: { url: URL } | { file: string };
  metricsFile?: string;
}

/** Fans transitions out to the reporters that were asked for, and loads no other. */
export class Reports {
  readonly #outboxes = new Map<string, Outbox[]>();
  readonly #latest = new Map<string, Report>();

  constructor(
    private readonly reporters: Reporter[],
    private readonly log: Log,
  ) {}

  static async load(settings: ReportSettings, isGuard: boolean, log: Log): Promise<Reports> {
    const { credentials, resource, operatorCondition, activeService, hook, notify, metricsFile } = settings;
    const api = credentials && new Api(credentials);
    const reporters = [
      api && (await import("./events.ts")).events(api),
      api && resource && (await import("./resource.ts")).resource(api, resource),
      api && operatorCondition && (await import("./upgrade-gate.ts")).upgradeGate(api, operatorCondition),
      api && activeService && (await import("./active-service.ts")).activeService(api, activeService, isGuard),
      hook ? (await import("./hook.ts")).hook(hook) : undefined,
      notify && (await import("./notify.ts")).notify(notify),
      metricsFile ? (await import("./metrics.ts")).metrics(metricsFile, isGuard) : undefined,
    ];
    return new Reports(
      reporters.filter((reporter) => reporter !== undefined),
      log,
    );
  }

  get hasUndelivered(): boolean {
    return [...this.#outboxes.values()].flat().some((outbox) => !outbox.isEmpty);
  }

  announce(transition: Transition): void {
    const { name } = transition.status;
    const outboxes = this.#outboxes.get(name) ?? this.reporters.map((reporter) => new Outbox(reporter, this.log));
    this.#outboxes.set(name, outboxes);
    const report = { ...transition, files: this.#latest.get(name)?.files };
    this.#latest.set(name, report);
    for (const outbox of outboxes) outbox.post(report);
  }

  /** Returns false, having done nothing, for a target that has no status to go with it yet. */
  announceFiles(name: string, files: FileStatus, news: Finding[]): boolean {
    const latest = this.#latest.get(name);
    if (!latest) return false;
    const report = { ...latest, files };
    this.#latest.set(name, report);
    for (const outbox of this.#outboxes.get(name) ?? []) {
      const reports = outbox.reporter.wants === "each" ? news.map((finding) => ({ ...report, finding })) : [report];
      for (const each of reports) outbox.post(each);
    }
    return true;
  }

  forget(name: string): void {
    for (const outbox of this.#outboxes.get(name) ?? []) outbox.close();
    this.#outboxes.delete(name);
    this.#latest.delete(name);
    for (const reporter of this.reporters) reporter.forget?.(name);
  }

  close(): void {
    for (const outbox of [...this.#outboxes.values()].flat()) outbox.close();
  }
}
