//! The world `sharing-policy`.

use std::time::Duration;

use heddle_core::Time;
use heddle_core::sharing::{Grant, PartitionView, Plan, Refusal, View};
use wasmtime::{Result, Store};

use super::{lending, lift_entries, lift_mentions};
use crate::Mentions;
use crate::guest::Guest;

pub(crate) mod bindings {
    include!(concat!(env!("OUT_DIR"), "/v0_1_sharing.rs"));
}

pub(crate) type Pre = bindings::SharingPolicyPre<Guest>;

pub(crate) fn validate(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
) -> Result<Result<Mentions, String>> {
    let answer =
        pre.instantiate(&mut *store)?.heddle_policy_sharing().call_validate(store, config)?;
    Ok(answer.map(lift_mentions))
}

pub(crate) fn plan(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    view: &View,
) -> Result<Result<Plan, String>> {
    let guest = pre.instantiate(&mut *store)?;
    let call =
        |view: lending::View<'_>| guest.heddle_policy_sharing().call_plan(store, config, view);
    Ok(with_lowered(view, call)?.map(lift_plan))
}

/// Hands `call` the view in the guest's types, which borrow their lists from it.
fn with_lowered<T>(view: &View, call: impl FnOnce(lending::View<'_>) -> T) -> T {
    let resources =
        view.resources.iter().map(|&(ref name, scale)| lending::ResourceKind { name, scale });
    let lists = Vec::from_iter(view.partitions.iter().map(Lists::of));
    let partitions = view.partitions.iter().zip(&lists).zip(0..);
    let partitions = partitions.map(|((partition, lists), id)| lending::Partition {
        id,
        name: &partition.name,
        exclusive: partition.exclusive,
        lendable: partition.lendable,
        capacity: &partition.capacity,
        used: &partition.used,
        usage: &lists.usage,
        loans: &lists.loans,
        demand: &lists.demand,
        facts: &[],
    });
    call(lending::View {
        now: view.now.as_millis(),
        resources: &Vec::from_iter(resources),
        partitions: &Vec::from_iter(partitions),
        queues: &Vec::from_iter(view.queues.iter().map(String::as_str)),
        state: &view.state,
        facts: &[],
    })
}

/// The lists of records that a `lending::Partition` borrows.
struct Lists<'a> {
    usage: Vec<lending::Usage<'a>>,
    loans: Vec<lending::Loan<'a>>,
    demand: Vec<lending::Demand<'a>>,
}

impl<'a> Lists<'a> {
    fn of(partition: &'a PartitionView) -> Self {
        let usage =
            partition.usage.iter().map(|&(queue, ref amounts)| lending::Usage { queue, amounts });
        let loans = partition.loans.iter().map(|loan| lending::Loan {
            borrower: loan.borrower,
            queue: loan.queue,
            tasks: loan.tasks,
            amounts: &loan.amounts,
        });
        let demand = partition.demand.iter().map(|demand| lending::Demand {
            queue: demand.queue,
            tasks: demand.tasks,
            amounts: &demand.amounts,
            since: demand.since.as_millis(),
            lenders: &demand.lenders,
            min_grace: demand.min_grace.as_millis() as u64,
            facts: &[],
        });
        Self { usage: usage.collect(), loans: loans.collect(), demand: demand.collect() }
    }
}

fn lift_plan(answer: lending::Plan) -> Plan {
    let mut plan = Plan::default();
    plan.grants = answer.grants.into_iter().map(lift_grant).collect();
    plan.refusals = answer
        .refusals
        .into_iter()
        .map(|it| Refusal::new(it.lender, it.borrower, it.reason))
        .collect();
    plan.ask_again = answer.ask_again.map(Time::from_millis);
    plan.state = answer.state;
    plan
}

fn lift_grant(answer: lending::Grant) -> Grant {
    let mut grant = Grant::new(answer.lender, answer.borrowers);
    grant.queues = answer.queues;
    grant.limit = answer.limit.into_iter().map(|cap| (cap.kind, cap.amount)).collect();
    grant.wait = Duration::from_millis(answer.wait);
    grant.grace = Duration::from_millis(answer.grace);
    grant.options = lift_entries(answer.options);
    grant
}
