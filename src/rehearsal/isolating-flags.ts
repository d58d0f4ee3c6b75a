/** A copy's command line: the component's own rules, and nothing written to the host. */
import type { KnownComponent } from "../components/component.ts";
import { type Overrides, SCRATCH, type Wiring } from "../components/copy-rules.ts";
import { listOf } from "../components/listeners.ts";
import { locate } from "../manifest/mounts.ts";

export function isolatingFlags(component: KnownComponent, wiring: Wiring): Overrides {
  return { ...redirectedOutput(component), ...component.copy.flags(wiring) };
}

/** Only what would reach the host. A path that the real pod could not write either is left to fail in its own words. */
function redirectedOutput(component: KnownComponent): Overrides {
  const reachesHost = (flag: string): boolean =>
    listOf(component.settings.get(flag)).some((path) => isOnWritableMount(component, path));
  return Object.fromEntries(
    component.copy.outputFlags
      .filter(reachesHost)
      .map((flag) => [flag, flag.endsWith("-dir") ? SCRATCH : `${SCRATCH}/${flag}`]),
  );
}

/** Whether the real pod can write to the host at this path of its container. */
export function isOnWritableMount({ pod, container }: KnownComponent, path: string): boolean {
  const { volume } = locate(pod, container, path);
  const mounts = container.volumeMounts?.filter(({ name }) => name === volume?.name) ?? [];
  return !volume?.emptyDir && mounts.some(({ readOnly }) => !readOnly);
}

/** Ours go first, where no flag that lacks its value can swallow them. Every other mention goes: lists add up. */
export function withOverrides([program = "", ...words]: string[], overrides: Overrides): string[] {
  const isOverridden = (word = ""): boolean =>
    Object.hasOwn(overrides, word.match(/^--?([^=]+)/)?.[1]?.replaceAll("_", "-") ?? "");
  const isItsValue = (word: string, before = ""): boolean =>
    isOverridden(before) && !before.includes("=") && !word.startsWith("-");
  const kept = words.filter((word, index) => !isOverridden(word) && !isItsValue(word, words[index - 1]));
  const ours = Object.entries(overrides).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  return [program, ...ours, ...kept];
}
