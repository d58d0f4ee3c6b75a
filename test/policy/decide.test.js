import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { play } from "./transcript.js";

const folder = fileURLToPath(new URL("transcripts/", import.meta.url));

// `vitest -u` rewrites the `->` lines. Read the diff: each line is a claim about what is right.
test.for(readdirSync(folder))("%s", async (name) => {
  await expect(play(readFileSync(folder + name, "utf8"))).toMatchFileSnapshot(folder + name);
});
