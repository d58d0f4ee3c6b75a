import { EXCUSES } from "./excuses.js";
import { PROMISES } from "./promises.js";

/** Counts what came of many timelines. */
export class Summary {
  timelines = 0;
  checked = {};
  broken = {};
  excused = {};

  add({ checked, broken, excused }) {
    const count = (counts, key) => Object.assign(counts, { [key]: (counts[key] ?? 0) + 1 });
    this.timelines++;
    for (const promise of checked) count(this.checked, promise);
    for (const excuse of excused) count(this.excused, excuse);
    if (broken) count(this.broken, broken.promise);
  }

  toString() {
    const cell = (count = 0) => String(count).padStart(8);
    const promises = Object.entries({ ...PROMISES, crash: "the simulation itself runs to its end" }).map(
      ([key, words]) =>
        `${cell(key === "crash" ? this.timelines : this.checked[key])}${cell(this.broken[key])}  ${words}`,
    );
    const rows = (excuses) => Object.keys(excuses).map((name) => `${cell(this.excused[name])}  ${name}`);
    return [
      `${cell("checked")}${cell("broken")}  of ${this.timelines} timelines`,
      ...promises,
      "Excused endings:",
      ...rows({ ...EXCUSES.refusing, ...EXCUSES.ending }),
      "Sound manifests that were undone with an excuse:",
      ...rows(EXCUSES.undoing),
    ].join("\n");
  }
}
