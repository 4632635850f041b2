// What the exports of both kinds share. `heddle policy build` rewrites this file.
import type * as common from "heddle:policy/common@0.2.0";
import * as traced from "heddle:traced-policy";
import type { Clock, Mentions, Named } from "./common.ts";
import { DEFAULTS, NAME, SCHEMA, VERSION } from "./description.ts";
import * as tracing from "./tracing.ts";

export function describe(): common.Description {
  return { name: NAME, version: VERSION, configSchema: SCHEMA };
}

/** Calls one of the author's functions, and has `write` turn its answer into the bindings' form. */
export function call<Answer, Written>(
  plain: (...values: never[]) => Answer,
  name: string,
  config: string,
  values: unknown[],
  write: (answer: Answer) => Written,
): Written {
  const run = tracing.start() ? Reflect.get(traced, name) : plain;
  try {
    const answer = run({ ...JSON.parse(DEFAULTS), ...JSON.parse(config) }, ...values);
    if (typeof answer !== "object" || answer === null) {
      throw new TypeError(`\`${name}\` must return an object, and not ${answer}`);
    }
    return write(answer);
  } catch (error) {
    // The engine reports only the message. A plain `Error` is taken as deliberate.
    if (!(error instanceof Error) || error.name === "Error") throw error;
    console.error(error);
    // From `needs` an error would refuse the config, and hide what its schema has to say. The engine
    // traps on an answer that is missing, which makes the bug a fault.
    if (name === "needs") return undefined as Written;
    throw new Error(`${error}${placeOf(error)}`);
  } finally {
    tracing.finish();
  }
}

/** The innermost function with a name. Lines are left out, since they are the bundle's. */
function placeOf(error: Error): string {
  const name = /^ *at (\w+)\S* \((?!native)/m.exec(error.stack ?? "")?.[1];
  return name ? `, in ${name}` : "";
}

/** A build does not check types, and the engine would meet a wrong one without naming the field. */
export function text(what: string, value: string): string {
  if (typeof value === "string") return value;
  throw new TypeError(`\`${what}\` must be a string, and not ${JSON.stringify(value)}`);
}

export function optionalText(what: string, value?: string | null): string | undefined {
  return value === undefined || value === null ? undefined : text(what, value);
}

export function texts(what: string, values: string[] = []): string[] {
  if (Array.isArray(values) && values.every((value) => typeof value === "string")) return values;
  throw new TypeError(`\`${what}\` must be a list of strings, and not ${JSON.stringify(values)}`);
}

export function whole(what: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new TypeError(`\`${what}\` must be a whole number from ${least} to ${most}, not ${value}`);
}

export function mentions(needs: Mentions): common.Mentions {
  return {
    partitions: texts("partitions", needs.partitions),
    queues: texts("queues", needs.queues),
    resources: texts("resources", needs.resources),
  };
}

/** It has no prototype, so a name such as `constructor` is like any other. */
export function named<Item, T>(items: Item[], pair: (item: Item) => [string, T]): Named<T> {
  const map: Named<T> = Object.create(null);
  for (const item of items) {
    const [name, value] = pair(item);
    map[name] = value;
  }
  return map;
}

export function entries(listed: common.Entry[]): Named<string> {
  return named(listed, ({ key, value }) => [key, value]);
}

export function clocks(listed: common.Clock[]): Named<Clock> {
  return named(listed, ({ zone, ...clock }) => [zone, clock]);
}
