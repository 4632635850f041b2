//! `builtin:tenants`: rules say who lends to whom, and ranks and weights say which borrower comes first.

mod hours;
mod keep;
mod partitions;
mod rule;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::config::Millis;
use heddle_sdk::v0_2::{Follows, Grant, GrantOrder, Plan, Rebalance, SharingPolicy};
use heddle_sdk::{Mentions, View};
use heddle_weights::{PastBorrowing, Weights};
use serde::{Deserialize, Serialize};

use crate::keep::{Offer, Peaks};
use crate::partitions::{Borrowers, Directory};
use crate::rule::Rule;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Tenants {
    loans: Vec<Rule>,
    weights: BTreeMap<String, f64>,
    rebalance: Rebalance,
    half_life: Option<Millis>,
}

impl Default for Tenants {
    fn default() -> Self {
        Self {
            loans: Vec::new(),
            weights: BTreeMap::new(),
            rebalance: Rebalance::Always,
            half_life: None,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    past: PastBorrowing,
    peaks: Peaks,
}

impl SharingPolicy for Tenants {
    fn validate(&self) -> Result<Mentions, String> {
        let mut mentions = Mentions::default();
        for (index, rule) in self.loans.iter().enumerate() {
            rule.validate(&mut mentions).map_err(|cause| format!("loans[{index}]: {cause}"))?;
        }
        self.weights().validate(&mut mentions)?;
        Ok(mentions)
    }

    fn plan(&self, view: &View) -> Plan {
        // The less of its partition an owner uses, the longer a loan there is likely to last.
        let mut plan =
            Plan { order: GrantOrder::LeastUsed, follows: Follows::Capacity, ..Plan::default() };
        let mut state: State = serde_json::from_slice(&view.state).unwrap_or_default();
        let weights = self.weights().current(view, &mut state.past, &mut plan);
        let mut old_peaks = std::mem::take(&mut state.peaks);

        let directory = Directory::new(view);
        let borrowers_by_rule =
            Vec::from_iter(self.loans.iter().map(|it| it.borrowers(&directory)));
        let everyone = plan.define_set(view.partitions.iter().map(|it| it.id));
        let mut offers_by_lender = Vec::from_iter(view.partitions.iter().map(|_| Vec::new()));

        // A loan has the rank of the first grant that covers it, which should be the best that it can have.
        let mut rules = Vec::from_iter(self.loans.iter().zip(0..));
        rules.sort_by_key(|(rule, _)| Reverse(rule.rank));
        for (rule, group) in rules {
            let lenders = rule.lenders(view, &directory);
            if !rule.is_in_its_hours(view, &lenders, &mut plan) {
                continue;
            }
            let borrowers = &borrowers_by_rule[group as usize];
            let set = match borrowers {
                Borrowers::Everyone => everyone,
                Borrowers::Named(ids) => plan.define_set(ids.iter().copied()),
            };
            for lender in lenders {
                if !borrowers.has_other_than(lender.id, view) {
                    continue;
                }
                let grant = Grant { rebalance: self.rebalance, group, ..rule.grant(lender, set) };
                let offer = Offer { grant, borrowers };
                let earlier = &mut offers_by_lender[lender.id as usize];
                let mut limit = rule.max(view, lender);
                if let Some(keep) = rule.keep(view, lender) {
                    let mut peak = old_peaks.take(&offer.grant, lender);
                    peak.narrow(&mut limit, view, &offer, earlier, &keep, &mut plan);
                    state.peaks.remember(&offer.grant, lender, peak);
                }
                let grant = offer.grant.limited_to(&limit);
                plan.grants.push(grant.clone());
                earlier.push(Offer { grant, borrowers });
            }
        }
        plan.weigh_all_grants(weights);
        self.explain_unlent(view, &directory, &mut plan);
        if plan.follows == Follows::Everything {
            plan.state = serde_json::to_vec(&state).expect("the state has only plain data");
        }
        plan
    }
}

impl Tenants {
    fn weights(&self) -> Weights<'_> {
        Weights { configured: &self.weights, half_life: self.half_life }
    }

    fn explain_unlent(&self, view: &View, directory: &Directory, plan: &mut Plan) {
        let mut has_rule = vec![false; view.partitions.len()];
        for lender in self.loans.iter().flat_map(|rule| rule.lenders(view, directory)) {
            has_rule[lender.id as usize] = true;
        }
        for lender in view.lendable() {
            if !has_rule[lender.id as usize] {
                let reason = if lender.exclusive {
                    "it is exclusive, and no rule names it"
                } else {
                    "no rule lends it"
                };
                plan.refuse(lender.id, None, reason);
            }
        }
    }
}

heddle_sdk::export_sharing_0_2!(Tenants);
