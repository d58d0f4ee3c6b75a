const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const DURATION_PART = /(\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h)/g;
/** Go's own limit, of about 292 years. */
const MAX_DURATION_MS = 2 ** 63 / 1e6;

/** A Go duration that is not negative, in milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  const parts = [...text.matchAll(DURATION_PART)];
  const ms = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  const whole = parts.length > 0 && parts.map(([part]) => part).join("") === text.replace(/^\+/, "");
  return whole && ms <= MAX_DURATION_MS ? ms : undefined;
}
