import type { Pod } from "./pod.ts";
import { POD_SCHEMA } from "./pod-schema.ts";
import { isQuantity } from "./quantity.ts";
import { EXPECTED } from "./shape.ts";

/** A value in a pod that Kubernetes' schema knows. */
export interface Field {
  /** Such as `spec.containers[0].name`. */
  path: string;
  /** The struct and field that declare it, such as `Container.name`. An item of a list or map has none. */
  member?: string;
  type: string;
  value: unknown;
}

/** Each known field, parents first. As in Go, names are case-sensitive, and unknown fields and nulls are passed over. */
export function fieldsOf(pod: Pod): Field[] {
  const fields: Field[] = [];
  const add = (field: Field): void => {
    const { path, type, value } = field;
    if (value === null || value === undefined) return;
    fields.push(field);
    if (typeof value !== "object") return;
    const struct = POD_SCHEMA[type] ?? {};
    for (const [key, child] of Object.entries(value)) {
      const childPath = Array.isArray(value) ? `${path}[${key}]` : `${path}${path && "."}${key}`;
      if (/^(\[\]|\{\})/.test(type)) add({ path: childPath, type: type.slice(2), value: child });
      else if (Object.hasOwn(struct, key)) {
        add({ path: childPath, member: `${type}.${key}`, type: String(struct[key]), value: child });
      }
    }
  };
  add({ path: "", type: "Pod", value: pod });
  return fields;
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:\d\d)$/;

/** What the field must be, if its value is something else. */
export function expectedOf({ type, value }: Field): string | undefined {
  const unless = (fits: boolean, expected: string): string | undefined => (fits ? undefined : expected);
  switch (type) {
    case "string":
      return unless(typeof value === "string", EXPECTED.string);
    case "boolean":
      return unless(typeof value === "boolean", `${EXPECTED.boolean}, without quotes`);
    case "int32":
      return expectedInteger(value, 32);
    case "int64":
      return expectedInteger(value, 64);
    case "IntOrString":
      return unless(typeof value === "string" || !expectedInteger(value, 32), "a whole number or a name");
    case "Quantity":
      return unless(isQuantity(value), "a quantity such as 100m or 512Mi");
    case "Time":
      return unless(typeof value === "string" && RFC_3339.test(value), "a time such as 2026-01-05T10:00:00Z");
    case "FieldsV1":
      return undefined;
  }
  if (type.startsWith("[]")) return unless(Array.isArray(value), EXPECTED.array);
  if (!type.includes("|")) return unless(typeof value === "object" && !Array.isArray(value), EXPECTED.object);
  const names = type.split("|");
  // Empty text stands for the default.
  return unless(value === "" || names.some((name) => name === value), `one of ${names.join(", ")}`);
}

function expectedInteger(value: unknown, bits: number): string | undefined {
  if (typeof value !== "number" || !Number.isInteger(value)) return "a whole number, without quotes or a unit";
  const limit = 2n ** BigInt(bits - 1);
  const fits = value >= Number(-limit) && value <= Number(limit - 1n);
  return fits ? undefined : `a whole number from ${-limit} to ${limit - 1n}`;
}
