// Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.
import type {
  Admission,
  Claims,
  NodeTrust,
  Verdict,
  Workload,
} from "heddle:policy/appraisal@0.1.0";
import type { Mentions } from "heddle:policy/common@0.1.0";

const LIFETIME_MILLIS = 10n * 60n * 1000n;

interface Config {
  firmware: string[];
  queues: string[];
}

// Heddle finds the policy by this name.
export const trust = {
  validate(config: string): Mentions {
    const { firmware, queues } = parseConfig(config);
    if (!firmware.every((digest) => /^[0-9a-f]{64}$/.test(digest))) {
      throw new Error("each of `firmware` must be 64 lower-case hex digits");
    }
    return { partitions: [], queues, resources: [] };
  },

  appraise(config: string, claims: Claims): Verdict {
    if (!claims.secureBoot) return verdict(0, "Secure Boot is not known to be on");
    const pcr = claims.pcrs.find(({ bank, index }) => bank === "sha256" && index === 0);
    if (!pcr || !parseConfig(config).firmware.includes(hex(pcr.value))) {
      return verdict(0, "PCR 0 shows no listed firmware");
    }
    return verdict(1, "Secure Boot is on and the firmware is listed");
  },

  admit(config: string, workload: Workload, node: NodeTrust): Admission {
    for (const subtree of parseConfig(config).queues) {
      if (node.level === 0 && `${workload.queue}.`.startsWith(`${subtree}.`)) {
        return { tag: "deny", val: `${subtree} needs a trusted node` };
      }
    }
    return { tag: "allow" };
  },
} satisfies typeof import("heddle:policy/trust@0.1.0");

function verdict(level: number, reason: string): Verdict {
  const lifetime = level > 0 ? LIFETIME_MILLIS : 0n;
  return { level, attributes: [], lifetime, reason, options: [] };
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Heddle shows an error at the key that it quotes in backticks.
function parseConfig(text: string): Config {
  const values: unknown = JSON.parse(text);
  if (typeof values !== "object" || values === null || Array.isArray(values)) {
    throw new Error("the config must be a map");
  }
  const config: Config = { firmware: [], queues: [] };
  for (const [key, value] of Object.entries(values)) {
    if (key === "firmware") config.firmware = strings(key, value);
    else if (key === "queues") config.queues = strings(key, value);
    else throw new Error(`unknown key \`${key}\``);
  }
  return config;
}

function strings(key: string, value: unknown): string[] {
  if (!Array.isArray(value) || !value.every((item) => typeof item === "string")) {
    throw new Error(`\`${key}\` must be a list of strings`);
  }
  return value;
}
