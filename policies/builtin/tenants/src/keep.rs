//! `keep`: lends only what leaves some room idle beside the owner's use.
//!
//! If the limit simply followed that use, each dip would start loans and each rise recall them. So once
//! a rise has ended loans soon after a dip, the limit follows the owner's peak, and opens again only
//! after a lull twice as long as that dip.

use std::collections::BTreeMap;

use heddle_sdk::v0_2::{Follows, Grant, Plan};
use heddle_sdk::{Partition, View};
use serde::{Deserialize, Serialize};

use crate::partitions::Borrowers;

const MINUTE: u64 = 60_000;

/// The least time for which a peak is held.
const LEAST_HOLD: u64 = 10 * MINUTE;

/// A longer lull, such as a night, is worth lending even if the owner then comes back.
const LONGEST_DIP: u64 = 240 * MINUTE;

/// Only so many peaks are remembered, so that the state stays within its limit.
const MAX_REMEMBERED: usize = 150;

/// A grant, with the borrowers of the set that it names.
pub(crate) struct Offer<'a> {
    pub(crate) grant: Grant,
    pub(crate) borrowers: &'a Borrowers,
}

/// By rule and lender.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peaks(BTreeMap<String, Peak>);

impl Peaks {
    pub(crate) fn take(&mut self, grant: &Grant, lender: &Partition) -> Peak {
        self.0.remove(&key(grant, lender)).unwrap_or_default()
    }

    pub(crate) fn remember(&mut self, grant: &Grant, lender: &Partition, peak: Peak) {
        let has_lent = peak.lent.iter().any(|amount| *amount > 0) || peak.has_squeezed;
        if has_lent && self.0.len() < MAX_REMEMBERED {
            self.0.insert(key(grant, lender), peak);
        }
    }
}

fn key(grant: &Grant, lender: &Partition) -> String {
    format!("{}/{}", grant.group, lender.name)
}

/// Amounts are of the resources that are kept, in their order.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peak {
    /// The use that the limit follows.
    level: Vec<u64>,
    /// Since when the use has been below that.
    dip: Option<u64>,
    /// How long a dip must last before the level follows it down.
    hold: u64,
    /// When the dip began that the level last followed.
    followed_dip: Option<u64>,
    /// Whether a rise has ever ended loans.
    has_squeezed: bool,
    /// What the rule had lent at the last plan.
    lent: Vec<u64>,
}

impl Peak {
    /// Lowers `limit` so that `keep` stays idle. `earlier` has the earlier rules' offers at this lender.
    pub(crate) fn narrow(
        &mut self,
        limit: &mut [u64],
        view: &View,
        offer: &Offer,
        earlier: &[Offer],
        keep: &[u64],
        plan: &mut Plan,
    ) {
        let lender = &view.partitions[offer.grant.lender as usize];
        let kept = Vec::from_iter((0..keep.len()).filter(|resource| keep[*resource] > 0));
        let (taken, lent): (Vec<_>, Vec<_>) = kept
            .iter()
            .map(|&resource| {
                let (under_earlier, under_own) = lent_under(view, earlier, offer, resource);
                (lender.used[resource] + under_earlier, under_own)
            })
            .unzip();

        let has_risen = self.follow(&taken, view.now);
        let mut is_squeezing = false;
        for (position, &resource) in kept.iter().enumerate() {
            let lendable = lender.capacity[resource]
                .saturating_sub(self.level[position])
                .saturating_sub(keep[resource]);
            limit[resource] = limit[resource].min(lendable);
            // The owner may have reclaimed some loans before this call.
            let was_lent = self.lent.get(position).copied().unwrap_or(0);
            is_squeezing |= has_risen && lendable < was_lent.max(lent[position]);
        }
        if is_squeezing {
            self.learn_from_squeeze(view.now);
        }
        self.lent = lent;
        plan.follows = Follows::Everything;
        if let Some(since) = self.dip {
            plan.ask_again_at(since + self.hold);
        }
    }

    /// Moves the level with the use. Returns whether it has risen.
    fn follow(&mut self, taken: &[u64], now: u64) -> bool {
        self.level.resize(taken.len(), 0);
        let has_risen = taken.iter().zip(&self.level).any(|(taken, level)| taken > level);
        for (level, taken) in self.level.iter_mut().zip(taken) {
            *level = (*level).max(*taken);
        }
        if self.level == taken {
            self.dip = None;
            return has_risen;
        }
        let since = *self.dip.get_or_insert(now);
        if now >= since + self.hold {
            self.level = taken.to_vec();
            self.dip = None;
            // A fall in steps is one dip.
            self.followed_dip.get_or_insert(since);
        }
        has_risen
    }

    fn learn_from_squeeze(&mut self, now: u64) {
        if let Some(since) = self.followed_dip.take() {
            let dip = now - since;
            let is_wobble = self.has_squeezed && dip <= LONGEST_DIP;
            self.hold = if is_wobble { (2 * dip).max(LEAST_HOLD) } else { 0 };
        }
        self.has_squeezed = true;
    }
}

/// How much of a resource the lender of `own` has lent under the `earlier` offers, and then under `own`.
/// Like the host, it charges a loan to the first grant that covers it and has room.
fn lent_under(view: &View, earlier: &[Offer], own: &Offer, resource: usize) -> (u64, u64) {
    let loans = &view.partitions[own.grant.lender as usize].loans;
    let mut uncharged = Vec::from_iter(loans.iter().map(|loan| loan.amounts[resource]));
    let mut charge = |Offer { grant, borrowers }: &Offer| {
        let cap = grant.limit.iter().find(|cap| cap.kind as usize == resource);
        let mut charged = 0;
        for (loan, amount) in loans.iter().zip(&mut uncharged) {
            if borrowers.contains(loan.borrower) && view.covers(&grant.queues, loan.queue) {
                let part = cap.map_or(*amount, |cap| (cap.amount - charged).min(*amount));
                *amount -= part;
                charged += part;
            }
        }
        charged
    };
    let under_earlier = earlier.iter().map(&mut charge).sum();
    (under_earlier, charge(own))
}
