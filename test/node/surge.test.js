import { SURGE_CHANGES } from "./support/surge-changes.js";
import { testChanges } from "./support/surge-suites.js";

// test/slow has the other changes, and guard under its unit.
testChanges(
  "its pod",
  SURGE_CHANGES.filter(({ id }) => ["apply", "lock-out"].includes(id)),
);
