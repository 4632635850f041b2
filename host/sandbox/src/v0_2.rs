//! Translates between the core's types and those of `heddle:policy@0.2`.

use std::time::Duration;

use heddle_core::Time;
use heddle_core::sharing::{Follows, Grant, GrantOrder, Plan, Rebalance, Refusal, View};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Result, Store};

use self::bindings::heddle::policy::{host, lending};
use crate::guest::Guest;
use crate::v0_1::sharing::with_lowered;
use crate::v0_1::{lift_entries, lift_mentions};
use crate::{Mentions, shared_lists};

mod bindings {
    include!(concat!(env!("OUT_DIR"), "/v0_2_sharing.rs"));
}

pub(crate) type Pre = bindings::SharingPolicyPre<Guest>;

impl host::Host for Guest {
    fn log(&mut self, message: String) -> Result<()> {
        self.log.line(&message)
    }
}

/// The other interfaces have only types, and so need no definition.
pub(crate) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    host::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub(crate) fn validate(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
) -> Result<Result<Mentions, String>> {
    let guest = pre.instantiate(&mut *store)?;
    Ok(guest.heddle_policy_sharing().call_validate(store, config)?.map(lift_mentions))
}

pub(crate) fn plan(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    view: &View,
) -> Result<Result<Plan, String>> {
    let guest = pre.instantiate(&mut *store)?;
    let sharing = guest.heddle_policy_sharing();
    match with_lowered(view, |view| sharing.call_plan(store, config, view))? {
        Ok(answer) => Ok(Ok(lift_plan(answer)?)),
        Err(words) => Ok(Err(words)),
    }
}

fn lift_plan(answer: lending::Plan) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.grants = answer.grants.into_iter().map(lift_grant).collect();
    shared_lists::write_out(&mut plan.grants, &lift_entries(answer.options))?;
    plan.order = match answer.order {
        lending::GrantOrder::AsListed => GrantOrder::AsListed,
        lending::GrantOrder::LeastUsed => GrantOrder::LeastUsed,
    };
    for refusal in answer.refusals {
        plan.refusals.push(Refusal::new(refusal.lender, refusal.borrower, refusal.reason));
    }
    plan.follows = match answer.follows {
        lending::Follows::Everything => Follows::Everything,
        lending::Follows::Capacity => Follows::Capacity,
    };
    plan.ask_again = answer.ask_again.map(Time::from_millis);
    plan.state = answer.state;
    Ok(plan)
}

fn lift_grant(answer: lending::Grant) -> Grant {
    let mut grant = Grant::new(answer.lender, answer.borrowers);
    grant.queues = answer.queues;
    grant.limit = answer.limit.into_iter().map(|cap| (cap.kind, cap.amount)).collect();
    grant.wait = Duration::from_millis(answer.wait);
    grant.grace = Duration::from_millis(answer.grace);
    grant.rank = answer.rank;
    grant.weights = answer.weights.map(|weights| weights.into_iter().map(lift_weight).collect());
    grant.rebalance = match answer.rebalance {
        lending::Rebalance::Never => Rebalance::Never,
        lending::Rebalance::UpTo(most) => Rebalance::UpTo(Duration::from_millis(most)),
        lending::Rebalance::Always => Rebalance::Always,
    };
    grant.group = answer.group;
    grant.options = lift_entries(answer.options);
    grant
}

/// A weight that is negative or not a number becomes 0, for which the core drops the grant.
fn lift_weight(weight: lending::Weight) -> (u32, u64) {
    (weight.borrower, (weight.value * Grant::UNIT_WEIGHT as f64).round() as u64)
}
