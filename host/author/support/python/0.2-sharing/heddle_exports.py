"""Connects `policy.py` to the bindings. `heddle policy build` rewrites this file."""

import json
from collections.abc import Mapping

import heddle
import heddle_convert as convert
from heddle_convert import checked, entries, optional_text, text, texts
from wit_world import exports
from wit_world.imports import cluster, common, lending

import policy

ORDERS = {"as-listed": lending.GrantOrder.AS_LISTED, "least-used": lending.GrantOrder.LEAST_USED}

# A function that the author has left out fails the build here, and not the first call.
NEEDS, PLAN = policy.needs, policy.plan


class Sharing(exports.Sharing):
    def describe(self) -> common.Description:
        return convert.description()

    def validate(self, config: str) -> cluster.Needs:
        needs = convert.call(heddle.Needs, NEEDS, config)
        return cluster.Needs(
            mentions=convert.mentions(needs),
            usage=bool(needs.usage),
            loans=bool(needs.loans),
            demand=bool(needs.demand),
            data=bool(needs.data),
            zones=texts(needs, "zones"),
            nodes=texts(needs, "nodes"),
            jobs=texts(needs, "jobs"),
            options=[],
        )

    def plan(self, config: str, view: cluster.View) -> lending.Plan:
        return write_plan(convert.call(heddle.Plan, PLAN, config, read_view(view)))


def read_view(view: cluster.View) -> heddle.View:
    return heddle.View(
        partitions=[read_partition(partition) for partition in view.partitions],
        now=view.now,
        clocks=convert.clocks(view.clocks),
        data=entries(view.data),
        state=read_state(view.state),
        state_from=view.state_from,
        facts=entries(view.facts),
    )


def read_state(state: bytes) -> object:
    """An error here would fault every later plan too, so the policy starts over."""
    try:
        # From bytes, `json` would guess at encodings whose codecs are not bundled.
        return json.loads(state.decode()) if state else None
    except ValueError as error:
        print(f"the state is not JSON, and is left out: {error}")
        return None


def read_partition(partition: cluster.Partition) -> heddle.Partition:
    return heddle.Partition(
        name=partition.name,
        exclusive=partition.exclusive,
        lendable=partition.lendable,
        capacity=amounts(partition.capacity),
        used=amounts(partition.used),
        usage={usage.queue: amounts(usage.amounts) for usage in partition.usage},
        loans=[
            heddle.Loan(loan.borrower, amounts(loan.amounts), loan.queue, loan.tasks, loan.passes)
            for loan in partition.loans
        ],
        grants={grant.name: amounts(grant.amounts) for grant in partition.grants},
        demand=[read_demand(demand) for demand in partition.demand],
        nodes={group.test: read_node_group(group) for group in partition.nodes},
        facts=entries(partition.facts),
    )


def read_demand(demand: cluster.Demand) -> heddle.Demand:
    return heddle.Demand(
        amounts=amounts(demand.amounts),
        queue=demand.queue,
        tasks=demand.tasks,
        passes=demand.passes,
        can_borrow=demand.can_borrow,
        since=demand.since,
        facts=entries(demand.facts),
    )


def read_node_group(group: cluster.NodeGroup) -> heddle.NodeGroup:
    return heddle.NodeGroup(
        group.count, amounts(group.capacity), amounts(group.used), amounts(group.lent)
    )


def amounts(listed: list[cluster.Amount]) -> heddle.Amounts:
    return heddle.Amounts({amount.resource: amount.value for amount in listed})


def write_plan(plan: heddle.Plan) -> lending.Plan:
    return lending.Plan(
        grants=[write_grant(checked("each grant", it, heddle.Grant)) for it in plan.grants],
        order=ORDERS[plan.order],
        weights=write_weights(plan.weights),
        sets=[lending.PartitionSet(name, list(members)) for name, members in plan.sets.items()],
        refusals=[
            lending.Refusal(text(it, "lender"), optional_text(it, "borrower"), text(it, "reason"))
            for it in plan.refusals
        ],
        ask_again=optional_text(plan, "ask_again"),
        state=b"" if plan.state is None else json.dumps(plan.state, separators=(",", ":")).encode(),
        options=[],
    )


def write_grant(grant: heddle.Grant) -> lending.Grant:
    return lending.Grant(
        name=text(grant, "name"),
        lender=text(grant, "lender"),
        borrowers=texts(grant, "borrowers"),
        excluded=texts(grant, "excluded"),
        queues=texts(grant, "queues"),
        nodes=optional_text(grant, "nodes"),
        jobs=optional_text(grant, "jobs"),
        when=optional_text(grant, "when"),
        whole_nodes=bool(grant.whole_nodes),
        limit=[
            lending.Cap(resource, most if isinstance(most, str) else f"{most:.3f}")
            for resource, most in grant.limit.items()
        ],
        wait=text(grant, "wait"),
        grace=text(grant, "grace"),
        rank=convert.whole(grant, "rank"),
        displaces=bool(grant.displaces),
        weights=write_weights(grant.weights),
        rebalance=text(grant, "rebalance"),
        options=[],
    )


def write_weights(weights: Mapping[str, float] | None) -> list[lending.Weight] | None:
    if weights is None:
        return None
    return [lending.Weight(borrower, float(value)) for borrower, value in weights.items()]
