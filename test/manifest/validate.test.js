import { expect, test } from "vitest";
import { parseManifest } from "../../src/manifest/parse.ts";
import { validate } from "../../src/manifest/validate.ts";
import { ACCEPTED, API_REFERENCES, REFUSED } from "../support/validity.js";

function problemOf(text, kubeletVersion) {
  const manifest = parseManifest(Buffer.from(text.replace("NAME", "web")));
  expect(manifest.tooLarge).toBeUndefined();
  return manifest.problem ?? validate(manifest.pod, kubeletVersion);
}

test.for(ACCEPTED)("accepts what the kubelet does: %#", (text) => {
  expect(problemOf(text, "v1.34.3"), text).toBeUndefined();
});

test.for(REFUSED)("refuses what every kubelet does: %#", ([text, words]) => {
  expect(problemOf(text)).toContain(words);
});

test.for(API_REFERENCES)("refuses a reference to the API only from 1.34 on: %#", ([text, field]) => {
  for (const version of ["v1.34.0", "v1.100.1+k3s1"]) expect(problemOf(text, version)).toContain(`${field} refers`);
  for (const version of [undefined, "v1.33.9", "v1.4.0"]) expect(problemOf(text, version)).toBeUndefined();
});
