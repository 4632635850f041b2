//! Lending between partitions: what the sharing policies see, and the grants with which they answer.
//!
//! This part says on what terms a task may borrow, and which running loans a grant still covers. It
//! places nothing, and it does not know the order in which tasks wait.

mod adoption;
mod borrowers;
mod breakdown;
mod demand;
mod grants;
mod interests;
mod lender;
mod matching;
mod partition_set;
mod policies;
mod precedence;
mod recalls;
mod terms;
#[cfg(test)]
mod tests;
mod view;
mod warnings;

use std::collections::BTreeMap;

use self::adoption::News;
use self::borrowers::Borrower;
use self::demand::Demand;
pub(crate) use self::demand::WaitingClass;
pub(crate) use self::grants::LoanRefusal;
pub(crate) use self::interests::ParsedInterests;
use self::lender::{Lender, LenderPlan};
use self::policies::Policy;
use self::recalls::Recalls;
pub(crate) use self::terms::GrantId;
use crate::api::Time;
use crate::api::sharing::Slot;
use crate::change::Change;
use crate::ids::{PartitionId, SelectionId};
use crate::world::World;

#[derive(Default)]
pub(crate) struct Lending {
    policies: BTreeMap<Slot, Policy>,
    /// By partition.
    lenders: Vec<Lender>,
    /// By partition, as of the last plan.
    borrowers: Vec<Borrower>,
    demand: Demand,
    recalls: Recalls,
    /// Rises whenever a view may have changed.
    version: u64,
    /// The version at which the partitions or their capacity last may have changed.
    capacity_version: u64,
    /// And that at which the operator's data last has.
    data_version: u64,
    /// Whether the grants have yet to follow that.
    has_new_data: bool,
    /// What [`Self::follow_news`] has yet to act on.
    news: BTreeMap<PartitionId, News>,
    /// Whether it must make `borrowers` anew.
    must_index: bool,
    has_closed_a_lender: bool,
    next_measuring: Time,
}

impl Lending {
    pub(crate) fn new(world: &World) -> Self {
        let lenders = world.partition_ids().map(|_| Lender::default()).collect();
        Self { lenders, ..Self::default() }
    }

    pub(crate) fn add_partition(&mut self) {
        let ceiling = self.policies.contains_key(&Slot::Ceiling).then(LenderPlan::default);
        self.lenders.push(Lender { ceiling, ..Lender::default() });
    }

    /// Those that the grants keep.
    pub(crate) fn selections(&self) -> impl Iterator<Item = SelectionId> {
        let plans =
            self.lenders.iter().flat_map(|lender| lender.ceiling.iter().chain([&lender.own]));
        plans.flat_map(|plan| &plan.grants).filter_map(|grant| grant.selection)
    }

    /// Learns whether the policies' views are out of date.
    pub(crate) fn observe(&mut self, change: &Change) {
        match change {
            Change::RoomTaken(_)
            | Change::RoomFreed(_)
            | Change::Occupied(..)
            | Change::Vacated(..) => self.version += 1,
            Change::NodesChanged => {
                self.version += 1;
                self.capacity_version = self.version;
            }
            Change::DemandChanged(class) => self.demand.mark_stale(*class),
            Change::ClassClosed(class) => self.demand.forget(*class),
            _ => {}
        }
    }

    /// The slot whose policy decides for a lender.
    fn governor(&self, lender: PartitionId) -> Slot {
        let own = Slot::Partition(lender);
        if self.policies.contains_key(&own) { own } else { Slot::Cluster }
    }

    fn has_a_say(&self, slot: Slot, lender: PartitionId) -> bool {
        slot == Slot::Ceiling || self.governor(lender) == slot
    }

    fn governed_by(&self, slot: Slot) -> Vec<PartitionId> {
        let all = (0..self.lenders.len()).map(PartitionId::at);
        all.filter(|lender| self.has_a_say(slot, *lender)).collect()
    }
}
