//! `keep`: lends only what leaves some room idle beside the owner's use.
//!
//! If the limit simply followed that use, each dip would start loans and each rise recall them. So once
//! a rise has ended loans soon after a dip, the limit follows the owner's peak, and opens again only
//! after a lull twice as long as that dip.

use std::collections::{BTreeMap, BTreeSet};

use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::{Amounts, Grant, Partition, Plan};
use serde::{Deserialize, Serialize};

/// The least time for which a peak is held. Like all times here, it is in seconds.
const LEAST_HOLD: f64 = 600.0;

/// A longer lull, such as a night, is worth lending even if the owner then comes back.
const LONGEST_DIP: f64 = 4.0 * 3600.0;

/// Only so many peaks are remembered, so that the state stays within its limit.
const MAX_REMEMBERED: usize = 150;

/// Amounts of the resources that are kept.
pub(crate) type ByResource = BTreeMap<String, f64>;

/// By rule and lender.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peaks(BTreeMap<String, Peak>);

impl Peaks {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn take(&mut self, grant: &Grant) -> Peak {
        self.0.remove(&key(grant)).unwrap_or_default()
    }

    pub(crate) fn remember(&mut self, grant: &Grant, peak: Peak) {
        let has_lent = peak.lent.values().any(|amount| *amount > 0.0) || peak.has_squeezed;
        if has_lent && self.0.len() < MAX_REMEMBERED {
            self.0.insert(key(grant), peak);
        }
    }
}

fn key(grant: &Grant) -> String {
    format!("{}/{}", grant.name, grant.lender)
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peak {
    /// The use that the limit follows.
    level: ByResource,
    /// Since when the use has been below that.
    dip: Option<f64>,
    /// How long a dip must last before the level follows it down.
    hold: f64,
    /// When the dip began that the level last followed.
    followed_dip: Option<f64>,
    /// Whether a rise has ever ended loans.
    has_squeezed: bool,
    /// What the rule had lent at the last plan.
    lent: ByResource,
}

impl Peak {
    /// Returns what the rule whose grants are named `rule` may lend, so that `keep` stays idle beside
    /// the owner's use and the loans under `earlier_rules`.
    pub(crate) fn follow(
        &mut self,
        now: f64,
        lender: &Partition,
        rule: &str,
        earlier_rules: &BTreeSet<String>,
        keep: &ByResource,
        plan: &mut Plan,
    ) -> ByResource {
        let mut taken = ByResource::new();
        let mut lent = ByResource::new();
        for resource in keep.keys() {
            let earlier = lender.grants.iter().filter(|grant| earlier_rules.contains(&grant.name));
            let under_earlier: f64 = earlier.map(|grant| grant.amounts.of(resource)).sum();
            taken.insert(resource.clone(), exact(lender.used.of(resource) + under_earlier));
            lent.insert(resource.clone(), lender.lent_under(rule, resource));
        }

        let has_risen = self.move_level(taken, now);
        let mut lendable = ByResource::new();
        let mut is_squeezing = false;
        for (resource, kept) in keep {
            let amount = exact(lender.capacity.of(resource) - self.level[resource] - kept);
            // The owner may have reclaimed some loans before this call.
            let was_lent = self.lent.get(resource).copied().unwrap_or(0.0);
            is_squeezing |= has_risen && amount < was_lent.max(lent[resource]);
            lendable.insert(resource.clone(), amount);
        }
        if is_squeezing {
            self.learn_from_squeeze(now);
        }
        self.lent = lent;
        if let Some(since) = self.dip {
            plan.ask_again_in(Duration::seconds(since + self.hold - now));
        }
        lendable
    }

    /// Moves the level with the use. Returns whether it has risen.
    fn move_level(&mut self, taken: ByResource, now: f64) -> bool {
        // An earlier config may have kept other resources.
        self.level.retain(|resource, _| taken.contains_key(resource));
        let mut has_risen = false;
        for (resource, amount) in &taken {
            let level = self.level.entry(resource.clone()).or_default();
            has_risen |= *amount > *level;
            *level = level.max(*amount);
        }
        if self.level == taken {
            self.dip = None;
            return has_risen;
        }
        let since = *self.dip.get_or_insert(now);
        if exact(now - since) >= self.hold {
            self.level = taken;
            self.dip = None;
            // A fall in steps is one dip.
            self.followed_dip.get_or_insert(since);
        }
        has_risen
    }

    fn learn_from_squeeze(&mut self, now: f64) {
        if let Some(since) = self.followed_dip.take() {
            let dip = exact(now - since);
            let is_wobble = self.has_squeezed && dip <= LONGEST_DIP;
            self.hold = if is_wobble { (2.0 * dip).max(LEAST_HOLD) } else { 0.0 };
        }
        self.has_squeezed = true;
    }
}

/// Amounts and times come in thousandths, so this takes a sum's float error out. It is never negative.
fn exact(sum: f64) -> f64 {
    if sum > 0.0 { (sum * 1000.0).round() / 1000.0 } else { 0.0 }
}
