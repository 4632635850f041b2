// Connects `policy.ts` to the bindings. `heddle policy build` rewrites this file.
import type * as cluster from "heddle:policy/cluster@0.2.0";
import type * as lending from "heddle:policy/lending@0.2.0";
import { needs, plan } from "../policy.ts";
import * as convert from "./convert.ts";
import { call, entries, named, optionalText, text, texts } from "./convert.ts";
import type { Amounts, Grant, Named, Needs, Partition, Plan, View } from "./heddle.ts";

export const sharing = {
  describe: convert.describe,
  validate: (config: string) => call(needs, "needs", config, [], writeNeeds),
  plan: (config: string, view: cluster.View) =>
    call(plan, "plan", config, [readView(view)], writePlan),
};

function writeNeeds(needs: Needs): cluster.Needs {
  return {
    mentions: convert.mentions(needs),
    usage: Boolean(needs.usage),
    loans: Boolean(needs.loans),
    demand: Boolean(needs.demand),
    data: Boolean(needs.data),
    zones: texts("zones", needs.zones),
    nodes: texts("nodes", needs.nodes),
    jobs: texts("jobs", needs.jobs),
    options: [],
  };
}

function readView(view: cluster.View): View {
  const partitions = view.partitions.map(readPartition);
  return {
    now: view.now,
    clocks: convert.clocks(view.clocks),
    data: entries(view.data),
    partitions,
    lenders: partitions.filter((partition) => partition.lendable),
    state: readState(view.state),
    stateFrom: view.stateFrom ?? null,
    facts: entries(view.facts),
  };
}

function readPartition(partition: cluster.Partition): Partition {
  return {
    ...partition,
    capacity: amounts(partition.capacity),
    used: amounts(partition.used),
    usage: named(partition.usage, (usage) => [usage.queue, amounts(usage.amounts)]),
    loans: partition.loans.map((loan) => ({
      ...loan,
      queue: loan.queue ?? null,
      amounts: amounts(loan.amounts),
    })),
    grants: named(partition.grants, (grant) => [grant.name, amounts(grant.amounts)]),
    demand: partition.demand.map((demand) => ({
      ...demand,
      queue: demand.queue ?? null,
      amounts: amounts(demand.amounts),
      facts: entries(demand.facts),
    })),
    nodes: named(partition.nodes, ({ test, count, capacity, used, lent }) => [
      test,
      { count, capacity: amounts(capacity), used: amounts(used), lent: amounts(lent) },
    ]),
    facts: entries(partition.facts),
  };
}

function amounts(listed: cluster.Amount[]): Amounts {
  const map: Amounts = Object.create(null);
  for (const amount of listed) map[amount.resource] = amount.value;
  return map;
}

// QuickJS has no TextDecoder or TextEncoder, but `escape` and the URI functions convert UTF-8.
function readState(state: Uint8Array): unknown {
  if (state.length === 0) return undefined;
  try {
    let bytes = "";
    for (let at = 0; at < state.length; at += 4096) {
      bytes += String.fromCharCode(...state.subarray(at, at + 4096));
    }
    return JSON.parse(decodeURIComponent(escape(bytes)));
  } catch (error) {
    // An error here would fault every later plan too, so the policy starts over.
    console.log(`the state is not JSON, and is left out: ${error}`);
    return undefined;
  }
}

function writeState(state: unknown): Uint8Array {
  const bytes = unescape(encodeURIComponent(JSON.stringify(state) ?? ""));
  return Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
}

function writePlan(plan: Plan): lending.Plan {
  return {
    grants: (plan.grants ?? []).map(writeGrant),
    order: plan.order ?? "as-listed",
    weights: writeWeights(plan.weights),
    sets: Object.entries(plan.sets ?? {}).map(([name, members]) => ({
      name,
      members: texts(name, members),
    })),
    refusals: (plan.refusals ?? []).map((refusal) => ({
      lender: text("lender", refusal.lender),
      borrower: optionalText("borrower", refusal.borrower),
      reason: text("reason", refusal.reason),
    })),
    askAgain: optionalText("askAgain", plan.askAgain),
    state: writeState(plan.state),
    options: [],
  };
}

function writeGrant(grant: Grant): lending.Grant {
  return {
    name: text("name", grant.name ?? ""),
    lender: text("lender", grant.lender),
    borrowers: texts("borrowers", grant.borrowers ?? ["*"]),
    excluded: texts("excluded", grant.excluded),
    queues: texts("queues", grant.queues),
    nodes: optionalText("nodes", grant.nodes),
    jobs: optionalText("jobs", grant.jobs),
    when: optionalText("when", grant.when),
    wholeNodes: Boolean(grant.wholeNodes),
    limit: Object.entries(grant.limit ?? {}).map(([resource, most]) => ({
      resource,
      most: typeof most === "number" ? most.toFixed(3) : text(`limit.${resource}`, most),
    })),
    wait: text("wait", grant.wait ?? "0s"),
    grace: text("grace", grant.grace ?? "15s"),
    rank: convert.whole("rank", grant.rank ?? 0, -(2 ** 31), 2 ** 31 - 1),
    displaces: Boolean(grant.displaces ?? true),
    weights: writeWeights(grant.weights),
    rebalance: text("rebalance", grant.rebalance ?? "never"),
    options: [],
  };
}

function writeWeights(weights?: Named<number>): lending.Weight[] | undefined {
  return weights && Object.entries(weights).map(([borrower, value]) => ({ borrower, value }));
}
