// Uses all of the library, or misbehaves as its config says.
import * as heddle from "./generated/heddle.ts";

type Config = Record<"do" | "span" | "words", string>;
type State = { calls: number };

export function needs(config: Config): heddle.Needs {
  if (config.do.trim() === "refuse") throw new Error("not today");
  const breakdowns = { zones: ["Europe/Berlin"], nodes: ["ssd"], jobs: ["gang"] };
  return { usage: true, loans: true, demand: true, data: true, ...breakdowns };
}

export function plan(config: Config, view: heddle.View<State>): heddle.Plan<State> {
  if (config.do === "crash") crash(view);
  if (config.do === "hoard") hoard();
  for (let round = 0; config.do === "spin" && round < 10_000; round++) spin(cheap(2000));
  if (config.do === "mistype") return { grants: [{ lender: "default", grace: JSON.parse("30") }] };
  return echo(config, view);
}

function crash(view: heddle.View): number {
  return view.data.absent.length;
}

const cheap = (number: number) => number;

function spin(rounds: number): number {
  let sum = 0;
  for (let round = 0; round < 10; round++) sum += cheap(1);
  for (let number = 0; number < rounds; number++) sum += number % 7;
  return sum;
}

function hoard(): void {
  const heap = [];
  for (;;) heap.push(new Uint8Array(8 << 20));
}

function echo(config: Config, view: heddle.View<State>): heddle.Plan<State> {
  const [lab] = view.lenders.slice(-1);
  const { date, weekday, hour, minute, second } = view.clocks["Europe/Berlin"];
  const [[loan], [demand], { ssd }] = [lab.loans, lab.demand, lab.nodes];
  const reasons = [
    [date, weekday, hour, minute, second, view.data.price, view.stateFrom],
    [lab.used.gpu, lab.usage.research.gpu, lab.used.constructor ?? 0, lab.grants.cheap.gpu],
    [loan.borrower, loan.queue, loan.tasks, loan.passes, loan.amounts.gpu],
    [demand.queue, demand.tasks, demand.passes, demand.amounts.gpu, demand.since, demand.canBorrow],
    [ssd.count, ssd.capacity.gpu, ssd.used.gpu, ssd.lent.gpu],
    [config.words],
  ];
  const full: heddle.Grant = {
    name: "cheap",
    lender: lab.name,
    borrowers: ["@all"],
    excluded: ["default"],
    queues: ["web"],
    nodes: "ssd",
    jobs: "gang",
    when: "price < 100",
    wholeNodes: true,
    limit: { gpu: 1.5, memory: "50%" },
    wait: heddle.duration(heddle.seconds(config.span)),
    grace: "1m",
    rank: -2,
    displaces: false,
    weights: { ads: 3 },
    rebalance: "1h",
  };
  return {
    grants: [full, { lender: lab.name }],
    refusals: reasons.map((it) => ({ lender: lab.name, borrower: "ads", reason: it.join(" ") })),
    order: "least-used",
    weights: { ads: 0.5 },
    sets: { "@all": ["default", "ads"] },
    askAgain: "1m",
    state: { calls: (view.state?.calls ?? 0) + 1 },
  };
}
