import { expect, test } from "vitest";
import { knownComponentOf } from "../../src/components/component-of.ts";

// As kube-apiserver 1.34 logs them.
const DEPRECATED = "Flag --apiserver-count has been deprecated, apiserver-count is deprecated";
const GATE = "W0105 05:14:37.394613 1 feature_gate.go:352] Setting GA feature gate SidecarContainers=true.";
const FAILED = 'E0105 05:14:37.394898 1 run.go:72] "command failed" err="unrecognized feature gate: Nope"';
const JSON_FLAG = '{"ts":1798607678148.1677,"caller":"flag/flags.go:64","msg":"FLAG: --v=\\"2\\"","v":1}';
const JSON_FAILED = '{"ts":1798607677523.004,"caller":"cli/run.go:72","msg":"command failed","err":"not a valid cidr"}';
const VERSION = "I0105 05:14:37.728443 1 server.go:150] Version: v1.34.3";
const SERVES = "I0105 05:14:39.1 1 secure_serving.go:211] Serving securely on [::]:6443";
const ERROR = "E0105 05:14:37.1 1 a.go:1] something failed";

function reachedData(lines, flags = "", whole = true) {
  const containers = [{ name: "main", command: ["sh", "-c", `exec kube-apiserver ${flags}`] }];
  const startUp = knownComponentOf({ metadata: { name: "api" }, spec: { containers } }).startUp();
  for (const line of lines) startUp.add(line);
  return startUp.reachedData({ whole, ended: true });
}

test.for([
  [false, "warnings", [DEPRECATED, GATE, GATE, FAILED]],
  [false, "warnings, in JSON", [GATE, JSON_FLAG, JSON_FAILED]],
  [false, "a warning and an error", [GATE, ERROR, FAILED]],
  [false, "a wrapper's own words", ["Copying system trust bundle", GATE, FAILED], "2>&1 || exit 1"],
  [false, "a warning and a panic", [GATE, "panic: nil map"]],
  [true, "a wrapper's error that it outlived", ["Error: no bundle", GATE, VERSION, SERVES, FAILED]],
  [undefined, "a warning alone", [GATE]],
  [undefined, "errors alone", [ERROR, FAILED]],
  [undefined, "serving in other words", ["serving", FAILED]],
  [undefined, "info that goes to a file", [GATE, FAILED], "--logtostderr=false --stderrthreshold=WARNING"],
  [undefined, "info that is filtered", [GATE, FAILED], "--v=2 \\\n 2>&1 | grep -v ^I"],
  [undefined, "info that is redirected", [GATE, JSON_FAILED], "--log-json-split-stream >/dev/null"],
  [undefined, "info that is buffered", [VERSION, "panic: nil map"], "--log-text-info-buffer-size=64Ki"],
])("whether kube-apiserver served is %s after %s", ([reached, , lines, flags]) => {
  expect(reachedData(lines, flags)).toBe(reached);
});

test("a log that is not whole proves nothing", () => {
  expect(reachedData([GATE, FAILED], "", false)).toBeUndefined();
});
