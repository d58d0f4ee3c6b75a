/**
 * The calls of `node:fs` that the product makes, in memory and on the simulated clock. memfs will not do here: its
 * `rename` follows symlinks, and it knows no power cut.
 */
const ERRORS = Object.fromEntries(
  ["ENOENT", "EEXIST", "EINVAL", "ENOSPC", "ENOTEMPTY", "EIO"].map((code) => [
    code,
    Object.assign(new Error(code), { code }),
  ]),
);
const splitPaths = new Map();
/** The product caches files by inode and time, so no two disks share an inode. */
let lastInode = 0;

class Inode {
  ino = ++lastInode;
  uid = 0;
  gid = 0;
  nlink = 1;
  bytes = Buffer.alloc(0);
  isFlushed = true;

  constructor(mode, { children, destination } = {}) {
    Object.assign(this, { mode, children, destination, ctimeMs: 0, mtimeMs: 0 });
  }

  get size() {
    return this.bytes.length;
  }

  isDirectory() {
    return this.children !== undefined;
  }

  isSymbolicLink() {
    return this.destination !== undefined;
  }

  isFile() {
    return !this.children && !this.destination;
  }
}

export class Disk {
  #root = new Inode(0o755, { children: new Map() });
  #open = [];
  /** What each path leads to, until a name is added or removed. */
  #found = new Map();

  /** `admit` gives the code of the error that a write meets, if any. `written` hears of each that was made. */
  constructor(clock, { admit, written }) {
    Object.assign(this, { clock, admit, written });
  }

  /** A person's save, in place. It always works. */
  save(path, text) {
    const inode = this.find(path) ?? this.#attach(path, new Inode(0o600));
    this.#fill(inode, text).isFlushed = true;
  }

  /** Contents that were not flushed are lost. */
  cutPower() {
    for (const inode of this.files()) if (!inode.isFlushed) this.#fill(inode, "").isFlushed = true;
  }

  *files(folder = this.#root) {
    for (const inode of folder.children.values()) yield* inode.children ? this.files(inode) : [inode];
  }

  holds(text) {
    return [...this.files()].some(({ bytes }) => String(bytes).trim() === text.trim());
  }

  find(path, follow = true) {
    let inode = this.#found.get(path);
    if (!inode && !this.#found.has(path)) {
      inode = split(path).names.reduce((folder, name) => folder?.children?.get(name), this.#root);
      this.#found.set(path, inode);
    }
    return follow && inode?.destination ? this.find(inode.destination) : inode;
  }

  existsSync = (path) => this.find(path) !== undefined;
  accessSync = (path) => void this.#need(path);
  statSync = (path, options) => (options?.throwIfNoEntry === false ? this.find(path) : this.#need(path));
  lstatSync = (path, options) => (options?.throwIfNoEntry === false ? this.find(path, false) : this.#need(path, false));
  fstatSync = (fd) => this.#open[fd].inode;
  readdirSync = (path) => [...this.#need(path).children.keys()];
  readlinkSync = (path) => this.#need(path, false).destination ?? fail("EINVAL");
  realpathSync = (path) => this.#need(path, false).destination ?? path;
  readSync = (fd, buffer, at, length, from) => this.#open[fd].inode.bytes.copy(buffer, at, from, from + length);
  closeSync() {}
  fchownSync() {}

  readFileSync(path, encoding) {
    const { bytes } = this.#open[path]?.inode ?? this.#need(path);
    return encoding ? bytes.toString() : bytes;
  }

  openSync(path, flags, mode) {
    if (flags === "wx") this.#create(path, new Inode(mode));
    if (flags === "w") this.#write(path, () => this.#fill(this.find(path) ?? this.#attach(path, new Inode(mode)), ""));
    return this.#open.push({ path, inode: this.#need(path) }) - 1;
  }

  writeFileSync(fd, contents) {
    const { path, inode } = this.#open[fd];
    this.#write(path, () => this.#fill(inode, contents));
  }

  chmodSync(path, mode) {
    this.#need(path).mode = mode;
  }

  fchmodSync(fd, mode) {
    this.#open[fd].inode.mode = mode;
  }

  fsyncSync(fd) {
    const { path, inode } = this.#open[fd];
    if (!inode.isFlushed) this.#write(path, () => Object.assign(inode, { isFlushed: true }));
  }

  mkdirSync(path, { recursive, mode = 0o755 } = {}) {
    if (recursive && this.find(path)) return;
    if (recursive) this.mkdirSync(split(path).parent, { recursive });
    this.#create(path, new Inode(mode, { children: new Map() }));
  }

  symlinkSync(destination, path) {
    this.#create(path, new Inode(0o777, { destination }));
  }

  linkSync(existing, path) {
    this.#create(path, this.#need(existing, false));
  }

  renameSync(from, to) {
    const inode = this.#need(from, false);
    this.#write(to, () => {
      this.#detach(from);
      if (this.find(to, false)) this.#detach(to);
      this.#attach(to, inode);
    });
  }

  rmSync(path, { force } = {}) {
    if (!force) this.#need(path, false);
    if (this.find(path, false)) this.#write(path, () => this.#detach(path));
  }

  rmdirSync(path) {
    if (this.#need(path).children.size > 0) fail("ENOTEMPTY");
    this.rmSync(path);
  }

  #need(path, follow) {
    return this.find(path, follow) ?? fail("ENOENT");
  }

  #write(path, change) {
    const refusal = this.admit(path);
    if (refusal) fail(refusal);
    change();
    this.written(path);
  }

  #create(path, inode) {
    if (this.find(path, false)) fail("EEXIST");
    this.#write(path, () => this.#attach(path, inode));
  }

  #fill(inode, contents) {
    this.clock.advance(1);
    const { wall } = this.clock;
    return Object.assign(inode, { bytes: Buffer.from(contents), isFlushed: false, ctimeMs: wall, mtimeMs: wall });
  }

  #attach(path, inode) {
    const { parent, name } = split(path);
    this.#need(parent).children.set(name, inode);
    this.#found.clear();
    this.clock.advance(1);
    for (const changed of [inode, this.find(parent)]) changed.ctimeMs = this.clock.wall;
    inode.mtimeMs ||= this.clock.wall;
    return inode;
  }

  #detach(path) {
    const { parent, name } = split(path);
    for (const changed of [this.find(path, false), this.find(parent)]) changed.ctimeMs = this.clock.wall;
    this.find(parent).children.delete(name);
    this.#found.clear();
  }
}

function split(path) {
  let parts = splitPaths.get(path);
  if (!parts) {
    const names = path.split("/").filter(Boolean);
    parts = { names, name: names.at(-1), parent: `/${names.slice(0, -1).join("/")}` };
    if (splitPaths.size > 10_000) splitPaths.clear();
    splitPaths.set(path, parts);
  }
  return parts;
}

function fail(code) {
  throw ERRORS[code];
}
