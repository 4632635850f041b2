// What both kinds of policy use. `heddle policy build` rewrites this file.

declare global {
  /** It writes to the policy's log. */
  interface Console {
    debug(...values: unknown[]): void;
    error(...values: unknown[]): void;
    info(...values: unknown[]): void;
    log(...values: unknown[]): void;
    warn(...values: unknown[]): void;
  }
  var console: Console;
}

/** Values by name. A name that is absent gives `undefined`. */
export type Named<T> = Record<string, T>;

/** Names in the config, which the cluster must have. */
export interface Mentions {
  partitions?: string[];
  queues?: string[];
  resources?: string[];
}

/** What the clocks show in one time zone. */
export interface Clock {
  /** Such as `2027-03-26`. */
  date: string;
  weekday: "mon" | "tue" | "wed" | "thu" | "fri" | "sat" | "sun";
  hour: number;
  minute: number;
  second: number;
}

// A unit is known by its first letters, so `ms` and `mo` must come before `m`.
const UNITS = Object.entries({
  n: 1e-9,
  u: 1e-6,
  µ: 1e-6,
  ms: 1e-3,
  mil: 1e-3,
  mo: 2_630_016,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
  w: 604_800,
  y: 31_557_600,
});

/** The length of a duration such as `1h30m`, which the schema's `format` has checked. */
export function seconds(text: string): number {
  let total = 0;
  for (const [, number, unit] of text.matchAll(/([\d.]+)\s*([^\d\s.]+)/g)) {
    const [, size] = UNITS.find(([name]) => unit.startsWith(name)) ?? ["", Number.NaN];
    total += Number(number) * size;
  }
  return total;
}

/** So many seconds as a duration for an answer, to the nearest millisecond. */
export function duration(seconds: number): string {
  return `${seconds.toFixed(3)}s`;
}
