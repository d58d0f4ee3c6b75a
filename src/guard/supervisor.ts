import { removeDurably } from "../fs/atomic.ts";
import { type Folders, type Layout, layoutOf } from "../fs/layout.ts";
import { occupy, type Release } from "../fs/lock.ts";
import { writeRecord } from "../fs/record-file.ts";
import type { Watcher } from "../fs/watcher.ts";
import { API_SERVER, ETCD, LEADER_ELECTED } from "../manifest/pod.ts";
import { Narrator } from "../monitor/narrator.ts";
import type { Log } from "../monitor/ports.ts";
import { messageOf } from "../text.ts";
import { type GuardRecord, guardedTargets, readGuardRecord, whyAside } from "./records.ts";
import { type Post, takeRoster } from "./roster.ts";
import type { Sentry } from "./sentry.ts";

const SCAN_MS = 1000;

export interface SupervisorParts {
  folders: Folders;
  /** Target or file names. Empty means all. */
  only: string[];
  annotate: boolean;
  watcher: Watcher;
  log: Log;
  sentryFor(layout: Layout, record: GuardRecord, lacksDependency: () => boolean): Sentry;
}

/** Keeps one sentry for each manifest in the folder. They turn apart, so that a pod that hangs delays no other. */
export class Supervisor {
  readonly #sentries = new Map<string, { file: string; sentry: Sentry }>();
  readonly #narrator: Narrator;
  #posts: Map<string, Post>;
  #warnings = new Map<string, string>();

  constructor(private readonly parts: SupervisorParts) {
    this.#narrator = new Narrator(parts.log, () => {});
    this.#posts = new Map(guardedTargets(parts.folders).map(({ layout, record }) => [layout.name, record]));
  }

  async run(): Promise<never> {
    for (;;) {
      try {
        this.#scan();
        this.#narrator.note("error", "scan", undefined);
      } catch (error) {
        this.#narrator.note("error", "scan", `${messageOf(error)}; trying again`);
      }
      await this.parts.watcher.sleep(SCAN_MS);
    }
  }

  #scan(): void {
    const { folders, only, log } = this.parts;
    const aside = whyAside(folders);
    this.#narrator.note("info", "aside", aside ? `standing aside: ${aside}` : `guarding ${folders.manifests}`);
    const { posts, warnings } = takeRoster(folders, this.#posts);
    for (const [file, warning] of warnings) if (this.#warnings.get(file) !== warning) log.warn({ file }, warning);
    this.#warnings = warnings;

    for (const name of this.#posts.keys()) {
      if (posts.has(name)) continue;
      this.#sentries.delete(name);
      removeDurably(layoutOf(folders, name).guardRecord);
    }
    this.#posts = posts;
    const matches = (wanted: string, [name, { file }]: [string, Post]): boolean => wanted === name || wanted === file;
    const unmatched = only.filter((wanted) => ![...posts].some((post) => matches(wanted, post)));
    this.#narrator.note("warn", "only", unmatched.length > 0 ? `--only: no manifest yet for ${unmatched}` : undefined);
    for (const post of posts) {
      if (only.length === 0 || only.some((wanted) => matches(wanted, post))) this.#staff(...post);
    }
  }

  #staff(name: string, post: Post): void {
    if (this.#sentries.get(name)?.file === post.file) return;
    const { folders, annotate, sentryFor } = this.parts;
    const layout = layoutOf(folders, name);
    const record = { ...readGuardRecord(layout), file: post.file, pod: post.pod, annotate };
    const sentry = sentryFor(layout, record, () => this.#isDown(dependencyOf(name)));
    this.#sentries.set(name, { file: post.file, sentry });
    try {
      writeRecord(layout.guardRecord, record);
    } finally {
      void this.#patrol(layout, sentry);
    }
  }

  async #patrol(layout: Layout, sentry: Sentry): Promise<void> {
    const { watcher } = this.parts;
    let present: Release | undefined;
    while (this.#sentries.get(layout.name)?.sentry === sentry) {
      // `status` and `wait` see by this lock that the target is guarded, which `--only` may have ended.
      present ??= await occupy(layout.own, 0).catch(() => undefined);
      const { changes } = watcher;
      const nextTurnInMs = await sentry.turn();
      await watcher.sleep(watcher.changes === changes ? nextTurnInMs : 0);
    }
    present?.();
  }

  #isDown(name: string | undefined): boolean {
    return name !== undefined && this.#sentries.get(name)?.sentry.isUp === false;
  }
}

function dependencyOf(name: string): string | undefined {
  if (name === API_SERVER) return ETCD;
  return LEADER_ELECTED.includes(name) ? API_SERVER : undefined;
}
