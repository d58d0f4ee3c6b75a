// A stand-in for a control-plane component. Its flags say how it behaves.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const FLAGS = [
  "port", // Serves here. With no port, it only keeps running.
  "host", // The address that it binds, 127.0.0.1 by default.
  "status", // Of every answer.
  "delay-ms", // Before every answer.
  "version", // What it gives at /version, whatever its other answers are.
  "redirect", // Where every other path is redirected to.
  "needs-port", // It is unhealthy while nothing healthy is on that port.
  "config-file", // It exits unless this exists, if it says "broken", or with the text of FILE.fault.
  "read-after-ms", // How long it takes to come to that file.
  "write-file", // It writes this as it starts.
  "print", // A line for its log, as it starts. May be repeated.
  "exit", // It exits with this code.
  "exit-after-ms", // How long it runs before that.
  "note", // Changes the manifest, and nothing else.
] as const;
type Flag = (typeof FLAGS)[number];

const options = Object.fromEntries(FLAGS.map((name) => [name, { type: "string" as const }]));
const given = parseArgs({ options, strict: false, tokens: true }).tokens.filter((token) => token.kind === "option");
const all = (flag: Flag): string[] => given.filter(({ name }) => name === flag).map(({ value }) => value ?? "");
const flag = (name: Flag): string | undefined => all(name).at(-1);

function die(message: string): never {
  console.error(message);
  process.exit(1);
}

function isUp(port: string): Promise<boolean> {
  return fetch(`http://127.0.0.1:${port}/readyz`).then(
    (response) => response.ok,
    () => false,
  );
}

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.url === "/crash") process.exit(137);
  const [location, dependency] = [flag("redirect"), flag("needs-port")];
  if (request.url === "/version") return void response.end(JSON.stringify({ gitVersion: flag("version") }));
  await sleep(Number(flag("delay-ms") ?? 0));
  if (location && request.url !== location) return void response.writeHead(302, { location }).end();
  response.statusCode = dependency && !(await isUp(dependency)) ? 500 : Number(flag("status") ?? 200);
  response.end(response.statusCode === 200 ? "ok" : "[+]ping ok\n[-]storage failed: reason withheld\n");
}

const unknown = given.find(({ name }) => !(name in options));
if (unknown) die(`Error: unknown flag: ${unknown.rawName}`);
const config = flag("config-file");
if (flag("read-after-ms")) await sleep(Number(flag("read-after-ms")));
if (config && !existsSync(config)) die(`Error: open ${config}: no such file or directory`);
if (config && readFileSync(config, "utf8").includes("broken")) die(`Error: cannot load ${config}`);
if (config && existsSync(`${config}.fault`)) die(readFileSync(`${config}.fault`, "utf8"));
for (const path of all("write-file")) writeFileSync(path, "upgraded");
for (const line of all("print")) console.error(line);

if (flag("exit")) {
  const exit = (): never => process.exit(Number(flag("exit")));
  if (flag("exit-after-ms")) setTimeout(exit, Number(flag("exit-after-ms")));
  else exit();
}

if (flag("port")) {
  createServer(answer)
    .on("error", ({ code }: NodeJS.ErrnoException) =>
      die(`Error: listen: ${code === "EADDRINUSE" ? "address already in use" : code}`),
    )
    .listen(Number(flag("port")), flag("host") ?? "127.0.0.1", () => console.log("serving"));
} else {
  setInterval(() => {}, 2 ** 30);
}
