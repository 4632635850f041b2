// Runs work only on listed kernels, and never two customers' work on one node.
import * as heddle from "./generated/heddle.ts";

interface Config {
  measured: string[];
  labelled: string[];
  customers: string[];
}

// The firmware measures the boot loader and the kernel into it.
const BOOT_PCR = 4;

export function needs(config: Config): heddle.Needs {
  return {
    labels: config.labelled.length > 0,
    queues: config.customers,
    apart: config.customers.map((name) => ({ name, jobs: `queue == "${name}"` })),
  };
}

export function appraise(config: Config, { evidence, labels }: heddle.Subject): heddle.Verdict {
  // What a TPM has measured outweighs the operator's label.
  if (evidence) {
    const isListed = config.measured.includes(heddle.findPcr(evidence, BOOT_PCR)?.value ?? "");
    if (isListed) return { level: 2, reason: "its measured kernel is listed" };
    return { level: 0, reason: "its measured kernel is not listed" };
  }
  if (config.labelled.includes(labels.kernel)) {
    return { level: 1, reason: "the operator's label names a listed kernel" };
  }
  return { level: 0, reason: "it has no evidence, and no label of a listed kernel" };
}

export function admit(_: Config, _work: heddle.Workload, node: heddle.NodeTrust): heddle.Admission {
  return node.level > 0 ? { allow: true } : { allow: false, reason: "its kernel is not listed" };
}
