//! The exact search for the fewest evictions on one node: depth first through the sets of each size,
//! the preferred victims first.

use smallvec::SmallVec;

use super::search::{Search, youth_of};
use crate::ids::{AccountId, NodeId, ResourceId};
use crate::ledger::{Allocation, Ledger, Txn, Victim};

/// The exact search is exponential, so after this many steps the best so far must do.
const MAX_STEPS: usize = 2000;

/// What trying a set in the ledger costs, in steps.
const TRIAL_STEPS: usize = 30;

/// Something that the task lacks.
pub(super) struct Gap {
    /// `None` is on the node.
    pub(super) under_limit_of: Option<AccountId>,
    pub(super) resource: ResourceId,
    pub(super) units: i64,
}

impl Gap {
    fn closed_by(&self, ledger: &Ledger, node: NodeId, victim: &Victim) -> i64 {
        let mut units = 0;
        for allocation in victim.runs.iter().map(|run| &ledger.run(*run).allocation) {
            let is_in_the_way = match self.under_limit_of {
                Some(account) => ledger.accounts().is_under(allocation.account, account),
                None => allocation.node == node,
            };
            if is_in_the_way {
                units += allocation.request().get(self.resource);
            }
        }
        units
    }
}

/// One number for each gap.
type Units = SmallVec<[i64; 4]>;

pub(super) struct Subsets<'a> {
    node: NodeId,
    /// Victims that are in every set, and are booked as leaving already.
    taken: &'a [Victim],
    candidates: &'a [Victim],
    gaps: Units,
    /// What each candidate frees.
    frees: Vec<Units>,
    /// For each position, the most that one candidate from there on frees.
    most_from: Vec<Units>,
    /// The positions of the candidates in the set that is being built.
    picked: Vec<usize>,
    steps: usize,
    evictions_to_beat: usize,
    best: Option<(Allocation, Vec<Victim>)>,
}

impl<'a> Subsets<'a> {
    /// `None` if all the candidates together leave some gap open.
    pub(super) fn new(
        ledger: &Ledger,
        node: NodeId,
        gaps: &[Gap],
        taken: &'a [Victim],
        candidates: &'a [Victim],
    ) -> Option<Self> {
        let frees_of =
            |victim| gaps.iter().map(|gap| gap.closed_by(ledger, node, victim)).collect();
        let frees: Vec<Units> = candidates.iter().map(frees_of).collect();
        for (index, gap) in gaps.iter().enumerate() {
            if frees.iter().map(|units| units[index]).sum::<i64>() < gap.units {
                return None;
            }
        }
        let mut most_from = frees.clone();
        for position in (1..most_from.len()).rev() {
            for index in 0..gaps.len() {
                most_from[position - 1][index] =
                    frees[position - 1][index].max(most_from[position][index]);
            }
        }
        Some(Self {
            node,
            taken,
            candidates,
            gaps: gaps.iter().map(|gap| gap.units).collect(),
            frees,
            most_from,
            picked: Vec::new(),
            steps: 0,
            evictions_to_beat: usize::MAX,
            best: None,
        })
    }

    /// The task's place and all its victims, if some set evicts fewer runs than `evictions_to_beat`.
    pub(super) fn search(
        &mut self,
        search: &mut Search<'_>,
        txn: &mut Txn<'_>,
        evictions_to_beat: usize,
    ) -> Option<(Allocation, Vec<Victim>)> {
        self.evictions_to_beat = evictions_to_beat;
        let missing = self.gaps.clone();
        for size in 0..=self.candidates.len() {
            if size >= self.evictions_to_beat || !self.was_exact() {
                break;
            }
            self.pick(search, txn, 0, size, &missing);
        }
        self.best.take()
    }

    /// False if the search has been cut short.
    pub(super) fn was_exact(&self) -> bool {
        self.steps < MAX_STEPS
    }

    fn picked(&self) -> impl Iterator<Item = &'a Victim> {
        self.picked.iter().map(|position| &self.candidates[*position])
    }

    /// Picks `count` more candidates, from the position `first` on.
    fn pick(
        &mut self,
        search: &mut Search<'_>,
        txn: &mut Txn<'_>,
        first: usize,
        count: usize,
        missing: &Units,
    ) {
        let evictions: usize = self.picked().map(|victim| victim.runs.len()).sum();
        if count == 0 {
            if evictions < self.evictions_to_beat && missing.iter().all(|units| *units <= 0) {
                self.try_picked(search, txn, evictions);
            }
            return;
        }
        for position in first..=self.candidates.len() - count {
            let mut bounds = missing.iter().zip(&self.most_from[position]);
            let is_within_reach =
                bounds.all(|(units, most)| *units <= most.saturating_mul(count as i64));
            if !is_within_reach || !self.was_exact() || evictions + count >= self.evictions_to_beat
            {
                return;
            }
            self.steps += 1;
            let still_missing = missing
                .iter()
                .zip(&self.frees[position])
                .map(|(units, freed)| units - freed)
                .collect();
            self.picked.push(position);
            self.pick(search, txn, position + 1, count - 1, &still_missing);
            self.picked.pop();
        }
    }

    /// For a set that closes every gap. Devices, counts and guarantees may still rule it out.
    fn try_picked(&mut self, search: &mut Search<'_>, txn: &mut Txn<'_>, evictions: usize) {
        let could_win = evictions == 0
            || !self.taken.is_empty()
            || search.would_prefer(evictions, self.picked.len(), youth_of(self.picked()));
        if !could_win {
            return;
        }
        self.steps += TRIAL_STEPS;
        let mut txn = txn.nested();
        let mut victims = self.taken.to_vec();
        for victim in self.picked() {
            txn.evict(&victim.runs);
            victims.push(victim.clone());
        }
        if let Some(allocation) = search.allocation_after(&mut txn, self.node, &mut victims) {
            self.evictions_to_beat = evictions;
            self.best = Some((allocation, victims));
        }
    }
}
