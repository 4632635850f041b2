//! The world `sharing-policy`.

use heddle_core::sharing::{Interests, Plan, View};
use wasmtime::{Result, Store};

use super::plan::lift_plan;
use super::view::lower_view;
use super::{Needs, cluster, lift_description};
use crate::Description;
use crate::guest::Guest;

pub(super) mod bindings {
    include!(concat!(env!("OUT_DIR"), "/v0_2_sharing.rs"));
}

pub(crate) type Pre = bindings::SharingPolicyPre<Guest>;

pub(crate) fn describe(pre: &Pre, store: &mut Store<Guest>) -> Result<Description> {
    let guest = pre.instantiate(&mut *store)?;
    Ok(lift_description(guest.heddle_policy_sharing().call_describe(store)?))
}

pub(crate) fn validate(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
) -> Result<Result<Needs<Interests>, String>> {
    let guest = pre.instantiate(&mut *store)?;
    Ok(guest.heddle_policy_sharing().call_validate(store, config)?.and_then(lift_needs))
}

pub(crate) fn plan(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    needs: &Needs<Interests>,
    view: &View,
) -> Result<Result<Plan, String>> {
    let guest = pre.instantiate(&mut *store)?;
    let answer =
        guest.heddle_policy_sharing().call_plan(store, config, &lower_view(view, needs))?;
    let mut plan = match answer {
        Ok(answer) => lift_plan(view, answer)?,
        Err(words) => return Ok(Err(words)),
    };
    // A policy works out its next call by the local clock, which holds only until that is reset.
    let resets = needs.zones.iter().filter_map(|zone| zone.next_reset(view.now));
    plan.ask_again = resets.chain(plan.ask_again).min();
    Ok(Ok(plan))
}

fn lift_needs(needs: cluster::Needs) -> Result<Needs<Interests>, String> {
    let mut interests = Interests::default();
    interests.usage = needs.usage;
    interests.loans = needs.loans;
    interests.demand = needs.demand;
    interests.data = needs.data;
    interests.nodes = needs.nodes;
    interests.jobs = needs.jobs;
    interests.check().map_err(|error| error.to_string())?;
    Needs::new(needs.mentions, interests, &needs.zones, &needs.options)
}
