/** In a diff, a value is shown only where it is known to be harmless. Any other becomes a label. */
import { PUBLIC_URL_SETTING } from "../components/harmless.ts";
import { isGenerated, isName, LONG_RUN } from "../manifest/names.ts";
import { replaceCredentials } from "../redact.ts";

const LABEL = /\[hidden-\d+\]/;
/** Up to the last `@` before the next URL, since people leave any character of a password unescaped. */
const URL_USER = /(?<=:\/\/)(?:(?!:\/\/).)+(?=@)/gs;
const USER_WITHOUT_SCHEME = /^(?!.*:\/\/)[^:]*:.*(?=@(?!sha\d+:))/s;
const URL_QUERY = /(?<=:\/\/[^\s?#]{1,1000}[?#]).+/s;
const URL_PATH = /(?<=(?<!unixs?):\/\/[^\s/,;]{1,300}\/)(?:(?![,;][^,;]*:\/\/)[^\s?#])+/g;

/**
 * Labels are numbered, so that a diff of two texts that went through the same hider shows which values changed, and
 * nothing else about them.
 */
export class SecretHider {
  readonly #seen = new Map<string, number>();

  /** Each line has a label of its own, which shows how much of a script has changed. */
  hide(value: unknown): string {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return /^(true|false)$/.test(text) ? text : text.replace(/[^\n]+/g, (line) => this.#label(line));
  }

  name(text: string): string {
    return isName(text) ? text : this.#label(text);
  }

  /** For the value of a harmless setting, which may still have a credential in it. */
  show(text: string, setting = ""): string {
    const label = (secret: string): string => (secret.match(LABEL)?.[0] === secret ? secret : this.hide(secret));
    const withoutUser = text.replace(URL_USER, label).replace(USER_WITHOUT_SCHEME, label).replace(URL_QUERY, label);
    const withoutPath = PUBLIC_URL_SETTING.test(setting) ? withoutUser : withoutUser.replace(URL_PATH, label);
    return replaceCredentials(withoutPath, label).replace(LONG_RUN, (run, offset: number, all: string) =>
      isGenerated(run) && !all.endsWith("@sha256:", offset) ? label(run) : run,
    );
  }

  #label(secret: string): string {
    if (!this.#seen.has(secret)) this.#seen.set(secret, this.#seen.size + 1);
    return `[hidden-${this.#seen.get(secret)}]`;
  }
}

export function hasHiddenValues(diff: string): boolean {
  return LABEL.test(diff);
}
