import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.js"],
          exclude: ["test/node/**"],
          testTimeout: 60_000,
          // The command-line tests mostly wait for a process, so more of them can run than there are cores.
          maxWorkers: 3,
          maxConcurrency: 4,
        },
      },
      {
        test: {
          name: "node",
          include: ["test/node/**/*.test.js"],
          globalSetup: ["test/node/support/images.js"],
          fileParallelism: false,
          testTimeout: 400_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
