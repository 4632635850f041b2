//! Chooses the victims that place one task on one node, and checks the final set.

use smallvec::SmallVec;

use super::search::{Choice, Harm, Search, deficits_after_evictions, youth_of};
use super::subsets::{Gap, Subsets};
use crate::api::EvictionReason;
use crate::fit::{Obstacle, Probe, Start, reserved_on};
use crate::ids::NodeId;
use crate::ledger::{Allocation, Ledger, Txn, Victim, When};
use crate::plan::Wait;

impl Search<'_> {
    pub(super) fn choose_victims(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        candidates: Vec<Victim>,
    ) -> Option<Choice> {
        // A cheap victim may be the one neighbour that could have stayed.
        let needs_second_try = self.shape().wants_neighbours()
            && candidates.iter().any(|victim| self.is_cheap(txn, victim));
        let second_try = needs_second_try.then(|| candidates.clone());
        let (cheap, costly) = candidates.into_iter().partition(|victim| self.is_cheap(txn, victim));
        let first_choice = self.choose_beyond(txn, node, cheap, costly);
        first_choice.or_else(|| self.choose_beyond(txn, node, Vec::new(), second_try?))
    }

    /// Whether a victim adds nothing to [`Choice::evictions`].
    fn is_cheap(&self, ledger: &Ledger, victim: &Victim) -> bool {
        match self.harm {
            Harm::Loans => ledger.run(victim.lead).notice.is_some(),
            Harm::Guarantee | Harm::Priority(_) => victim.reason == EvictionReason::Reclaim,
        }
    }

    /// Takes all of `cheap` to begin with, and the fewest of `costly`. Then it spares whom it can.
    fn choose_beyond(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        cheap: Vec<Victim>,
        costly: Vec<Victim>,
    ) -> Option<Choice> {
        let mut txn = txn.nested();
        let mut taken = Vec::new();
        for victim in cheap {
            self.take_if_harmless(&mut txn, node, victim, &mut taken);
        }
        let mut subsets = Subsets::new(&txn, node, &self.gaps(&txn, node), &taken, &costly)?;
        let best = subsets.search(self, &mut txn, self.evictions_to_beat(&taken, &costly));
        let was_exact = subsets.was_exact();
        let mut victims = match best {
            // No victim of an exact search is needless.
            Some((allocation, victims)) if was_exact && taken.is_empty() => {
                return Some(self.choice(&txn, allocation, victims));
            }
            Some((_, victims)) => victims,
            None if was_exact => return None,
            None => self.take_greedily(&mut txn, node, costly, taken)?,
        };
        for victim in &victims {
            txn.evict(&victim.runs);
        }
        self.spare_the_needless(&mut txn, node, &mut victims);
        let allocation = self.allocation_after(&mut txn, node, &mut victims)?;
        Some(self.choice(&txn, allocation, victims))
    }

    /// A set on this node is of interest only if it evicts fewer runs than this.
    fn evictions_to_beat(&self, cheap: &[Victim], costly: &[Victim]) -> usize {
        let Some(best) = &self.best else { return usize::MAX };
        // Among loans a tie goes to the younger victim.
        let could_win_a_tie =
            self.harm != Harm::Loans || youth_of(costly) < best.youth() || !cheap.is_empty();
        best.evictions + usize::from(could_win_a_tie)
    }

    fn choice(&self, ledger: &Ledger, allocation: Allocation, victims: Vec<Victim>) -> Choice {
        let costly = victims.iter().filter(|victim| !self.is_cheap(ledger, victim));
        let evictions = costly.map(|victim| victim.runs.len()).sum();
        Choice { allocation, victims, evictions }
    }

    /// The task's place, if it can have it once `victims`, which are booked as leaving, are gone. It
    /// also puts the victims in an order in which they may be evicted.
    pub(super) fn allocation_after(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        victims: &mut [Victim],
    ) -> Option<Allocation> {
        let probe = Probe { start: Start::AfterEvictions(victims), ..self.probe };
        let devices = probe.devices_on(txn.world(), txn, node)?;
        let breaks_a_hold =
            match probe.check_partition(txn).and_then(|()| probe.check_node(txn, node)) {
                Ok(()) => false,
                Err(Obstacle::BreaksHold) => true,
                Err(_) => return None,
            };
        if !self.rights.order_legally(txn, victims) {
            return None;
        }
        if breaks_a_hold {
            self.attempt.waits.add(Wait::HoldToEnd);
            return None;
        }
        Some(Allocation::at_home(self.probe.member, node, devices))
    }

    /// What the task still lacks on the node and under its limits.
    fn gaps(&self, txn: &Txn<'_>, node: NodeId) -> SmallVec<[Gap; 4]> {
        let world = txn.world();
        let shape = self.shape();
        let contender = self.probe.contender;
        let reserved = reserved_on(world, txn, node, shape, contender);
        let mut gaps = SmallVec::new();
        for (resource, wanted) in shape.request().iter() {
            let units = (wanted - txn.room(node).free(resource, When::Later))
                .saturating_add(reserved.amounts.get(resource));
            if units > 0 {
                gaps.push(Gap { under_limit_of: None, resource, units });
            }
        }
        for deficit in deficits_after_evictions(txn, &self.probe) {
            gaps.push(Gap {
                under_limit_of: Some(deficit.account),
                resource: deficit.resource,
                units: deficit.units,
            });
        }
        gaps
    }

    /// Takes candidates in order, after those that are `taken` already, until the task fits.
    fn take_greedily(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        candidates: Vec<Victim>,
        mut taken: Vec<Victim>,
    ) -> Option<Vec<Victim>> {
        for victim in candidates {
            self.take_if_harmless(txn, node, victim, &mut taken);
            if self.gaps(txn, node).is_empty() {
                let mut ordered = taken.clone();
                if self.allocation_after(txn, node, &mut ordered).is_some() {
                    return Some(ordered);
                }
            }
        }
        None
    }

    /// Takes a victim unless its queue is no longer above its guarantee, or the task needs it as a
    /// neighbour.
    fn take_if_harmless(
        &self,
        txn: &mut Txn<'_>,
        node: NodeId,
        victim: Victim,
        taken: &mut Vec<Victim>,
    ) {
        if !self.rights.allow(txn, &victim) {
            return;
        }
        let world = txn.world();
        let with_counts =
            self.shape().conditions().filter(|condition| condition.as_selection().is_none());
        let passed: SmallVec<[_; 8]> = with_counts
            .filter(|condition| txn.passes(world, condition, node, When::Settled))
            .collect();
        let mut txn = txn.nested();
        txn.evict(&victim.runs);
        if passed.into_iter().all(|condition| txn.passes(world, condition, node, When::Settled)) {
            txn.keep();
            taken.push(victim);
        }
    }

    /// Drops each victim without which the task still fits, the most harmful first.
    fn spare_the_needless(&mut self, txn: &mut Txn<'_>, node: NodeId, victims: &mut Vec<Victim>) {
        for position in (0..victims.len()).rev() {
            let victim = victims.remove(position);
            let mut txn = txn.nested();
            txn.keep_running(&victim.runs);
            if self.gaps(&txn, node).is_empty()
                && self.allocation_after(&mut txn, node, &mut victims.clone()).is_some()
            {
                txn.keep();
            } else {
                victims.insert(position, victim);
            }
        }
    }
}
