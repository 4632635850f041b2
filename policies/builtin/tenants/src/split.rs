//! Splits an offer between borrowers that want more than it has.

use heddle_sdk::{Backlog, Grant, Load, PartitionId, deduct, subtract};

use crate::offer::Offer;

/// What each borrower has from all offers. Fairness is over that sum: evening out each lender by
/// itself would move loans around for no one's gain.
pub(crate) struct Holdings {
    weights: Vec<f64>,
    totals: Vec<Load>,
}

struct Contender {
    id: PartitionId,
    weight: f64,
    had: Load,
    wants: Load,
    gets: Load,
}

impl Holdings {
    pub(crate) fn new(weights: Vec<f64>, offers: &[Offer<'_>]) -> Self {
        let mut totals = vec![Load::default(); weights.len()];
        for (borrower, load) in offers.iter().flat_map(|offer| &offer.held) {
            totals[*borrower as usize].add(load);
        }
        Self { weights, totals }
    }

    /// The offer's own grant, or if it is contended, one for each contender and one for the rest.
    pub(crate) fn grants(&mut self, offer: &Offer<'_>, backlog: &mut Backlog<'_>) -> Vec<Grant> {
        let mut contenders = Vec::new();
        for &id in &offer.grant.borrowers {
            let had = offer.held.get(&id).cloned().unwrap_or_default();
            let mut wants = backlog.unmet(&offer.grant, id);
            wants.add(&had);
            if wants.tasks > 0 {
                let weight = self.weights[id as usize];
                contenders.push(Contender { id, weight, had, wants, gets: Load::default() });
            }
        }
        if contenders.len() < 2 || contenders.iter().all(|it| it.wants.tasks == it.had.tasks) {
            return vec![offer.grant.clone()];
        }

        let rest = self.fill(offer, &mut contenders);
        let mut grants = Vec::new();
        for Contender { id, mut had, mut gets, .. } in contenders {
            gets.amounts.resize(rest.len(), 0);
            if gets.tasks < had.tasks {
                let lost = had.take(had.tasks - gets.tasks);
                backlog.restore(&offer.grant, id, &lost);
            } else {
                backlog.take(&offer.grant, id, &subtract(&gets.amounts, &had.amounts));
            }
            grants.push(
                Grant { borrowers: vec![id], ..offer.grant.clone() }.limited_to(&gets.amounts),
            );
        }
        grants.push(offer.grant.clone().limited_to(&rest));
        grants
    }

    /// Gives whole tasks, again and again, to the contender with the least dominant share for its
    /// weight. Returns what is left of the pool.
    fn fill(&mut self, offer: &Offer<'_>, contenders: &mut [Contender]) -> Vec<u64> {
        for contender in &*contenders {
            deduct(&mut self.totals[contender.id as usize].amounts, &contender.had.amounts);
        }
        let total_weight: f64 = contenders.iter().map(|contender| contender.weight).sum();
        let mut rest = offer.pool.clone();
        // On a tie, the one that keeps a running task wins.
        let standing = |totals: &[Load], it: &Contender| {
            let share = dominant_share(&totals[it.id as usize].amounts, &offer.lender.capacity);
            ((share / it.weight).to_bits(), it.gets.tasks >= it.had.tasks)
        };
        let mut open: Vec<_> =
            contenders.iter_mut().map(|it| (standing(&self.totals, it), it)).collect();
        while let Some(next) = (0..open.len()).min_by_key(|&at| open[at].0) {
            let (its_standing, contender) = &mut open[next];
            let fitting = contender.wants.fitting(&rest);
            if fitting == 0 {
                open.remove(next);
                continue;
            }
            // The last in line is owed at least its weight's part of the rest, so a step this long
            // cannot overshoot, and large pools take few steps.
            let step = (fitting as f64 * contender.weight / total_weight / 2.0) as u64;
            let taken = contender.wants.take(step.max(1));
            deduct(&mut rest, &taken.amounts);
            contender.gets.add(&taken);
            self.totals[contender.id as usize].add(&taken);
            *its_standing = standing(&self.totals, contender);
        }
        rest
    }
}

pub(crate) fn dominant_share(amounts: &[u64], capacity: &[u64]) -> f64 {
    let present = amounts.iter().zip(capacity).filter(|(_, capacity)| **capacity > 0);
    present.map(|(amount, capacity)| *amount as f64 / *capacity as f64).fold(0.0, f64::max)
}
