//! `builtin:tenants`: rules say who lends to whom, and ranks and weights say which borrower comes first.

mod hours;
mod keep;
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

use crate::keep::Peaks;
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

        // A loan has the rank of the first grant that covers it, which should be the best that it can have.
        let mut rules = Vec::from_iter(self.loans.iter().zip(0..));
        rules.sort_by_key(|(rule, _)| Reverse(rule.rank));
        for (rule, group) in rules {
            if !rule.is_in_its_hours(view, &mut plan) {
                continue;
            }
            for lender in view.lendable().filter(|lender| rule.lends(lender)) {
                let weights = Some(weights.clone());
                let grant =
                    Grant { weights, rebalance: self.rebalance, group, ..rule.grant(view, lender) };
                if grant.borrowers.is_empty() {
                    continue;
                }
                let mut limit = rule.max(view, lender);
                if let Some(keep) = rule.keep(view, lender) {
                    let mut peak = old_peaks.take(&grant, lender);
                    peak.narrow(&mut limit, view, &grant, &keep, &mut plan);
                    state.peaks.remember(&grant, lender, peak);
                }
                plan.grants.push(grant.limited_to(&limit));
            }
        }
        self.explain_unlent(view, &mut plan);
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

    fn explain_unlent(&self, view: &View, plan: &mut Plan) {
        for lender in view.lendable() {
            if !self.loans.iter().any(|rule| rule.lends(lender)) {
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
