import { afterEach, expect, vi } from "vitest";
import { kubeletVersion } from "../../src/kubelet/version.ts";
import { test } from "../support/fixture.js";

afterEach(() => vi.unstubAllEnvs());

test("asks each binary once, and gives nothing for one that is absent, fails or hangs", ({ box }) => {
  const install = (script) => box.write("bin/kubelet", `#!/bin/sh\necho >>${box.path("calls")}\n${script}\n`, 0o755);
  vi.stubEnv("PATH", box.path("bin"));
  expect(kubeletVersion()).toBeUndefined();

  install("echo Kubernetes v1.33.4");
  expect([kubeletVersion(), kubeletVersion(), box.read("calls")]).toEqual(["v1.33.4", "v1.33.4", "\n"]);
  install("echo Kubernetes v1.34.0+rke2r1");
  expect(kubeletVersion()).toBe("v1.34.0+rke2r1");

  for (const script of ["exit 1", "exec /bin/sleep 600"]) {
    install(script);
    expect(kubeletVersion()).toBeUndefined();
  }
});
