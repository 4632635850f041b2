//! `builtin:tenants`: rules say who lends to whom; borrowers that contend split by weight.

mod hours;
mod offer;
mod rule;
mod split;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use heddle_arena as _;
use heddle_sdk::{Backlog, Mentions, Patience, Plan, SharingPolicy, View, subtract};
use serde::Deserialize;

use crate::offer::Offer;
use crate::rule::Rule;
use crate::split::{Holdings, dominant_share};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tenants {
    loans: Vec<Rule>,
    /// By borrowing partition; 1 if absent.
    weights: BTreeMap<String, f64>,
}

impl SharingPolicy for Tenants {
    fn validate(&self) -> Result<Mentions, String> {
        let mut mentions = Mentions::default();
        for (index, rule) in self.loans.iter().enumerate() {
            rule.validate(&mut mentions).map_err(|cause| format!("loans[{index}]: {cause}"))?;
        }
        for (name, weight) in &self.weights {
            if !(1e-6..=1e6).contains(weight) {
                return Err(format!("weights: `{name}` needs a weight from 0.000001 to 1000000"));
            }
            mentions.partitions.push(name.clone());
        }
        Ok(mentions)
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        let mut offers = self.offers(view, &mut plan);
        let mut backlog = Backlog::new(view);
        // Idle room anywhere comes first: a split may recall loans, and that loses work.
        offer::hand_out_idle_room(view, &mut offers, &mut backlog);
        let weight = |name| self.weights.get(name).copied().unwrap_or(1.0);
        let weights = view.partitions.iter().map(|partition| weight(&partition.name)).collect();
        let mut holdings = Holdings::new(weights, &offers);
        let patience = Patience::new(view, offers.iter().map(|offer| &offer.grant));
        for offer in &offers {
            backlog.watch(&offer.grant, &mut plan);
            let grants = if patience.is_over() {
                vec![offer.grant.clone()]
            } else {
                holdings.grants(offer, &mut backlog)
            };
            plan.grants.extend(grants);
        }
        patience.save(plan.grants.len() > offers.len(), &mut plan);
        plan
    }
}

impl Tenants {
    /// One offer for each rule in force and each of its lenders.
    fn offers<'a>(&'a self, view: &'a View, plan: &mut Plan) -> Vec<Offer<'a>> {
        // The less of its partition an owner uses, the longer a loan there is likely to last.
        let mut lenders: Vec<_> = view.lendable().collect();
        lenders.sort_by_cached_key(|lender| {
            let taken = subtract(&lender.capacity, &lender.idle());
            dominant_share(&taken, &lender.capacity).to_bits()
        });

        let mut offers = Vec::new();
        for rule in &self.loans {
            let lenders = lenders.iter().filter(|lender| rule.lends(lender));
            if let Some(hours) = &rule.hours {
                plan.ask_again_at(hours.next_change(view.now));
                if !hours.contain(view.now) {
                    let reason = format!("it lends only in the hours {hours} UTC");
                    lenders.for_each(|lender| plan.refuse(lender.id, None, &reason));
                    continue;
                }
            }
            offers.extend(lenders.filter_map(|lender| Offer::new(view, rule, lender)));
        }
        for lender in lenders {
            if !self.loans.iter().any(|rule| rule.lends(lender)) {
                let exclusive = "it is exclusive, and no rule names it";
                plan.refuse(
                    lender.id,
                    None,
                    if lender.exclusive { exclusive } else { "no rule lends it" },
                );
            }
        }
        offers
    }
}

heddle_sdk::export_sharing!(Tenants);
