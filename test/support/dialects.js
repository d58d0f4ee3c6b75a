/** One pod in YAML that leans on what go-yaml does and other parsers may not. */
export const TRICKY = `# a comment
apiVersion: v1
kind: Pod
metadata:
  name: NAME   # the name
  namespace: default
  labels: &labels { revision: "1", tier: 'on' }
spec:
  hostNetwork: yes
  enableServiceLinks: off
  nodeSelector: {}
  terminationGracePeriodSeconds: 0x2
  containers:
  - &first
    name: main
    image: localhost/absent:1
    imagePullPolicy: Never
    env:
    - name: LITERAL
      value: |+
        two lines,
          "one" indented

    - name: FOLDED
      value: >-
        a line that
        goes on
    - { name: DATE, value: 2026-01-05 }
    - { name: CLOCK, value: 1:30 }
    - { name: DOT, value: . }
    - { name: ESCAPED, value: "\\u00e9\\t\\"" }
  - <<: *first
    name: second
  volumes:
  - name: facts
    downwardAPI:
      defaultMode: 0640
      items: [{ path: name, fieldRef: { fieldPath: metadata.name } }]
`;

const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");

/** The ways in which people, editors and Windows save the same YAML. */
export const SAVED_AS = {
  plain: (text) => text,
  bom: (text) => `\uFEFF${text}`,
  crlf: (text) => text.replaceAll("\n", "\r\n"),
  "bom-and-crlf": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  "utf-16": (text) => utf16(text.replaceAll("\n", "\r\n")),
  "utf-16-big-endian": (text) => utf16(text).swap16(),
  "document-marks": (text) => `---\n${text}...\n`,
  "trailing-separator": (text) => `${text}---\n`,
  "no-last-newline": (text) => text.trimEnd(),
  "blank-lines": (text) => `\n\n${text}\n  \n`,
  "old-mac": (text) => text.replaceAll("\n", "\r"),
  "loose-brackets": (text) => text.replace(/items: \[(.*)\]/, "items: [\n      $1\n]").replace("tier: ", "\ntier: "),
  "yaml-directive": (text) => text.replace("# a comment", "%YAML 1.1\n---"),
  "go-numbers": (text) => text.replace("0640", "0o640").replace("0x2", "2.0"),
  "late-merge": (text) => text.replace("- <<: *first", "- image: overridden\n    <<: *first"),
  indented: (text) => text.replace(/^(?=.)/gm, "  "),
};

/** The shapes that a fallback's annotations have to fit into. */
export const ANNOTATED_AS = {
  empty: "  annotations:\n",
  "empty-flow": "  annotations: {}\n",
  flow: "  annotations: { a: b }\n",
  block: "  annotations: # ours\n    a: |\n      b\n",
  alias: "  annotations: *labels\n",
  merged: "  annotations:\n    <<: *labels\n",
};

export const annotatedAs = (shape) => TRICKY.replace("spec:\n", `${ANNOTATED_AS[shape]}spec:\n`);
