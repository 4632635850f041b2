// What a sharing policy sees and answers. `heddle policy build` rewrites this file.
//
// `policy.ts` exports these two functions, and `wit/0.2/policy.wit` documents every field.
//
//   function needs(config: Config): Needs
//   function plan(config: Config, view: View): Plan
import type { Clock, Mentions, Named } from "./common.ts";

export { type Clock, duration, type Named, seconds } from "./common.ts";

/** What the policy must see beyond the partitions and their capacity. */
export interface Needs extends Mentions {
  usage?: boolean;
  loans?: boolean;
  demand?: boolean;
  data?: boolean;
  zones?: string[];
  /** Tests by which each partition's nodes are broken down. */
  nodes?: string[];
  /** Tests by which loans and demand are broken down. */
  jobs?: string[];
}

/** By resource, such as 1.5 of `gpu` or so many bytes of `memory`. Read one with `?? 0`. */
export type Amounts = Named<number>;

/** What one queue of another partition runs here. */
export interface Loan {
  borrower: string;
  queue: string | null;
  passes: string[];
  tasks: number;
  amounts: Amounts;
}

/** Tasks of one queue that wait because they do not fit at home. */
export interface Demand {
  queue: string | null;
  passes: string[];
  canBorrow: boolean;
  tasks: number;
  amounts: Amounts;
  since: number;
  facts: Named<string>;
}

/** The nodes of one partition that are up and pass one of `Needs.nodes`. */
export interface NodeGroup {
  count: number;
  capacity: Amounts;
  used: Amounts;
  lent: Amounts;
}

/** A part that `Needs` does not ask for is empty. */
export interface Partition {
  name: string;
  exclusive: boolean;
  lendable: boolean;
  capacity: Amounts;
  /** What is used there, apart from loans. */
  used: Amounts;
  /** By queue. */
  usage: Named<Amounts>;
  loans: Loan[];
  /** What it has lent, by the grant's name. */
  grants: Named<Amounts>;
  demand: Demand[];
  /** By test. */
  nodes: Named<NodeGroup>;
  facts: Named<string>;
}

/** The cluster at one moment. */
export interface View<State = unknown> {
  /** Seconds since 1970. */
  now: number;
  /** By zone. */
  clocks: Named<Clock>;
  data: Named<string>;
  partitions: Partition[];
  /** The partitions that this policy decides for. */
  lenders: Partition[];
  /** The last plan's. Absent at first, or if another version has left one that is not JSON. */
  state?: State;
  stateFrom: string | null;
  facts: Named<string>;
}

/** Permission to run on the lender's idle room. By default, all of it for everyone. */
export interface Grant {
  lender: string;
  /** The default is `["*"]`. */
  borrowers?: string[];
  name?: string;
  excluded?: string[];
  queues?: string[];
  nodes?: string;
  jobs?: string;
  when?: string;
  wholeNodes?: boolean;
  /** By resource: a number, a quantity such as `64Gi`, or a share such as `50%`. */
  limit?: Named<number | string>;
  /** The default is `0s`. */
  wait?: string;
  /** The default is `15s`. */
  grace?: string;
  rank?: number;
  /** The default is true. */
  displaces?: boolean;
  weights?: Named<number>;
  /** The default is `never`. */
  rebalance?: string;
}

/** Why a partition does not lend, to one borrower or to any. */
export interface Refusal {
  lender: string;
  reason: string;
  borrower?: string;
}

/** It replaces the last plan, and loans that it does not cover are recalled. */
export interface Plan<State = unknown> {
  grants?: Grant[];
  refusals?: Refusal[];
  order?: "as-listed" | "least-used";
  weights?: Named<number>;
  /** Partitions under names that begin with `@`, for grants to refer to. */
  sets?: Named<string[]>;
  /** How long after `View.now`. */
  askAgain?: string;
  /** Anything that `JSON.stringify` takes. The next call gets it back. */
  state?: State;
}
