// Each non-exclusive partition lends what its own work leaves, less a reserve.
import type { Amounts, Grant, Needs, Partition, Plan, Refusal, View } from "./generated/heddle.ts";

interface Config {
  "keep-percent": number;
  grace: string;
}

export function needs(): Needs {
  return { usage: true };
}

export function plan(config: Config, view: View): Plan {
  const grants: Grant[] = [];
  const refusals: Refusal[] = [];
  for (const lender of view.lenders) {
    const limit = spare(lender, config["keep-percent"]);
    if (lender.exclusive) {
      refusals.push({ lender: lender.name, reason: "it is exclusive" });
    } else if (Object.values(limit).every((amount) => amount === 0)) {
      refusals.push({ lender: lender.name, reason: "it has nothing to spare" });
    } else {
      grants.push({ lender: lender.name, limit, grace: config.grace });
    }
  }
  return { grants, refusals };
}

function spare(lender: Partition, keepPercent: number): Amounts {
  const amounts: Amounts = {};
  for (const [resource, capacity] of Object.entries(lender.capacity)) {
    const used = lender.used[resource] ?? 0;
    amounts[resource] = Math.max(0, (capacity * (100 - keepPercent)) / 100 - used);
  }
  return amounts;
}
