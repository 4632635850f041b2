//! The borrowers' weights of the built-in sharing policies, lowered by what each has borrowed of late.

use std::collections::BTreeMap;

use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::{Needs, Plan, Value, View, Weight, json, schema};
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
    pub half_life: Option<Duration>,
}

/// What a policy keeps in its state for [`Weights::current`].
#[derive(Default, Serialize, Deserialize)]
pub struct PastBorrowing {
    /// In milliseconds, as is `weighed_at`.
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
    /// The schemas of its two keys.
    pub fn keys() -> [(&'static str, Value, &'static str); 2] {
        let weight = json!({"type": "number", "minimum": LEAST_WEIGHT, "maximum": GREATEST_WEIGHT});
        [
            (
                "weights",
                schema::map(weight),
                "Each borrower's part within a rank. The default is 1.",
            ),
            (
                "half-life",
                schema::optional(schema::duration()),
                "Past borrowing counts against a weight, and fades by half in this time.",
            ),
        ]
    }

    /// Refuses values out of range, and adds what the weights depend on to `needs`.
    pub fn validate(&self, needs: &mut Needs) -> Result<(), String> {
        for (name, weight) in self.configured {
            if !(LEAST_WEIGHT..=GREATEST_WEIGHT).contains(weight) {
                return Err(format!("weights: `{name}` needs a weight from 0.000001 to 1000000"));
            }
            needs.mentions.partitions.push(name.clone());
        }
        if self.half_life.is_some_and(|half_life| half_life.as_seconds() < 1.0) {
            return Err("`half-life` must be at least 1s".to_owned());
        }
        needs.loans |= self.half_life.is_some();
        needs.demand |= self.half_life.is_some();
        Ok(())
    }

    /// The weights that are not 1. Under a half-life it asks for the next call.
    pub fn current(&self, view: &View, past: &mut PastBorrowing, plan: &mut Plan) -> Vec<Weight> {
        match self.half_life {
            Some(half_life) => self.follow_loans(view, half_life.0.as_millis() as u64, past, plan),
            // An earlier config may have had one.
            None => *past = PastBorrowing::default(),
        }
        let mut weights = Vec::new();
        for borrower in &view.partitions {
            let halvings = past.by_borrower.get(&borrower.name).map_or(0.0, |past| past.halvings);
            let value = (self.of(&borrower.name) / halvings.exp2()).max(LEAST_WEIGHT);
            if value != 1.0 {
                weights.push(Weight::new(&borrower.name, value));
            }
        }
        weights
    }

    fn follow_loans(&self, view: &View, half_life: u64, past: &mut PastBorrowing, plan: &mut Plan) {
        past.advance(view, half_life);
        let pause = half_life / CHANGES_IN_A_HALF_LIFE;
        if now(view) >= past.weighed_at.saturating_add(pause) {
            self.weigh(view, past);
        }
        if !past.by_borrower.is_empty() {
            let left = pause.saturating_sub(now(view).saturating_sub(past.weighed_at));
            plan.ask_again_in(Duration(std::time::Duration::from_millis(left)));
        }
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
        past.weighed_at = now(view);
    }
}

impl PastBorrowing {
    /// Enters the time since the last plan, in which the loans were as they were then.
    fn advance(&mut self, view: &View, half_life: u64) {
        let left = (-(now(view).saturating_sub(self.at) as f64) / half_life as f64).exp2();
        let mut all = Vec::new();
        let shares = borrowed_shares(view);
        for borrower in &view.partitions {
            let share = shares.get(borrower.name.as_str()).copied().unwrap_or(0.0);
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
        self.at = now(view);
    }
}

/// By borrower: its loans' dominant share of all the capacity that the policy sees.
fn borrowed_shares(view: &View) -> BTreeMap<&str, f64> {
    let mut capacity = BTreeMap::<&str, f64>::new();
    let mut borrowed = BTreeMap::<(&str, &str), f64>::new();
    for lender in &view.partitions {
        for amount in &lender.capacity {
            *capacity.entry(&amount.resource).or_default() += amount.value;
        }
        for loan in &lender.loans {
            for amount in &loan.amounts {
                *borrowed.entry((&loan.borrower, &amount.resource)).or_default() += amount.value;
            }
        }
    }
    let mut shares = BTreeMap::<&str, f64>::new();
    for ((borrower, resource), amount) in borrowed {
        if let Some(capacity) = capacity.get(resource) {
            let share = shares.entry(borrower).or_default();
            *share = share.max(amount / capacity);
        }
    }
    shares
}

/// In milliseconds.
fn now(view: &View) -> u64 {
    (view.now * 1000.0).round() as u64
}
