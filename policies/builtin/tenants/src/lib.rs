//! `builtin:tenants`: rules say who lends what to whom, and ranks and weights say which borrower comes
//! first.

mod calendar;
mod keep;
mod rule;
mod schedule;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use heddle_arena as _;
use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::{
    Grant, GrantOrder, Needs, Plan, Rebalance, SharingPolicy, Value, View, schema,
};
use heddle_weights::{PastBorrowing, Weights};
use serde::{Deserialize, Serialize};

use crate::keep::Peaks;
use crate::rule::{Directory, Rule};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Tenants {
    loans: Vec<Rule>,
    weights: BTreeMap<String, f64>,
    rebalance: Rebalance,
    half_life: Option<Duration>,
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
#[serde(default)]
struct State {
    past: PastBorrowing,
    peak_use: Peaks,
}

impl SharingPolicy for Tenants {
    fn schema() -> Value {
        let keys = [
            (
                "loans",
                schema::list(Rule::schema()),
                "The rules. A borrower tries those of the highest rank first.",
            ),
            (
                "rebalance",
                schema::rebalance(),
                "Which loans a borrower may displace for its weight. The default is `always`.",
            ),
        ];
        schema::object(keys.into_iter().chain(Weights::keys()))
    }

    fn validate(&self) -> Result<Needs, String> {
        let mut needs = Needs::default();
        for (index, rule) in self.loans.iter().enumerate() {
            rule.validate(&mut needs).map_err(|cause| format!("loans[{index}]: {cause}"))?;
        }
        self.weights().validate(&mut needs)?;
        Ok(needs)
    }

    fn plan(&self, view: &View) -> Plan {
        // The less of its partition an owner uses, the longer a loan there is likely to last.
        let mut plan = Plan { order: GrantOrder::LeastUsed, ..Plan::default() };
        let mut state: State = view.kept_state();
        plan.weights = Some(self.weights().current(view, &mut state.past, &mut plan));
        let mut old_peaks = std::mem::take(&mut state.peak_use);
        let directory = Directory::new(view);

        // A loan has the rank of the first grant that covers it, which should be the best that it can have.
        let mut rules = Vec::from_iter(self.loans.iter().enumerate());
        rules.sort_by_key(|(_, rule)| Reverse(rule.rank));
        let mut earlier_rules = BTreeSet::new();
        for (index, rule) in rules {
            let lenders = rule.lenders(view, &directory);
            if let Some(reason) = rule.schedule().why_closed(view, &mut plan) {
                for lender in lenders {
                    plan.refuse(&lender.name, &reason);
                }
                continue;
            }
            let Some(terms) = rule.terms(&directory, &mut plan) else { continue };
            let name = format!("loans[{index}]");
            let terms =
                Grant { name: name.clone(), rebalance: self.rebalance.to_string(), ..terms };
            for lender in lenders {
                let mut grant =
                    Grant { lender: lender.name.clone(), limit: rule.max(lender), ..terms.clone() };
                if let Some(keep) = rule.keep(lender) {
                    let mut peak = old_peaks.take(&grant);
                    let lendable =
                        peak.follow(view.now, lender, &name, &earlier_rules, &keep, &mut plan);
                    rule.narrow(&mut grant.limit, lender, lendable);
                    state.peak_use.remember(&grant, peak);
                }
                plan.grants.push(grant);
            }
            earlier_rules.insert(name);
        }
        self.explain_unlent(view, &directory, &mut plan);
        if self.half_life.is_some() || !state.peak_use.is_empty() {
            plan.keep_state(&state);
        }
        plan
    }
}

impl Tenants {
    fn weights(&self) -> Weights<'_> {
        Weights { configured: &self.weights, half_life: self.half_life }
    }

    fn explain_unlent(&self, view: &View, directory: &Directory, plan: &mut Plan) {
        let lenders = self.loans.iter().flat_map(|rule| rule.lenders(view, directory));
        let with_a_rule = BTreeSet::from_iter(lenders.map(|lender| &lender.name));
        for lender in view.lendable().filter(|lender| !with_a_rule.contains(&lender.name)) {
            let reason = if lender.exclusive {
                "it is exclusive, and no rule names it"
            } else {
                "no rule lends it"
            };
            plan.refuse(&lender.name, reason);
        }
    }
}

heddle_sdk::export_sharing_0_2!(Tenants, name = "builtin:tenants");
