//! `builtin:hierarchy`: partitions lend to their relatives in a tree of groups, nearest first.

mod family;
mod generations;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::config::{Millis, Names};
use heddle_sdk::v0_2::{Follows, Grant, GrantOrder, Plan, Rebalance, SharingPolicy};
use heddle_sdk::{Mentions, View};
use heddle_weights::{PastBorrowing, Weights};
use serde::Deserialize;

use crate::family::Family;
use crate::generations::{Distance, Generations};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Hierarchy {
    groups: BTreeMap<String, Names>,
    wait_per_level: Millis,
    grace: Millis,
    weights: BTreeMap<String, f64>,
    rebalance: Rebalance,
    half_life: Option<Millis>,
}

impl Default for Hierarchy {
    fn default() -> Self {
        Self {
            groups: BTreeMap::new(),
            wait_per_level: Millis(30_000),
            grace: Millis(15_000),
            weights: BTreeMap::new(),
            rebalance: Rebalance::Never,
            half_life: None,
        }
    }
}

impl SharingPolicy for Hierarchy {
    fn validate(&self) -> Result<Mentions, String> {
        let partitions = Family::new(&self.groups)?.partitions().map(str::to_owned).collect();
        let mut mentions = Mentions { partitions, ..Mentions::default() };
        self.weights().validate(&mut mentions)?;
        Ok(mentions)
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan =
            Plan { order: GrantOrder::LeastUsed, follows: Follows::Capacity, ..Plan::default() };
        let Ok(family) = Family::new(&self.groups) else { return plan };
        let mut past: PastBorrowing = serde_json::from_slice(&view.state).unwrap_or_default();
        let weights = self.weights().current(view, &mut past, &mut plan);
        if self.half_life.is_some() {
            plan.state = serde_json::to_vec(&past).expect("the state has only plain data");
        }

        let ancestors = Vec::from_iter(view.partitions.iter().map(|it| family.ancestors(&it.name)));
        let generations = Generations::define(&ancestors, &mut plan);
        let mut by_distance = BTreeMap::<Distance, Vec<Grant>>::new();
        for lender in view.lendable() {
            let groups = &ancestors[lender.id as usize];
            let reason = match groups.last() {
                Some(top) => format!("it lends only within the group `{top}`"),
                None => "it is in no group".to_owned(),
            };
            plan.refuse(lender.id, None, &reason);
            let grants = generations.grants_to_relatives(lender.id, groups);
            for ((distance, grant), ring) in grants.into_iter().zip(0..) {
                by_distance.entry(distance).or_default().push(Grant {
                    wait: self.wait_per_level.0.saturating_mul(distance.from_borrower as u64),
                    grace: self.grace.0,
                    rank: -ring,
                    rebalance: self.rebalance,
                    ..grant
                });
            }
        }
        for (grants, group) in by_distance.into_values().zip(0..) {
            plan.grants.extend(grants.into_iter().map(|grant| Grant { group, ..grant }));
        }
        // Where the operator has given none, the queues' own weights order the borrowers.
        if !self.weights.is_empty() || self.half_life.is_some() {
            plan.weigh_all_grants(weights);
        }
        plan
    }
}

impl Hierarchy {
    fn weights(&self) -> Weights<'_> {
        Weights { configured: &self.weights, half_life: self.half_life }
    }
}

heddle_sdk::export_sharing_0_2!(Hierarchy);
