// Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.
import * as heddle from "./generated/heddle.ts";

interface Config {
  firmware: string[];
  queues: string[];
}

export function needs(config: Config): heddle.Needs {
  return { queues: config.queues };
}

export function appraise(config: Config, { evidence }: heddle.Subject): heddle.Verdict {
  if (!evidence?.secureBoot) return { level: 0, reason: "Secure Boot is not known to be on" };
  const firmware = heddle.findPcr(evidence, 0);
  if (!firmware || !config.firmware.includes(firmware.value)) {
    return { level: 0, reason: "PCR 0 shows no listed firmware" };
  }
  return { level: 1, reason: "Secure Boot is on and the firmware is listed", lifetime: "10m" };
}

export function admit(
  config: Config,
  workload: heddle.Workload,
  node: heddle.NodeTrust,
): heddle.Admission {
  const subtree = config.queues.find((subtree) => heddle.isIn(workload, subtree));
  if (node.level > 0 || subtree === undefined) return { allow: true };
  return { allow: false, reason: `${subtree} needs a trusted node` };
}
