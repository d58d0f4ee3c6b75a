import { redacted } from "../redact.ts";
import { plainText } from "../text.ts";

const SECRET_NAME = /token|passw|passphrase|(^|[-_.])pass$|pwd|secret|credential|authorization$|key($|[-_.])|auth$/i;
/** A flag or variable with its value, as a word of its own or inside a script. */
const SETTING = /((?<![\w.-])(?:--?([a-z][\w.-]*)[ \t]+(?!-)|([\w.-]+)(?:=|:[ \t]+)))("[^"]*"|'[^']*'|\S+)/gi;
/** What is plainly no secret, even under a name such as --tls-private-key-file: a path, a switch or a duration. */
const HARMLESS = /^["']?((\/[\w.-]+)+\/?|true|false|(\d+[hms])+)["']?$/;
const HARMLESS_VARIABLE = /^(\d{1,5}[A-Za-z]{0,3}|\d+(\.\d+){3}|)$/;
const GENERATED = /(?<![\w+])(?=[\w+]*\d)(?=[\w+]*[a-z])[A-Za-z0-9+]{16,}=*/g;
const URL_SECRET = /(?<=:\/\/)[^\s/@]+(?=@)|(?<=:\/\/[^\s?]{1,500}\?)[^\s"']+/g;
/** As database clients take it. */
const JOINED_PASSWORD = /(?<=(^|\s)-p)[^\s=]+(?=\s|$)/g;

/**
 * Replaces each value of a manifest that may be secret. When in doubt, it is one. Values are numbered, so that a diff
 * of two manifests that went through the same hider shows that a secret changed, and nothing else about it.
 */
export class SecretHider {
  readonly #seen = new Map<string, number>();

  hide(value: unknown, field = ""): unknown {
    if (Array.isArray(value)) return value.map((item, index) => this.#hideItem(item, value[index - 1], field));
    if (typeof value === "string") return /^(image|.*[nN]ame)$/.test(field) ? value : this.#hideText(value, field);
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.hide(each, key)]));
  }

  #hideItem(item: unknown, previous: unknown, field: string): unknown {
    if (field === "env" || field === "httpHeaders") {
      const { name = "", value } = Object(item) as { name?: string; value?: unknown };
      const text = String(value ?? "");
      const isPlain = HARMLESS.test(text) || (HARMLESS_VARIABLE.test(text) && !SECRET_NAME.test(name));
      return value === undefined || isPlain ? item : { name, value: this.#label(text) };
    }
    // A flag's value may be the next word.
    const flag = /^--?[\w.-]+$/.test(String(previous)) && !String(item).startsWith("-") ? String(previous) : "";
    return this.hide(item, flag);
  }

  #hideText(text: string, name: string): string {
    // A toleration's `key` is a field of Kubernetes' own.
    const isNamedSecret = name !== "key" && SECRET_NAME.test(name) && !HARMLESS.test(text);
    if (isNamedSecret || /PRIVATE KEY|^\s*\{/.test(text)) return this.#label(text);
    // The value of a flag that is a word of its own runs to the end, spaces and all.
    const [, flag = "", value = ""] = text.match(/^(--?[\w.-]+=)(.*)$/s) ?? [];
    if (flag) return flag + this.#hideText(value, flag.slice(0, -1));
    return text
      .split("\n")
      .map((line) => this.#hideLine(line))
      .join("\n");
  }

  #hideLine(line: string): string {
    const hidden = this.#hideSettings(line)
      .replace(URL_SECRET, (secret) => this.#label(secret))
      .replace(JOINED_PASSWORD, (secret) => this.#label(secret))
      .replace(GENERATED, (secret) => this.#label(secret));
    const rest = hidden.replace(/\S*\[hidden-\d+\]\S*/g, "");
    return redacted(rest) === plainText(rest) ? hidden : this.#label(line);
  }

  #hideSettings(text: string): string {
    return text.replace(SETTING, (_all, start: string, flag = "", variable = "", value: string) => {
      const isSecret = SECRET_NAME.test(flag || variable) && !HARMLESS.test(value);
      return start + (isSecret ? this.#label(value) : this.#hideSettings(value));
    });
  }

  #label(secret: string): string {
    if (!this.#seen.has(secret)) this.#seen.set(secret, this.#seen.size + 1);
    return `[hidden-${this.#seen.get(secret)}]`;
  }
}
