//! The borrowers' weights of the built-in sharing policies, lowered by what each has borrowed of late.

use std::collections::BTreeMap;

use heddle_sdk::config::Millis;
use heddle_sdk::v0_2::{Follows, Plan, Weight};
use heddle_sdk::{Mentions, View};
use serde::{Deserialize, Serialize};

const LEAST_WEIGHT: f64 = 1e-6;
const GREATEST_WEIGHT: f64 = 1e6;

/// Each change of the weights may displace loans, so there are only so many in a half-life.
const CHANGES_IN_A_HALF_LIFE: u64 = 16;

/// The past can halve a weight at most so many times.
const MAX_HALVINGS: f64 = 6.0;

/// A mean share of the cluster below this is forgotten.
const NEGLIGIBLE: f64 = 1e-7;

/// Only so many borrowers are remembered, the heaviest, so that the state stays within its limit.
const MAX_REMEMBERED: usize = 250;

/// The keys `weights` and `half-life` of a config.
pub struct Weights<'a> {
    /// By borrower; 1 if absent.
    pub configured: &'a BTreeMap<String, f64>,
    /// `None` if the past does not count.
    pub half_life: Option<Millis>,
}

/// What a policy keeps in its state for [`Weights::current`].
#[derive(Default, Serialize, Deserialize)]
pub struct PastBorrowing {
    at: u64,
    weighed_at: u64,
    by_borrower: BTreeMap<String, Past>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Past {
    /// The dominant share that it had on loans at the last plan.
    share: f64,
    /// The fading mean of that.
    mean: f64,
    /// How often its weight is halved.
    halvings: f64,
}

impl Weights<'_> {
    /// Refuses values out of range, and mentions the borrowers.
    pub fn validate(&self, mentions: &mut Mentions) -> Result<(), String> {
        for (name, weight) in self.configured {
            if !(LEAST_WEIGHT..=GREATEST_WEIGHT).contains(weight) {
                return Err(format!("weights: `{name}` needs a weight from 0.000001 to 1000000"));
            }
            mentions.partitions.push(name.clone());
        }
        if self.half_life.is_some_and(|half_life| half_life.0 < 1000) {
            return Err("`half-life` must be at least 1s".to_owned());
        }
        Ok(())
    }

    /// The weights that are not 1. Under a half-life it has `plan` follow the loans and the clock.
    pub fn current(&self, view: &View, past: &mut PastBorrowing, plan: &mut Plan) -> Vec<Weight> {
        if let Some(Millis(half_life)) = self.half_life {
            past.advance(view, half_life);
            let pause = half_life / CHANGES_IN_A_HALF_LIFE;
            if view.now >= past.weighed_at.saturating_add(pause) {
                self.weigh(view, past);
            }
            plan.follows = Follows::Everything;
            if !past.by_borrower.is_empty() {
                plan.ask_again_at(past.weighed_at.saturating_add(pause));
            }
        }
        let mut weights = Vec::new();
        for borrower in &view.partitions {
            let halvings = past.by_borrower.get(&borrower.name).map_or(0.0, |past| past.halvings);
            let value = (self.of(&borrower.name) / halvings.exp2()).max(LEAST_WEIGHT);
            if value != 1.0 {
                weights.push(Weight { borrower: borrower.id, value });
            }
        }
        weights
    }

    fn of(&self, borrower: &str) -> f64 {
        self.configured.get(borrower).copied().unwrap_or(1.0)
    }

    /// Halves a weight for each time that its borrower has had its fair part of all that is lent.
    /// Borrowers that have each had their part so keep their proportions.
    fn weigh(&self, view: &View, past: &mut PastBorrowing) {
        let all = || past.by_borrower.values();
        let lent = f64::max(all().map(|it| it.mean).sum(), all().map(|it| it.share).sum());
        let contenders = view
            .partitions
            .iter()
            .filter(|it| !it.demand.is_empty() || past.by_borrower.contains_key(&it.name));
        let all_weights: f64 = contenders.map(|it| self.of(&it.name)).sum();
        for (name, borrower) in &mut past.by_borrower {
            let fair_part = lent * self.of(name) / all_weights;
            let halvings = (borrower.mean / fair_part).min(MAX_HALVINGS);
            // In steps, so that the weights come to rest.
            borrower.halvings = (halvings * 8.0).round() / 8.0;
        }
        past.weighed_at = view.now;
    }
}

impl PastBorrowing {
    /// Enters the time since the last plan, in which the loans were as they were then.
    fn advance(&mut self, view: &View, half_life: u64) {
        let left = (-(view.now.saturating_sub(self.at) as f64) / half_life as f64).exp2();
        let mut all = Vec::new();
        for (borrower, share) in view.partitions.iter().zip(borrowed_shares(view)) {
            let past = self.by_borrower.get(&borrower.name).copied().unwrap_or_default();
            let mean = past.mean * left + past.share * (1.0 - left);
            if share > 0.0 || mean > NEGLIGIBLE {
                all.push((borrower.name.clone(), Past { share, mean, ..past }));
            }
        }
        all.sort_by(|(_, one), (_, other)| {
            (other.mean + other.share).total_cmp(&(one.mean + one.share))
        });
        self.by_borrower = all.into_iter().take(MAX_REMEMBERED).collect();
        self.at = view.now;
    }
}

/// By borrower: its loans' dominant share of all the capacity that the policy sees.
fn borrowed_shares(view: &View) -> Vec<f64> {
    let mut shares = vec![0.0; view.partitions.len()];
    for resource in 0..view.resources.len() {
        let capacity: f64 = view.partitions.iter().map(|it| it.capacity[resource] as f64).sum();
        let mut borrowed = vec![0.0; view.partitions.len()];
        for loan in view.partitions.iter().flat_map(|lender| &lender.loans) {
            borrowed[loan.borrower as usize] += loan.amounts[resource] as f64;
        }
        for (share, borrowed) in shares.iter_mut().zip(borrowed) {
            if capacity > 0.0 {
                *share = f64::max(*share, borrowed / capacity);
            }
        }
    }
    shares
}
