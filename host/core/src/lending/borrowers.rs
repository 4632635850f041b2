//! The grants in force, by borrower: the order in which it tries them, and what they let it displace.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::{GrantId, Lender, Lending};
use crate::api::Time;
use crate::api::sharing::{GrantOrder, Rebalance};
use crate::change::{Change, Changes};
use crate::ids::PartitionId;
use crate::ledger::{Layer, Ledger, When};
use crate::world::World;

#[derive(Clone, Default)]
pub(super) struct Borrower {
    /// As the plans list them.
    grants: Vec<GrantId>,
    /// The parts of `grants` that are tried by their lenders' use.
    by_use: Vec<Range<usize>>,
    /// `grants` in the order in which to try them. It is sorted when a task first needs it, and kept
    /// until some lender's appeal changes.
    preferred: OnceLock<Vec<GrantId>>,
    powers: Powers,
}

/// Bounds on what all of one borrower's grants allow.
#[derive(Clone, Copy, Default)]
pub(crate) struct Powers {
    /// Whether some grant has a higher rank than another of its lender.
    pub(crate) outranks: bool,
    /// The greatest weight under a grant that rebalances.
    pub(crate) claiming_weight: Option<u64>,
    /// The least weight under any grant.
    pub(crate) defending_weight: Option<u64>,
}

impl Lending {
    /// The grants that name a borrower, as the plans list them.
    pub(crate) fn grants_to(&self, borrower: PartitionId) -> &[GrantId] {
        self.borrowers.get(borrower.index()).map_or(&[], |borrower| &borrower.grants)
    }

    /// The same grants in the order in which to try them.
    pub(crate) fn preferred_grants(&self, borrower: PartitionId) -> SmallVec<[GrantId; 16]> {
        let Some(borrower) = self.borrowers.get(borrower.index()) else { return SmallVec::new() };
        SmallVec::from_slice(borrower.preferred.get_or_init(|| self.sort_by_appeal(borrower)))
    }

    fn sort_by_appeal(&self, borrower: &Borrower) -> Vec<GrantId> {
        let mut grants = borrower.grants.clone();
        for group in &borrower.by_use {
            grants[group.clone()].sort_by_key(|id| self.lenders[id.lender].appeal);
        }
        grants
    }

    /// This visits every lender, so it is done at most once per `replan`.
    pub(crate) fn measure_lenders(&mut self, world: &World, ledger: &Ledger) {
        if world.now() < self.next_measuring {
            return;
        }
        self.next_measuring = world.now() + world.settings().replan;
        let mut has_changed = false;
        for (lender, id) in self.lenders.iter_mut().zip(world.partition_ids()) {
            if !lender.own.grants.is_empty() {
                let appeal = Appeal::of(world, ledger, id);
                has_changed |= appeal != lender.appeal;
                lender.appeal = appeal;
            }
        }
        if has_changed {
            for borrower in &mut self.borrowers {
                borrower.preferred.take();
            }
        }
    }

    pub(crate) fn powers_of(&self, borrower: PartitionId) -> Powers {
        self.borrowers.get(borrower.index()).map(|borrower| borrower.powers).unwrap_or_default()
    }

    /// The cluster's grants come first, so that a tenant's policy cannot draw borrowers from them.
    pub(super) fn index_grants(&mut self) {
        let mut borrowers = vec![Borrower::default(); self.lenders.len()];
        let mut last_groups = vec![None; self.lenders.len()];
        for (slot, policy) in &self.policies {
            for &id in &policy.grants {
                let lender = &self.lenders[id.lender];
                let is_in_force = self.governor(id.lender) == *slot && lender.is_open();
                let Some(grant) = lender.own.grants.get(id.index as usize).filter(|_| is_in_force)
                else {
                    continue;
                };
                let outranks = self.outranks_another(id);
                let rebalances = grant.precedence.rebalance != Rebalance::Never;
                let group = Some((*slot, grant.group));
                for home in grant.terms.borrowers.iter() {
                    for ceiling in ceilings_for(lender, home) {
                        let borrower = &mut borrowers[home];
                        let is_same_group =
                            std::mem::replace(&mut last_groups[home], group) == group;
                        borrower.add(GrantId { ceiling, ..id }, policy.order, is_same_group);
                        borrower.powers.add(grant.precedence.weight_of(home), outranks, rebalances);
                    }
                }
            }
        }
        self.borrowers = borrowers;
        self.next_measuring = Time::ZERO;
    }

    /// Gives each borrower its place in line: by the weight in the first of its grants that has any.
    pub(super) fn weigh_borrowers(&self, world: &World, ledger: &mut Ledger) -> Changes {
        let mut changes = Changes::default();
        for home in world.partition_ids() {
            let mut precedences = self.grants_to(home).iter().map(|id| self.precedence(*id));
            let weighed = precedences.find(|precedence| precedence.is_weighed());
            let weight = weighed.map(|precedence| precedence.weight_of(home));
            if ledger.set_borrower_weight(world, home, weight) {
                changes.push(Change::Reweighed(home));
            }
        }
        changes
    }
}

/// The ceiling's grants from a lender that name a borrower. Without a ceiling it is one `None`.
fn ceilings_for(lender: &Lender, borrower: PartitionId) -> impl Iterator<Item = Option<u16>> {
    let grants = lender.grants(Layer::Ceiling).iter().zip(0..);
    let named = grants.filter(move |(grant, _)| grant.terms.borrowers.contains(borrower));
    named.map(|(_, index)| Some(index)).chain(lender.ceiling.is_none().then_some(None))
}

impl Borrower {
    fn add(&mut self, id: GrantId, order: GrantOrder, is_in_last_group: bool) {
        let position = self.grants.len();
        self.grants.push(id);
        if order == GrantOrder::AsListed {
            return;
        }
        match self.by_use.last_mut() {
            Some(group) if is_in_last_group => group.end += 1,
            _ => self.by_use.push(position..position + 1),
        }
    }
}

impl Powers {
    fn add(&mut self, weight: u64, outranks: bool, rebalances: bool) {
        self.outranks |= outranks;
        if rebalances {
            self.claiming_weight = self.claiming_weight.max(Some(weight));
        }
        self.defending_weight = Some(self.defending_weight.unwrap_or(weight).min(weight));
    }
}

/// The lender that a loan is likely to keep for longest comes first: the one of which the owner's work
/// uses the least share. Of equals the smaller does, which leaves the larger whole for gangs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Appeal {
    owners_share: u64,
    size: u128,
}

impl Appeal {
    fn of(world: &World, ledger: &Ledger, lender: PartitionId) -> Self {
        let account = ledger.accounts().of_partition(lender).map(|id| &ledger.accounts()[id]);
        let capacity = &world.partition(lender).capacity;
        let owners_share = capacity.dominant_share(|resource| {
            let own = account.map_or(0, |account| account.home.get(resource).at(When::Later));
            own + ledger.partition(lender).occupied.get(resource)
        });
        Self { owners_share, size: world.size_of(|resource| capacity.get(resource)) }
    }
}
