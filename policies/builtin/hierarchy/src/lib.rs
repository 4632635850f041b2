//! `builtin:hierarchy`: partitions lend to their relatives in a tree of groups, nearest first.

mod family;
mod generations;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::config::{Duration, Names};
use heddle_sdk::v0_2::{
    Grant, GrantOrder, Needs, Plan, Rebalance, SharingPolicy, Value, View, schema,
};
use heddle_weights::{PastBorrowing, Weights};
use serde::Deserialize;

use crate::family::Family;
use crate::generations::{Distance, Generations};

/// The host takes no duration that is much longer.
const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(100 * 365 * 86_400);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Hierarchy {
    groups: BTreeMap<String, Names>,
    wait_per_level: Duration,
    grace: Duration,
    weights: BTreeMap<String, f64>,
    rebalance: Rebalance,
    half_life: Option<Duration>,
}

impl Default for Hierarchy {
    fn default() -> Self {
        Self {
            groups: BTreeMap::new(),
            wait_per_level: Duration::seconds(30.0),
            grace: Duration::seconds(15.0),
            weights: BTreeMap::new(),
            rebalance: Rebalance::Never,
            half_life: None,
        }
    }
}

impl SharingPolicy for Hierarchy {
    fn schema() -> Value {
        let keys = [
            ("groups", schema::map(schema::names()), "Each group's partitions and subgroups."),
            (
                "wait-per-level",
                schema::duration(),
                "A borrower's wait for each step up to a group that holds the lender. The default is 30s.",
            ),
            (
                "grace",
                schema::duration(),
                "The notice before a loan's eviction. The default is 15s.",
            ),
            (
                "rebalance",
                schema::rebalance(),
                "Which loans a borrower may displace for its weight. The default is `never`.",
            ),
        ];
        schema::object(keys.into_iter().chain(Weights::keys()))
    }

    fn validate(&self) -> Result<Needs, String> {
        let mut needs = Needs::default();
        needs
            .mentions
            .partitions
            .extend(Family::new(&self.groups)?.partitions().map(str::to_owned));
        self.weights().validate(&mut needs)?;
        Ok(needs)
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan { order: GrantOrder::LeastUsed, ..Plan::default() };
        let Ok(family) = Family::new(&self.groups) else { return plan };
        let mut past: PastBorrowing = view.kept_state();
        let weights = self.weights().current(view, &mut past, &mut plan);
        if self.half_life.is_some() {
            plan.keep_state(&past);
        }
        // Where the operator has given none, the queues' own weights order the borrowers.
        if !self.weights.is_empty() || self.half_life.is_some() {
            plan.weights = Some(weights);
        }

        let ancestors = Vec::from_iter(view.partitions.iter().map(|it| family.ancestors(&it.name)));
        let generations = Generations::define(&view.partitions, &ancestors, &mut plan);
        let mut by_distance = BTreeMap::<Distance, Vec<Grant>>::new();
        for (lender, groups) in view.partitions.iter().zip(&ancestors) {
            if !lender.lendable {
                continue;
            }
            let reason = match groups.last() {
                Some(top) => format!("it lends only within the group `{top}`"),
                None => "it is in no group".to_owned(),
            };
            plan.refuse(&lender.name, &reason);
            let grants = generations.grants_to_relatives(&lender.name, groups);
            for ((distance, grant), ring) in grants.into_iter().zip(0..) {
                by_distance.entry(distance).or_default().push(Grant { rank: -ring, ..grant });
            }
        }
        for (distance, grants) in by_distance {
            self.add_grants(distance, grants, &mut plan);
        }
        plan
    }
}

impl Hierarchy {
    /// The grants of one distance share a name, so that a borrower tries the least used lender first.
    fn add_grants(&self, distance: Distance, grants: Vec<Grant>, plan: &mut Plan) {
        let name = distance.to_string();
        let wait = Duration(
            self.wait_per_level.0.saturating_mul(distance.from_borrower as u32).min(LONGEST_WAIT),
        )
        .to_string();
        let grace = self.grace.to_string();
        let rebalance = self.rebalance.to_string();
        for grant in grants {
            plan.grants.push(Grant {
                name: name.clone(),
                wait: wait.clone(),
                grace: grace.clone(),
                rebalance: rebalance.clone(),
                ..grant
            });
        }
    }

    fn weights(&self) -> Weights<'_> {
        Weights { configured: &self.weights, half_life: self.half_life }
    }
}

heddle_sdk::export_sharing_0_2!(Hierarchy, name = "builtin:hierarchy");
