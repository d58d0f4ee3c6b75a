// Reduces Kubernetes' OpenAPI document to the types of a Pod's fields, in src/manifest/pod-schema.ts:
//   kubectl get --raw /openapi/v3/api/v1 | node --import tsx scripts/pod-schema.ts v1.34.3 && npm run format
import { readFileSync, writeFileSync } from "node:fs";

interface Schema {
  $ref?: string;
  allOf?: Schema[];
  type?: string;
  format?: string;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
}

/** The other enums are still growing, or are not checked in a static pod, so a kubelet may run any value. */
const CLOSED_ENUMS = [
  ...["Container.imagePullPolicy", "Container.terminationMessagePolicy", "ContainerPort.protocol"],
  ...["HTTPGetAction.scheme", "HostPathVolumeSource.type", "PodSpec.dnsPolicy", "PodSpec.restartPolicy"],
  ...["SeccompProfile.type", "Toleration.effect", "VolumeMount.mountPropagation"],
];
const SCALARS = ["Quantity", "IntOrString", "Time", "FieldsV1"];

const version = process.argv[2];
if (!version) throw new Error("give the version of Kubernetes that the document is from");
const schemas: Record<string, Schema> = JSON.parse(readFileSync(0, "utf8")).components.schemas;
const structs: Record<string, Record<string, string>> = {};

function typeOf(schema: Schema, field: string): string {
  const reference = (schema.allOf?.[0] ?? schema).$ref;
  if (reference) return addStruct(reference.replace(/.*\//, ""));
  if (schema.items) return `[]${typeOf(schema.items, field)}`;
  if (schema.additionalProperties) return `{}${typeOf(schema.additionalProperties, field)}`;
  if (schema.enum && CLOSED_ENUMS.includes(field)) return schema.enum.filter(Boolean).join("|");
  const type = schema.format ?? schema.type ?? "";
  if (!["string", "boolean", "int32", "int64"].includes(type)) throw new Error(`${field} has a new type: ${type}`);
  return type;
}

function addStruct(fullName: string): string {
  const name = fullName.replace(/.*\./, "");
  if (SCALARS.includes(name) || structs[name]) return name;
  const properties = schemas[fullName]?.properties;
  if (!properties) throw new Error(`${fullName} has no fields`);
  structs[name] = {};
  for (const [key, schema] of Object.entries(properties)) structs[name][key] = typeOf(schema, `${name}.${key}`);
  return name;
}

addStruct("io.k8s.api.core.v1.Pod");
writeFileSync(
  new URL("../src/manifest/pod-schema.ts", import.meta.url),
  `/*! Derived from the OpenAPI document of Kubernetes ${version}. Copyright The Kubernetes Authors. Apache-2.0. */
// Written by scripts/pod-schema.ts: do not edit.

/** The type of each field, by struct. \`[]T\` is a list of T, \`{}T\` a map of T, and \`A|B\` an enum. */
export const POD_SCHEMA: Record<string, Record<string, string>> = ${JSON.stringify(structs)};
`,
);
