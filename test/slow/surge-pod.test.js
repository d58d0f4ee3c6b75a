import { testChanges } from "../node/support/surge-suites.js";

testChanges("its pod");
