// What a trust policy sees and answers. `heddle policy build` rewrites this file.
//
// `policy.ts` exports these three functions, and `wit/0.2/policy.wit` documents every field.
//
//   function needs(config: Config): Needs
//   function appraise(config: Config, subject: Subject): Verdict
//   function admit(config: Config, workload: Workload, node: NodeTrust): Admission
import type { Clock, Mentions, Named } from "./common.ts";

export { type Clock, duration, type Named, seconds } from "./common.ts";

/** Work that never shares a node with the work of another class. */
export interface WorkClass {
  name: string;
  jobs: string;
  perUser?: boolean;
}

/** What the policy must see, and which work it keeps apart. */
export interface Needs extends Mentions {
  /** Whether it is asked about nodes without evidence too, and whenever labels change. */
  labels?: boolean;
  data?: boolean;
  zones?: string[];
  apart?: WorkClass[];
}

/** One measurement. Its digest is in lower-case hex. */
export interface Event {
  digest: string;
  data: Uint8Array | null;
}

/** A register that the node's TPM has signed. Its value is in lower-case hex. */
export interface Pcr {
  bank: string;
  index: number;
  value: string;
  /** Null if no log accounts for the value, which a node can bring about. */
  events: Event[] | null;
}

/** What the host has verified of one node. */
export interface Evidence {
  pcrs: Pcr[];
  secureBoot: boolean | null;
  facts: Named<string>;
}

/** One node to be judged. */
export interface Subject {
  node: string;
  labels: Named<string>;
  /** Null only for a policy that needs `labels`. */
  evidence: Evidence | null;
  /** Seconds since 1970. */
  at: number;
  /** By zone. */
  clocks: Named<Clock>;
  data: Named<string>;
  facts: Named<string>;
}

/** How far a node is trusted. Level 0 is not at all. */
export interface Verdict {
  level: number;
  reason: string;
  /** The default is `10m`. */
  lifetime?: string;
  attributes?: Named<string>;
}

/** A class of nodes. Only a verdict in force has a level or attributes. */
export interface NodeTrust {
  state: "unknown" | "expired" | "untrusted" | "trusted";
  level: number;
  attributes: Named<string>;
  facts: Named<string>;
}

/** A class of tasks. Whoever submits a job chooses its tags. */
export interface Workload {
  queue: string;
  user: string | null;
  tags: string[];
  jobTags: string[];
  borrowed: boolean;
  facts: Named<string>;
}

/** A denial has a reason, which `heddle explain` shows. */
export type Admission = { allow: true } | { allow: false; reason: string };

export function findPcr(evidence: Evidence, index: number, bank = "sha256"): Pcr | undefined {
  return evidence.pcrs.find((pcr) => pcr.index === index && pcr.bank === bank);
}

/** Whether the workload's queue is `subtree` or below it. */
export function isIn(workload: Workload, subtree: string): boolean {
  return `${workload.queue}.`.startsWith(`${subtree}.`);
}
