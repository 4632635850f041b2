//! Chooses the victims that place one task on one node, and checks the final set.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::candidates::Candidate;
use super::search::{Choice, Gap, Gaps, Search, Site};
use super::subsets::{Subsets, Units};
use crate::api::EvictionReason;
use crate::effort;
use crate::fit::{Obstacle, Probe, Start};
use crate::ids::{CounterId, NodeId, ValueId};
use crate::ledger::{Allocation, Ledger, Tenant, Txn, Victim, When};
use crate::plan::Wait;
use crate::work::Condition;

/// A domain in which a `count` of the task sees more tasks than it allows.
struct Crowd {
    counter: CounterId,
    domain: ValueId,
    excess: i64,
}

impl Crowd {
    /// How many of its tasks a victim would take away.
    fn thinned_by(&self, txn: &Txn<'_>, victim: &Victim) -> i64 {
        let scope = txn.counter(self.counter).scope;
        let leaving = victim.runs.iter().map(|run| &txn.run(*run).allocation);
        let counted = leaving.filter(|allocation| {
            txn.world().attributes().value(allocation.node, scope) == Some(self.domain)
                && txn.counters_of(allocation.task, &allocation.shape).contains(&self.counter)
        });
        counted.count() as i64
    }
}

impl Search<'_> {
    /// `None` unless some choice on the node is better than the best so far.
    pub(super) fn choose_victims(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        candidates: &[Candidate],
    ) -> Option<Choice> {
        let mut subsets = self.subsets(txn, node, candidates)?;
        let found = subsets.search(self, txn);
        if subsets.was_exact() {
            // No victim of an exact search is needless.
            return found;
        }
        let greedy = self.take_greedily(&mut txn.nested(), node, candidates);
        let mut choices = Vec::new();
        for victims in found.map(|choice| choice.victims).into_iter().chain(greedy) {
            choices.extend(self.without_the_needless(&mut txn.nested(), node, candidates, victims));
        }
        choices.retain(|choice| self.would_prefer(choice.cost));
        choices.into_iter().min_by_key(|choice| choice.cost)
    }

    /// The strangers on the node are one more gap, and so is each count that is too high there. Those are
    /// in tasks.
    fn subsets<'c>(
        &self,
        txn: &Txn<'_>,
        node: NodeId,
        candidates: &'c [Candidate],
    ) -> Option<Subsets<'c>> {
        let gaps = self.gaps(txn, node);
        let tenant = self.probe.tenant();
        let strangers = txn.count_strangers(txn.world(), node, tenant, When::Later);
        let mut missing = Units::from_iter(gaps.iter().map(|gap| gap.units));
        if strangers > 0 {
            missing.push(strangers);
        }
        let crowds = self.crowds(txn, node);
        for crowd in &crowds {
            missing.push(crowd.excess);
        }
        let frees = |victim: &Victim| {
            let mut units = Units::from_iter(gaps.iter().map(|gap| gap.closed_by(txn, victim)));
            if strangers > 0 {
                let leaving = victim.runs.iter().map(|run| &txn.run(*run).allocation);
                let in_the_way =
                    leaving.filter(|it| it.node == node && tenant.is_stranger_to(Tenant::of(it)));
                units.push(in_the_way.count() as i64);
            }
            for crowd in &crowds {
                units.push(crowd.thinned_by(txn, victim));
            }
            units
        };
        Subsets::new(node, missing, frees, candidates)
    }

    fn crowds(&self, txn: &Txn<'_>, node: NodeId) -> SmallVec<[Crowd; 2]> {
        let mut crowds = SmallVec::new();
        for (counter, most) in self.shape().conditions().filter_map(Condition::as_cap) {
            let scope = txn.counter(counter).scope;
            let Some(domain) = txn.world().attributes().value(node, scope) else { continue };
            let excess = txn.counter(counter).count(domain, When::Later) - most;
            if excess > 0 {
                crowds.push(Crowd { counter, domain, excess });
            }
        }
        crowds
    }

    /// The task's place, if it can have it once `victims`, which are booked as leaving, are gone. It
    /// also puts the victims in an order in which they may be evicted.
    pub(super) fn allocation_after(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        victims: &mut [Victim],
    ) -> Option<Allocation> {
        txn.world().effort().spend(effort::NODE + effort::SET * victims.len());
        let probe = Probe { start: Start::AfterEvictions(victims), ..self.probe };
        let devices = probe.devices_on(txn.world(), txn, node)?;
        let breaks_a_hold =
            match probe.check_partition(txn).and_then(|()| probe.check_node(txn, node)) {
                Ok(()) => false,
                Err(Obstacle::BreaksHold) => true,
                Err(_) => return None,
            };
        if !self.rights.order_legally(txn, victims) {
            for denial in victims.iter().filter_map(|victim| self.rights.allow(txn, victim).err()) {
                denial.add_to(&mut self.attempt.waits);
            }
            return None;
        }
        if !victims.iter().all(|victim| self.leaves_enough(txn, victim)) {
            return None;
        }
        if breaks_a_hold {
            self.attempt.waits.add(Wait::HoldToEnd);
            return None;
        }
        Some(self.probe.allocation(txn, node, devices))
    }

    /// False if the search takes only excess, and a victim that is booked as leaving is more than that.
    fn leaves_enough(&mut self, ledger: &Ledger, victim: &Victim) -> bool {
        let is_spared = self.takes_only_excess
            && victim.reason == EvictionReason::Guarantee
            && !self.rights.is_all_excess(ledger, ledger.run(victim.lead));
        self.has_spared_guaranteed_work |= is_spared;
        !is_spared
    }

    /// What the task still lacks on the node and under its limits.
    fn gaps(&self, txn: &Txn<'_>, node: NodeId) -> Gaps {
        let shape = self.shape();
        let reserved = self.probe.reserved_on(txn.world(), txn, node).amounts;
        let mut gaps = Gaps::new();
        for (resource, wanted) in shape.request().iter() {
            let units = (wanted - txn.room(node).free(resource, When::Later))
                .saturating_add(reserved.get(resource));
            if units > 0 {
                gaps.push(Gap { site: Site::Node(node), resource, units });
            }
        }
        if !self.limit_gaps.is_empty() {
            gaps.append(&mut self.gaps_under_limits(txn));
        }
        gaps
    }

    /// Takes candidates in order until the task fits.
    fn take_greedily(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        candidates: &[Candidate],
    ) -> Option<Vec<Victim>> {
        let mut taken = Vec::new();
        for Candidate { victim, .. } in candidates {
            if self.is_out_of_effort() {
                return None;
            }
            if !self.take_if_harmless(txn, node, victim) {
                continue;
            }
            taken.push(victim.clone());
            if self.gaps(txn, node).is_empty()
                && self.allocation_after(txn, node, &mut taken.clone()).is_some()
            {
                return Some(taken);
            }
        }
        None
    }

    /// Takes a victim unless its queue or borrower has given enough, or the task needs it as a neighbour.
    fn take_if_harmless(&mut self, txn: &mut Txn<'_>, node: NodeId, victim: &Victim) -> bool {
        if let Err(denial) = self.rights.allow(txn, victim) {
            denial.add_to(&mut self.attempt.waits);
            return false;
        }
        let world = txn.world();
        let with_counts =
            self.shape().conditions().filter(|condition| condition.as_selection().is_none());
        let passed: SmallVec<[_; 8]> = with_counts
            .filter(|condition| txn.passes(world, condition, node, When::Settled))
            .collect();
        let mut txn = txn.nested();
        txn.evict(&victim.runs);
        let is_harmless = self.leaves_enough(&txn, victim)
            && passed
                .into_iter()
                .all(|condition| txn.passes(world, condition, node, When::Settled));
        if is_harmless {
            txn.keep();
        }
        is_harmless
    }

    /// Drops each victim without which the task still fits, the last first.
    fn without_the_needless(
        &mut self,
        txn: &mut Txn<'_>,
        node: NodeId,
        candidates: &[Candidate],
        mut victims: Vec<Victim>,
    ) -> Option<Choice> {
        for victim in &victims {
            txn.evict(&victim.runs);
        }
        for position in (0..victims.len()).rev() {
            if self.is_out_of_effort() {
                return None;
            }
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
        let allocation = self.allocation_after(txn, node, &mut victims)?;
        let leads = BTreeSet::from_iter(victims.iter().map(|victim| victim.lead));
        let taken = candidates.iter().filter(|it| leads.contains(&it.victim.lead));
        let cost = taken.map(|candidate| candidate.cost).sum();
        Some(Choice { allocation, victims, cost })
    }
}
