// Each non-exclusive partition lends what its own work leaves, less a reserve.
import type { Mentions } from "heddle:policy/common@0.1.0";
import type { Cap, Partition, Plan, View } from "heddle:policy/lending@0.1.0";

interface Config {
  keepPercent: bigint;
  graceSeconds: bigint;
}

// Heddle finds the policy by this name.
export const sharing = {
  validate(config: string): Mentions {
    parseConfig(config);
    return { partitions: [], queues: [], resources: [] };
  },

  plan(config: string, view: View): Plan {
    const { keepPercent, graceSeconds } = parseConfig(config);
    const plan: Plan = { grants: [], refusals: [], state: new Uint8Array(), options: [] };
    const ids = view.partitions.map((partition) => partition.id);
    for (const lender of view.partitions.filter((partition) => partition.lendable)) {
      const borrowers = ids.filter((id) => id !== lender.id);
      const limit = spare(lender, keepPercent);
      if (lender.exclusive) {
        plan.refusals.push({ lender: lender.id, reason: "it is exclusive" });
      } else if (borrowers.length === 0) {
        plan.refusals.push({ lender: lender.id, reason: "there is no other partition" });
      } else if (limit.every((cap) => cap.amount === 0n)) {
        plan.refusals.push({ lender: lender.id, reason: "it has nothing to spare" });
      } else {
        plan.grants.push({
          lender: lender.id,
          borrowers,
          queues: [],
          limit,
          wait: 0n,
          grace: graceSeconds * 1000n,
          options: [],
        });
      }
    }
    return plan;
  },
} satisfies typeof import("heddle:policy/sharing@0.1.0");

function spare(lender: Partition, keepPercent: bigint): Cap[] {
  return lender.capacity.map((capacity, kind) => {
    const amount = capacity - lender.used[kind] - (capacity * keepPercent) / 100n;
    return { kind, amount: amount > 0n ? amount : 0n };
  });
}

// Heddle shows an error at the key that it quotes in backticks.
function parseConfig(text: string): Config {
  const values: unknown = JSON.parse(text);
  if (typeof values !== "object" || values === null || Array.isArray(values)) {
    throw new Error("the config must be a map");
  }
  const config: Config = { keepPercent: 25n, graceSeconds: 30n };
  for (const [key, value] of Object.entries(values)) {
    if (key === "keep-percent") config.keepPercent = wholeNumber(key, value, 100);
    else if (key === "grace-seconds") config.graceSeconds = wholeNumber(key, value, 86_400);
    else throw new Error(`unknown key \`${key}\``);
  }
  return config;
}

function wholeNumber(key: string, value: unknown, max: number): bigint {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 0 || value > max) {
    throw new Error(`\`${key}\` must be a whole number from 0 to ${max}`);
  }
  return BigInt(value);
}
