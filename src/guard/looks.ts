import type { DataSettings } from "../components/data.ts";
import type { ManifestFile, ValidFile } from "../fs/manifests.ts";
import { type Disk, isUnjudged } from "../policy/disk.ts";
import { isEqual } from "../policy/equal.ts";
import type { Facts } from "../policy/facts.ts";
import type { GuardedTarget } from "./guarded-target.ts";

/** Longer than any turn, unless the process was stopped or a probe hung. */
const LONGEST_LOOK_AWAY_MS = 10_000;

/** What guard has seen of a manifest since the loop last had a turn, which a held lock or a full disk can put off. */
export class Looks {
  #last?: { at: number; unjudged?: ValidFile };
  #sawEverySave = false;
  #passedOver: DataSettings[] = [];

  constructor(
    private readonly target: GuardedTarget,
    private readonly now: () => number,
  ) {}

  note(file: ManifestFile, disk: Disk): void {
    const at = this.now();
    const isUnread = file.kind === "invalid" && file.tooLarge;
    if (!this.#last || at - this.#last.at > LONGEST_LOOK_AWAY_MS || isUnread) this.lookAway();
    const before = this.#last?.unjudged;
    const hasGone = before && (file.kind !== "valid" || file.digest !== before.digest);
    // A command may have given it its turn.
    if (hasGone && before.digest !== disk.record.current?.digest) this.#passOver(before);
    this.#last = { at, unjudged: isUnjudged(disk) && file.kind === "valid" ? file : undefined };
  }

  /** What was seen before a gap says nothing of what came in it. */
  lookAway(): void {
    this.#last = undefined;
    this.#sawEverySave = false;
    this.#passedOver = [];
  }

  noteTurn(): void {
    this.#last = { at: this.now() };
    this.#sawEverySave = true;
    this.#passedOver = [];
  }

  sinceLastTurn(): Pick<Facts, "sawEverySave" | "passedOver"> {
    return { sawEverySave: this.#sawEverySave, passedOver: this.#passedOver };
  }

  #passOver({ pod }: ValidFile): void {
    const before = this.target.seen()?.pod ?? pod;
    if (this.target.refusalOf(pod, before)) return;
    const settings = this.target.dataSettingsOf(pod, [pod, before]);
    if (!this.#passedOver.some((each) => isEqual(each, settings))) this.#passedOver.push(settings);
  }
}
