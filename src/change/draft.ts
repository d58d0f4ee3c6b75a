import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import { ensureFolder, hiddenSibling, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { unlessAbsent } from "../fs/files.ts";
import { type PresentFile, readManifest } from "../fs/manifests.ts";
import { type Folders, guardLayout, type Layout } from "../store/layout.ts";
import { plainText } from "../text.ts";
import { digestOfBytes } from "../tracked/read.ts";

const NOTE_MARK = "# startup-monitor: ";
/** An editor may have put a byte order mark first. */
const NOTE = new RegExp(`^(\xef\xbb\xbf)?(${NOTE_MARK}.*\r?\n)+`);
const NOTE_WIDTH = 100;

/** For a draft that `edit` has kept, the manifest that it was made from. */
export function baseOfDraft(path: string): PresentFile | undefined {
  const base = readManifest(basePath(path));
  return base.kind === "missing" ? undefined : base;
}

function basePath(draft: string): string {
  return hiddenSibling(draft, "draft-base");
}

/** For a tracked file's draft: whether the file has changed since the draft was made. */
export function isDraftOfOtherContents(path: string, contents: Buffer | undefined): boolean {
  const base = unlessAbsent(() => readFileSync(basePath(path), "utf8"));
  return base !== undefined && base !== digestOfBytes(contents ?? Buffer.alloc(0));
}

/** A manifest or a tracked file that is being edited. The kubelet does not read it, and it outlasts a reboot. */
export class Draft {
  readonly path: string;

  static ofManifest({ folders, name }: Layout, original: Buffer): Draft {
    return new Draft(folders, `${name}.yaml`, original, original);
  }

  /** Of its old contents, which may be a secret, only a digest is kept. */
  static ofFile(folders: Folders, name: string, original: Buffer): Draft {
    return new Draft(folders, name, original, digestOfBytes(original));
  }

  private constructor(
    folders: Folders,
    name: string,
    private readonly original: Buffer,
    base: Buffer | string,
  ) {
    const drafts = join(guardLayout(folders).own, "drafts");
    ensureFolder(drafts);
    // A folder of its own also takes the editor's swap and backup files.
    this.path = join(mkdtempSync(join(drafts, `${parse(name).name}-`)), name);
    writeAtomically(basePath(this.path), base, PRIVATE_FILE);
    writeAtomically(this.path, original, PRIVATE_FILE);
  }

  get isChanged(): boolean {
    return !this.read().equals(this.original);
  }

  /** Without its note. */
  read(): Buffer {
    const bytes = unlessAbsent(() => readFileSync(this.path)) ?? this.original;
    return Buffer.from(bytes.toString("latin1").replace(NOTE, ""), "latin1");
  }

  /** Puts these sentences at the top, as comments. */
  setNote(sentences: string[]): void {
    const wrapping = new RegExp(`\\S.{0,${NOTE_WIDTH}}(?=\\s|$)|\\S+`, "g");
    const lines = sentences.flatMap((sentence) => plainText(sentence).match(wrapping) ?? []);
    const note = lines.map((line) => `${NOTE_MARK}${line}\n`).join("");
    writeAtomically(this.path, Buffer.concat([Buffer.from(note), this.read()]), PRIVATE_FILE);
  }

  discard(): void {
    rmSync(dirname(this.path), { recursive: true, force: true });
  }
}
