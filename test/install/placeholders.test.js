// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a shell's variables
import { expect, test } from "vitest";
import { withPlaceholdersFilled } from "../../src/install/placeholders.ts";

const fill = (text) => withPlaceholdersFilled(text, 7, "a-b.c");

test.for([
  ["path: /resources/kube-apiserver-pod-REVISION/secrets", "path: /resources/kube-apiserver-pod-7/secrets"],
  ["${NODE_NODE_ENVVAR_NAME_IP}:2379", "${NODE_a_b_c_IP}:2379"],
  ["name: NODE_NODE_ENVVAR_NAME_ETCD_NAME", "name: NODE_a_b_c_ETCD_NAME"],
  ["etcd-peer-NODE_NAME.crt log_REVISION.txt", "etcd-peer-a-b.c.crt log_7.txt"],
  ["name: NODE_NAME-proxy", "name: a-b.c-proxy"],
  ["hostname: NODE_NAME", "hostname: a-b.c"],
  ["--initial-cluster=NODE_NAME=https://$NODE_NAME", "--initial-cluster=a-b.c=https://$NODE_NAME"],
  ['{"name":"REVISION","value":"REVISION"}', '{"name":"REVISION","value":"7"}'],
  ['"a\\nREVISION=REVISION\\necho $REVISION\\nREVISION"', '"a\\nREVISION=7\\necho $REVISION\\n7"'],
  ["${NODE_NAME:-NODE_NAME}", "${NODE_NAME:-a-b.c}"],
])("fills in %s", ([text, filled]) => {
  expect(fill(text)).toBe(filled);
});

test.for([
  "- name: NODE_NAME\n  valueFrom: {}",
  "{ name: 'REVISION' }",
  "--id=$(NODE_NAME) ${NODE_NAME} $NODE_NAME $$(REVISION) ${#REVISION}",
  "printenv MY_NODE_NAME REVISION_2; $my_NODE_NAME",
  "export NODE_NAME=$(hostname); echo $NODE_NAME",
])("leaves the variables in %s alone", (text) => {
  expect(fill(text)).toBe(text);
});
