/** Parsers of flag values. Each throws the rest of a sentence that begins with the flag's name. */
import { isIP } from "node:net";
import { resolve } from "node:path";
import { parseDuration } from "../duration.ts";
import { STDIN } from "../fs/input.ts";
import type { Ref } from "../kube/api.ts";
import { isDnsName } from "../manifest/validate.ts";
import type { ObjectName } from "../report/reporter.ts";
import { socketPathOf } from "../runtime/endpoint.ts";

function wrong(expected: string, text: string): Error {
  return new Error(`must be ${expected}, not ${JSON.stringify(text)}`);
}

export function text(value: string): string {
  if (value === "") throw new Error("needs a value");
  return value;
}

export function path(value: string): string {
  return resolve(text(value));
}

/** For `readInput`. */
export function pathOrStdin(value: string): string {
  return value === STDIN ? value : path(value);
}

export function socket(value: string): string {
  const socketPath = socketPathOf(value);
  if (!socketPath) throw wrong("a socket such as unix:///run/containerd/containerd.sock, or none", value);
  return resolve(socketPath);
}

export function orNone<T>(parse: (value: string) => T): (value: string) => T | "none" {
  return (value) => (value === "none" ? value : parse(value));
}

/** A Go duration, in milliseconds. */
export function duration(value: string): number {
  const ms = parseDuration(value);
  if (ms === undefined) throw wrong("a duration such as 300s, 5m or 1m30s", value);
  return ms;
}

export function positiveDuration(value: string): number {
  const ms = duration(value);
  if (ms === 0) throw wrong("longer than zero", value);
  return ms;
}

export function wholeNumber(value: string): number {
  if (!/^\d{1,15}$/.test(value)) throw wrong("a whole number", value);
  return Number(value);
}

/** As Go reads a switch. A word that is neither is refused, or `--dry-run=client` would install. */
export function onOrOff(value: string): boolean {
  if (!/^(|1|t|true|0|f|false)$/i.test(value)) throw wrong("true or false", value);
  return !/^[0f]/i.test(value);
}

export function oneOf<const T extends string>(...choices: T[]): (value: string) => T {
  return (value) => {
    const choice = choices.find((candidate) => candidate === value);
    if (choice === undefined) throw wrong(choices.join(" or "), value);
    return choice;
  };
}

/** It becomes part of file names, so it can hold no slash and no `..`. */
export function name(value: string): string {
  if (!isDnsName(value)) throw wrong("a name of lower-case letters, digits, dashes and dots", value);
  return value;
}

/** The kubelet lower-cases its node's name. */
export function nodeName(value: string): string {
  return name(value.toLowerCase());
}

/** As the kubelet takes it: of a dual-stack pair, probes use the first. */
export function nodeIp(value: string): string {
  const [first = "", ...others] = value.split(",").map((address) => address.trim());
  if (others.length > 1 || ![first, ...others].every(isIP)) throw wrong("an IP address", value);
  return first;
}

export function labelKey(value: string): string {
  if (!/^([a-z0-9.-]+\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(value)) throw wrong("a label's key", value);
  return value;
}

export function image(value: string): string {
  if (!/^\w[\w.:/@+-]*$/.test(value)) throw wrong("an image's name", value);
  return value;
}

/** The value is not quoted back, since it may hold a secret. */
export function httpUrl(value: string): URL {
  if (!/^https?:\/\//i.test(value) || !URL.canParse(value)) throw new Error("must be an http:// or https:// URL");
  return new URL(value);
}

export function objectName(value: string): ObjectName {
  const [namespace = "", object = "", ...rest] = value.split("/");
  if (!isDnsName(namespace) || !isDnsName(object) || rest.length > 0) throw wrong("NAMESPACE/NAME", value);
  return { namespace, name: object };
}

export function resourceRef(value: string): Ref {
  const [, resource, version, group, namespace, object = ""] =
    value.match(/^([a-z0-9-]+)\.(v[a-z0-9]+)\.([a-z0-9.-]+)\/(?:([a-z0-9-]+)\/)?([^/]+)$/) ?? [];
  if (!resource || !isDnsName(object)) throw wrong("RESOURCE.VERSION.GROUP/[NAMESPACE/]NAME", value);
  return { apiVersion: `${group}/${version}`, resource, namespace, name: object };
}
