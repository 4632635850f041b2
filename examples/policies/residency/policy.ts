// Keeps queues on attested nodes in the regions where their data may be.
import type {
  Admission,
  Claims,
  NodeTrust,
  Verdict,
  Workload,
} from "heddle:policy/appraisal@0.1.0";
import type { Entry, Mentions } from "heddle:policy/common@0.1.0";

const LIFETIME_MILLIS = 10n * 60n * 1000n;
// A longer attribute would make the verdict a fault.
const REGION = /^[\w.-]{1,64}$/;

interface Rule {
  subtree: string;
  regions: string[];
}

export const trust = {
  validate(config: string): Mentions {
    const queues = parseRules(config).map((rule) => rule.subtree);
    return { partitions: [], queues, resources: [] };
  },

  appraise(_config: string, claims: Claims): Verdict {
    if (!claims.secureBoot) return untrusted("Secure Boot is not known to be on");
    const region = regionOf(claims.attributes);
    if (!isRegion(region)) return untrusted("the operator has set no valid region");
    return {
      level: 1,
      attributes: [{ key: "region", value: region }],
      lifetime: LIFETIME_MILLIS,
      reason: `attested in ${region}`,
      options: [],
    };
  },

  admit(config: string, workload: Workload, node: NodeTrust): Admission {
    const region = regionOf(node.attributes);
    for (const { subtree, regions } of parseRules(config)) {
      const isBound = `${workload.queue}.`.startsWith(`${subtree}.`);
      if (isBound && !regions.some((allowed) => allowed === region)) {
        return { tag: "deny", val: `${subtree} needs an attested node in ${regions.join(" or ")}` };
      }
    }
    return { tag: "allow" };
  },
} satisfies typeof import("heddle:policy/trust@0.1.0");

function untrusted(reason: string): Verdict {
  return { level: 0, attributes: [], lifetime: 0n, reason, options: [] };
}

function regionOf(attributes: Entry[]): string | undefined {
  return attributes.find(({ key }) => key === "region")?.value;
}

function isRegion(value: unknown): value is string {
  return typeof value === "string" && REGION.test(value);
}

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function parseRules(config: string): Rule[] {
  const values: unknown = JSON.parse(config);
  if (!isMap(values)) throw new Error("the config must be a map");
  const { queues = {}, ...others } = values;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new Error(`unknown key \`${unknown}\``);
  if (!isMap(queues)) throw new Error("`queues` must map queue subtrees to lists of regions");
  return Object.entries(queues).map(([subtree, regions]) => {
    if (!Array.isArray(regions) || regions.length === 0 || !regions.every(isRegion)) {
      throw new Error(`\`${subtree}\` needs a list of one or more regions, such as [eu-west]`);
    }
    return { subtree, regions };
  });
}
