// An editor that adds the lists of one file to a manifest's, or else puts that file in the draft's place.
import { readFileSync, writeFileSync } from "node:fs";
import { parse, stringify } from "yaml";

const [typedPath, draftPath] = process.argv.slice(2);
const typed = readFileSync(typedPath, "utf8");
const [lines, draft] = [parse(typed), parse(readFileSync(draftPath, "utf8"))];
if (draft.kind === "Pod") {
  const [container] = draft.spec.containers;
  for (const [list, items] of Object.entries(lines.spec.containers[0])) container[list].push(...items);
  draft.spec.volumes.push(...lines.spec.volumes);
}
writeFileSync(draftPath, draft.kind === "Pod" ? stringify(draft) : typed);
