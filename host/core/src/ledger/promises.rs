//! Room that no eviction could free for another queue: guarantees, and the tasks that pin themselves.
//!
//! A queue needs the larger of its guarantee and what is promised below it. A task with
//! `preemptible: false` starts only if the partition can still meet the needs of all its queues.

use super::tally::Direction;
use super::{Accounts, Allocation, Ledger, Scope};
use crate::amounts::Amounts;
use crate::ids::{AccountId, PartitionId, ResourceId};
use crate::work::Shape;
use crate::world::World;

impl Accounts {
    /// By how much an account's need changes if `units` more are promised below it.
    fn rise_in_need(&self, id: AccountId, resource: ResourceId, units: i64) -> i64 {
        let guarantee = self[id].guarantee.get(resource);
        let promised = self[id].promised.get(resource);
        (promised + units).max(guarantee) - promised.max(guarantee)
    }

    fn promise(&mut self, lowest: Option<AccountId>, resource: ResourceId, mut units: i64) {
        let mut next = lowest;
        while let Some(id) = next
            && units != 0
        {
            let rise = self.rise_in_need(id, resource, units);
            self.all[id].promised.add(resource, units);
            units = rise;
            next = self.all[id].parent;
        }
    }

    /// For a pinned task at home that runs or has room held.
    pub(super) fn book_pinned(&mut self, allocation: &Allocation, direction: Direction) {
        for (resource, units) in allocation.request().iter() {
            self.promise(Some(allocation.account), resource, direction.signed(units));
        }
    }

    pub(super) fn set_guarantee(&mut self, id: AccountId, guarantee: Amounts) {
        let account = &mut self.all[id];
        let parent = account.parent;
        let mut rises = Amounts::default();
        for (amounts, sign) in [(&guarantee, 1), (&account.guarantee, -1)] {
            for (resource, units) in amounts.iter() {
                rises.add(resource, sign * (units - account.promised.get(resource)).max(0));
            }
        }
        account.guarantee = guarantee;
        for (resource, units) in rises.iter() {
            self.promise(parent, resource, units);
        }
    }
}

impl Ledger {
    /// Accounts are opened only when they are needed, and a pinned task must see every guarantee.
    pub(crate) fn open_guaranteed_accounts(&mut self, world: &World, partition: PartitionId) {
        if std::mem::replace(&mut self.books.partitions[partition].has_all_guarantees, true) {
            return;
        }
        let name = world.partition_name(partition);
        for queue in world.queues().ids() {
            if world.queues()[queue].config.guarantee.in_partition(name).is_some() {
                self.books.accounts.open_for_queue(world, Scope::In(partition), queue);
            }
        }
    }

    /// A resource in which pinning `request` would take room that is guaranteed to other queues.
    pub(crate) fn guaranteed_to_others(
        &self,
        world: &World,
        shape: &Shape,
        request: &Amounts,
    ) -> Option<ResourceId> {
        if !shape.needs.is_pinned || !world.settings().preemption {
            return None;
        }
        let accounts = self.accounts();
        let root = accounts.of_partition(shape.needs.home)?;
        let capacity = &world.partition(shape.needs.home).capacity;
        let is_taken_from_others = |&(resource, units): &(ResourceId, i64)| {
            let rise = accounts
                .chain(shape.home_account)
                .fold(units, |units, id| accounts.rise_in_need(id, resource, units));
            let needed = accounts[root].promised.get(resource) + rise;
            // If pinned tasks are all that is needed, no guarantee is at stake, and the nodes decide.
            let pinned = self.partition(shape.needs.home).pinned.get(resource) + units;
            rise > 0 && needed > capacity.get(resource) && needed > pinned
        };
        request.iter().find(is_taken_from_others).map(|(resource, _)| resource)
    }
}
