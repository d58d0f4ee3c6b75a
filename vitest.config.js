import { defineConfig } from "vitest/config";

const ON_A_REAL_NODE = {
  globalSetup: ["test/node/support/images.js"],
  fileParallelism: false,
  testTimeout: 400_000,
  hookTimeout: 300_000,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.js"],
          exclude: ["test/node/**", "test/slow/**"],
          testTimeout: 60_000,
          // The command-line tests mostly wait for a process, so more of them can run than there are cores.
          maxWorkers: 3,
          maxConcurrency: 4,
        },
      },
      { test: { name: "node", include: ["test/node/**/*.test.js"], ...ON_A_REAL_NODE } },
      { test: { name: "slow", include: ["test/slow/*.test.js"], ...ON_A_REAL_NODE } },
    ],
  },
});
