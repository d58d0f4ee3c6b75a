/** Follows one target's turns, and keeps a surge pod for as long as a change needs one. The loop never waits for it. */
import { knownComponentOf } from "../components/component-of.ts";
import { acquire } from "../fs/lock.ts";
import type { Pod } from "../manifest/pod.ts";
import type { StatusLog } from "../monitor/status-log.ts";
import { writerOf } from "../policy/data-mark.ts";
import { isUnjudged, type Revision } from "../policy/disk.ts";
import type { Facts, Judging } from "../policy/facts.ts";
import { changeUnderWay, isKeptFromItsPort, isLivePodServing, whyUnsafeForData } from "../policy/surge.ts";
import type { Node } from "../rehearsal/node.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { messageOf } from "../text.ts";
import { sharesItsPort, whyCannotServe, whyCannotServeBeside } from "./obstacles.ts";
import { heldSurgeRequest } from "./request.ts";
import { SurgeLog, type SurgeStatus } from "./status.ts";
import { SurgePod } from "./surge-pod.ts";

/** An editor's save takes the file away for a moment. */
const SAVE_MS = 500;
/** `status` takes the lock for a moment, to see whether it is held. */
const LOCK_WAIT_SECONDS = 0.5;

export interface SurgeParts {
  target: DiskTarget;
  node: Node;
  statusLog: StatusLog;
  /** Of a trial, and again of its fallback. */
  timeoutMs: number;
  /** Why this process's flags allow none. */
  whyOff?: string;
}

/** A change that a surge pod would be of use to. */
interface Need {
  change: string;
  record: Judging;
  /** The manifests that may run beside it: the live one, and that of a command's request. */
  beside: { pod: Pod; version?: string }[];
  /** Why it must have none, whatever the manifests say. */
  refusal?: string;
}

interface Attempt {
  pod: SurgePod;
  revision: Revision;
  /** Why it was ended before the change was. */
  objection?: string;
}

export class Surge {
  readonly #log: SurgeLog;
  #attempt?: Attempt;
  #aside?: { since: number; why?: string };
  #isLooking = false;

  constructor(private readonly parts: SurgeParts) {
    this.#log = new SurgeLog(parts.target.layout, parts.statusLog);
  }

  get isRunning(): boolean {
    return this.#attempt !== undefined;
  }

  get isServing(): boolean {
    return this.#attempt?.pod.phase === "Serving";
  }

  /** For each turn in which guard does not judge, because a person has taken over. */
  standAside(why: string): void {
    this.#aside ??= { since: performance.now() };
    if (performance.now() - this.#aside.since < SAVE_MS) return;
    this.#aside.why = why;
    this.#object(why);
    this.#attempt?.pod.stopSoon();
  }

  /** For each turn that has judged. */
  observe(record: Judging, facts: Facts): void {
    if (this.#isLooking) return;
    const wasAside = this.#aside?.why;
    this.#aside = undefined;
    this.#isLooking = true;
    this.#look(record, facts, wasAside)
      .catch((error) => this.parts.statusLog.note("warn", "surge error", `no surge pod: ${messageOf(error)}`))
      .finally(() => {
        this.#isLooking = false;
      });
  }

  async #look(record: Judging, facts: Facts, wasAside: string | undefined): Promise<void> {
    const { target } = this.parts;
    const { live } = facts;
    if (live.kind === "invalid") return;
    const underWay = changeUnderWay(record, facts);
    if (!underWay && !this.#attempt && !sharesItsPort(live.pod)) return;
    const request = await heldSurgeRequest(target.layout);
    const change = request?.stamp ?? underWay;
    if (!change) {
      // A command may have made its change, and let go of its request, since this turn began.
      if (this.#attempt && !isUnjudged(target.read())) this.#attempt.pod.handBack();
      return;
    }

    const version = live.kind === "revision" ? record.data.versions[live.revision] : undefined;
    const beside = [{ pod: live.pod, version }, ...(request ? [request] : [])];
    const ofTrial = record.current.state.phase === "Trial" ? record.current.noSurge : undefined;
    const need = { change, record, beside, refusal: request ? undefined : (ofTrial ?? wasAside) };
    if (this.#attempt) await this.#keepIfSafe(this.#attempt, need, facts);
    else if (request || !isLivePodServing(facts)) await this.#startIfSafe(need);
  }

  async #keepIfSafe({ pod, revision }: Attempt, need: Need, facts: Facts): Promise<void> {
    if (!pod.isWanted) return;
    const isInTheWay = isKeptFromItsPort(facts) ? "the new server could not share its port" : undefined;
    this.#object(need.refusal ?? isInTheWay ?? (await this.#whyNotBeside(revision, need)));
    this.#log.isAbout(need.change, need.record.current.id);
    this.#tellPhase();
  }

  /** Each change gets one attempt. Where another process has made it, this one takes over only if that dies. */
  async #startIfSafe(need: Need): Promise<void> {
    const { target } = this.parts;
    const good = target.store.revision(need.record.good);
    if (!sharesItsPort(good?.pod ?? need.beside[0]?.pod) || this.#log.hasRefused(need.change)) return;
    const release = await acquire(target.layout.surgeLock, LOCK_WAIT_SECONDS);
    if (!release) return;
    this.#log.isAbout(need.change, need.record.current.id);
    const attempt = await this.#plan(good, need).catch(messageOf);
    const ending = typeof attempt === "string" ? Promise.resolve(none(attempt)) : this.#run(attempt);
    void ending.then((status) => this.#log.tell(status)).finally(release);
  }

  /** Gives why there can be none, if so. */
  async #plan(good: Omit<Revision, "settings"> | undefined, need: Need): Promise<Attempt | string> {
    const { target, node, statusLog, timeoutMs, whyOff } = this.parts;
    const { data, cluster } = need.record;
    const server = good && knownComponentOf(good.pod);
    if (!good || !server?.apiListener) return "no revision is known to work yet";
    const { settings } = writerOf({ ...good, settings: target.dataSettingsOf(good.pod, []) }, data);
    const revision = { ...good, settings };
    const why =
      whyOff ??
      need.refusal ??
      whyCannotServe(server, node.host) ??
      (await this.#whyNotBeside(revision, need)) ??
      whyUnsafeForData(revision, data);
    if (why) return why;
    const pod = new SurgePod({
      node,
      server,
      listener: server.apiListener,
      next: need.beside.at(-1)?.pod ?? good.pod,
      cluster,
      lifetimeMs: 2 * timeoutMs,
      onPhase: () => this.#tellPhase(),
      warn: (problem) => statusLog.note("warn", "surge endpoints", problem),
    });
    return { pod, revision };
  }

  async #whyNotBeside(surge: Revision, { beside }: Need): Promise<string | undefined> {
    const { target, node } = this.parts;
    for (const { pod, version } of beside) {
      const settings = { ...target.dataSettingsOf(pod, [surge.pod]), ...(version && { version }) };
      const why = await whyCannotServeBeside(surge, { pod, settings }, node.host);
      if (why) return why;
    }
    return undefined;
  }

  /** Never rejects. */
  async #run(attempt: Attempt): Promise<SurgeStatus> {
    const { pod, revision } = attempt;
    this.#attempt = attempt;
    const failure = await pod.run().catch(messageOf);
    this.#attempt = undefined;
    const why = attempt.objection ?? failure;
    if (!pod.hasServed) return none(why ?? "the change ended before it was ready");
    return why ? { ...none(why), revision: revision.number } : { phase: "Served", revision: revision.number };
  }

  #object(why: string | undefined): void {
    if (!why || !this.#attempt?.pod.isWanted) return;
    this.#attempt.objection = why;
    this.#attempt.pod.handBack();
  }

  #tellPhase(): void {
    const { pod, revision } = this.#attempt ?? {};
    if (pod?.name) this.#log.tell({ phase: pod.phase, revision: revision?.number, pod: pod.name });
  }
}

function none(message: string): SurgeStatus {
  return { phase: "None", message };
}
