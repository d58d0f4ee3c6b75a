// A stand-in for a control-plane component. Its flags say how it behaves.
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { parseArgs } from "node:util";

const text = { type: "string" };
const options = { port: text, status: text, "config-file": text, "needs-port": text, note: text };
const { values, tokens } = parseArgs({ options, strict: false, tokens: true });

function die(message) {
  console.error(message);
  process.exit(1);
}

const unknown = tokens.find((token) => token.kind === "option" && !(token.name in options));
if (unknown) die(`Error: unknown flag: ${unknown.rawName}`);
const config = values["config-file"];
if (config && !existsSync(config)) die(`Error: open ${config}: no such file or directory`);

const dependencyIsUp = () =>
  fetch(`http://127.0.0.1:${values["needs-port"]}/readyz`).then(
    (response) => response.ok,
    () => false,
  );

createServer(async (_request, response) => {
  const lacking = values["needs-port"] && !(await dependencyIsUp());
  response.statusCode = lacking ? 500 : Number(values.status ?? 200);
  response.end(response.statusCode === 200 ? "ok" : "[+]ping ok\n[-]storage failed: reason withheld\n");
})
  .on("error", (error) => die(`Error: listen: ${error.code === "EADDRINUSE" ? "address already in use" : error.code}`))
  .listen(Number(values.port), "127.0.0.1", () => console.log("serving"));
