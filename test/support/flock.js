import { execFileSync } from "node:child_process";

export const FLOCK = execFileSync("sh", ["-c", "command -v flock"], { encoding: "utf8" }).trim();
/** Debian builds BusyBox without its flock. This takes only the flags that that has. */
export const AS_BUSYBOX = `while getopts sxun flag; do [ "$flag" != "?" ] || exit 1; done; exec ${FLOCK} "$@"`;
