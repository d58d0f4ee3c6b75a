import { testHarmless } from "../node/support/surge-harmless.js";

testHarmless("its unit");
