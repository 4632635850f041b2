//! Reads a plan's names and texts, so that the core sees only ids and units.

use std::collections::HashMap;

use heddle_core::sharing::{Grant, GrantOrder, Plan, Rebalance, Refusal, View};
use wasmtime::{Error, Result, bail, ensure};

use super::{lending, lift_duration, lift_entries};
use crate::formats::Portion;

/// Every partition, or every resource.
const ALL: &str = "*";

/// The borrowers and weights that all grants may come to once `*` and the sets are written out. Without
/// a limit, a small answer could cost the host any time and memory. This one lets 2,000 partitions lend
/// to each other four times over.
const MAX_WRITTEN_OUT: usize = 16_000_000;

/// A mistake in a grant costs that grant. One in what the grants share is a fault.
pub(super) fn lift_plan(view: &View, answer: lending::Plan) -> Result<Plan> {
    let mut reader = Reader::new(view);
    for set in &answer.sets {
        reader.define(set)?;
    }
    let weights = reader.weights(answer.weights.as_deref()).map_err(Error::msg)?;

    let mut plan = Plan::default();
    let mut group = 0;
    for (position, grant) in answer.grants.iter().enumerate() {
        if position > 0 && answer.grants[position - 1].name != grant.name {
            group += 1;
        }
        let mut lifted =
            reader.grant(grant, &weights).unwrap_or_else(|flaw| reader.flawed(grant, flaw));
        ensure!(
            reader.written_out <= MAX_WRITTEN_OUT,
            "its grants are over the limit of {MAX_WRITTEN_OUT} borrowers and weights"
        );
        lifted.name.clone_from(&grant.name);
        // Groups mean nothing in the order of the plan.
        if answer.order == lending::GrantOrder::LeastUsed {
            lifted.group = group;
            plan.order = GrantOrder::LeastUsed;
        }
        // `*` stands for nobody in a cluster of one partition, which is no mistake.
        if !lifted.borrowers.is_empty() || lifted.flaw.is_some() {
            plan.grants.push(lifted);
        }
    }
    for refusal in answer.refusals {
        let borrower = refusal.borrower.as_deref().map(|name| reader.partition(name)).transpose();
        if let (Ok(lender), Ok(borrower)) = (reader.partition(&refusal.lender), borrower) {
            plan.refusals.push(Refusal::new(lender, borrower, refusal.reason));
        }
    }
    if let Some(text) = &answer.ask_again {
        plan.ask_again = Some(view.now + lift_duration("ask-again", text).map_err(Error::msg)?);
    }
    plan.state = answer.state;
    Ok(plan)
}

type Weights = Option<Vec<(u32, u64)>>;

struct Reader<'a> {
    view: &'a View,
    ids: HashMap<&'a str, u32>,
    /// With `*`.
    sets: HashMap<&'a str, Vec<u32>>,
    /// How much of [`MAX_WRITTEN_OUT`] is spent.
    written_out: usize,
}

impl<'a> Reader<'a> {
    fn new(view: &'a View) -> Self {
        let ids = view.partitions.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let everyone = (0..view.partitions.len() as u32).collect();
        Self { view, ids, sets: HashMap::from([(ALL, everyone)]), written_out: 0 }
    }

    fn define(&mut self, set: &'a lending::PartitionSet) -> Result<()> {
        let name = set.name.as_str();
        ensure!(name.starts_with('@'), "the name of its set {name:.50?} must begin with `@`");
        let members = set.members.iter().map(|member| self.partition(member)).collect();
        match members {
            Ok(members) => ensure!(
                self.sets.insert(name, members).is_none(),
                "it defines the set {name:.50?} twice"
            ),
            Err(cause) => bail!("its set {name:.50?} is wrong: {cause}"),
        }
        Ok(())
    }

    /// It proposes no similar name, which would cost a pass over all of them for each grant.
    fn partition(&self, name: &str) -> Result<u32, String> {
        self.ids.get(name).copied().ok_or_else(|| format!("there is no partition {name:.50?}"))
    }

    /// Sorted. It stops early once the plan is over its limit.
    fn members(&mut self, names: &[String]) -> Result<Vec<u32>, String> {
        let mut members = Vec::new();
        for name in names {
            match self.sets.get(name.as_str()) {
                Some(set) if !self.ids.contains_key(name.as_str()) => members.extend(set),
                _ => members.push(self.partition(name)?),
            }
            if self.written_out + members.len() > MAX_WRITTEN_OUT {
                break;
            }
        }
        self.written_out += members.len();
        members.sort_unstable();
        members.dedup();
        Ok(members)
    }

    /// A weight that is negative or not a number becomes 0, for which the core drops the grant.
    fn weights(&self, weights: Option<&[lending::Weight]>) -> Result<Weights, String> {
        let Some(weights) = weights else { return Ok(None) };
        let mut lifted = Vec::new();
        for weight in weights {
            let borrower = self
                .partition(&weight.borrower)
                .map_err(|cause| format!("its `weights` is wrong: {cause}"))?;
            lifted.push((borrower, (weight.value * Grant::UNIT_WEIGHT as f64).round() as u64));
        }
        Ok(Some(lifted))
    }

    fn grant(&mut self, answer: &lending::Grant, plan_weights: &Weights) -> Result<Grant, String> {
        if answer.borrowers.is_empty() {
            return Err("it names no borrower".to_owned());
        }
        let lender = self.partition(&answer.lender)?;
        let excluded = self.members(&answer.excluded)?;
        let mut borrowers = self.members(&answer.borrowers)?;
        borrowers.retain(|id| *id != lender && excluded.binary_search(id).is_err());

        let mut grant = Grant::new(lender, borrowers);
        grant.queues.clone_from(&answer.queues);
        grant.nodes.clone_from(&answer.nodes);
        grant.jobs.clone_from(&answer.jobs);
        grant.when.clone_from(&answer.when);
        grant.whole_nodes = answer.whole_nodes;
        grant.limit = self.limit(lender, &answer.limit)?;
        grant.wait = lift_duration("wait", &answer.wait)?;
        grant.grace = lift_duration("grace", &answer.grace)?;
        grant.rank = answer.rank;
        grant.spares_lower_ranks = !answer.displaces;
        grant.rebalance = match answer.rebalance.as_str() {
            "never" => Rebalance::Never,
            "always" => Rebalance::Always,
            most => Rebalance::UpTo(lift_duration("rebalance", most)?),
        };
        grant.weights = self.weights(answer.weights.as_deref())?.or_else(|| plan_weights.clone());
        self.written_out += grant.weights.as_ref().map_or(0, Vec::len);
        grant.options = lift_entries(answer.options.clone());
        Ok(grant)
    }

    fn flawed(&self, answer: &lending::Grant, flaw: String) -> Grant {
        let mut grant = Grant::new(self.partition(&answer.lender).unwrap_or(u32::MAX), Vec::new());
        grant.flaw = Some(flaw);
        grant
    }

    fn limit(&self, lender: u32, caps: &[lending::Cap]) -> Result<Vec<(u32, u64)>, String> {
        let resources = &self.view.resources;
        let capacity = &self.view.partitions[lender as usize].capacity;
        // By resource, and last for all the others.
        let mut portions = vec![None; if caps.is_empty() { 0 } else { resources.len() + 1 }];
        for lending::Cap { resource, most } in caps {
            let refuse = |cause: &str| format!("its limit on {resource:.50?} is wrong: {cause}");
            let portion = Portion::parse(most).map_err(|cause| refuse(&cause))?;
            let position = match resources.iter().position(|(name, _)| name == resource) {
                Some(position) => position,
                None if resource != ALL => return Err(refuse("there is no such resource")),
                None if matches!(portion, Portion::Share(_)) => resources.len(),
                None => return Err(refuse("that must be a share, such as 50%")),
            };
            if portions[position].replace(portion).is_some() {
                return Err(refuse("it is there twice"));
            }
        }
        let for_others = portions.pop().flatten();
        let mut limit = Vec::new();
        for (((portion, (_, scale)), capacity), id) in
            portions.into_iter().zip(resources).zip(capacity).zip(0..)
        {
            if let Some(portion) = portion.or(for_others) {
                limit.push((id, portion.units(*capacity, *scale)));
            }
        }
        Ok(limit)
    }
}

#[cfg(test)]
mod tests;
