// QuickJS has no console; this one writes to the policy's log. `heddle policy build` rewrites it.
import { log } from "heddle:policy/host@0.1.0";

type Print = (...values: unknown[]) => void;

declare global {
  var console: Record<"debug" | "error" | "info" | "log" | "warn", Print>;
}

// JSON has no form for a bigint, and a poor one for a typed array.
function readable(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return `${value}n`;
  return ArrayBuffer.isView(value) ? Array.from(value as Uint8Array) : value;
}

function show(value: unknown): string {
  if (value instanceof Error) return `${value}\n${value.stack}`;
  return typeof value === "object" ? JSON.stringify(value, readable) : String(value);
}

const print: Print = (...values) => log(values.map(show).join(" "));

export default { debug: print, error: print, info: print, log: print, warn: print };
