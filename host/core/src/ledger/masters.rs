//! What jobs' masters use, and their limits.
//!
//! A master does nothing until it has its other tasks. If masters could fill a queue or a partition,
//! they would all wait for each other.

use rustc_hash::FxHashMap;

use super::bounds::resolve;
use super::tally::Direction;
use super::{Cap, Ledger};
use crate::amounts::Amounts;
use crate::api::Portion;
use crate::change::{Change, Changes};
use crate::ids::{PartitionId, QueueId};
use crate::work::{Needs, Shape};
use crate::world::{ROOT, World};

/// What the masters that run or have room held request, by home and leaf. The root has the sum. There
/// is no entry where that is nothing.
#[derive(Default)]
pub(super) struct Masters(pub(super) FxHashMap<(PartitionId, QueueId), Amounts>);

impl Masters {
    pub(super) fn count(&mut self, master: &Needs, direction: Direction, changes: &mut Changes) {
        for queue in [master.queue, ROOT] {
            let mut used = self.0.remove(&(master.home, queue)).unwrap_or_default();
            used.add_times(&master.request, direction.signed(1));
            if used.iter().any(|(_, units)| units > 0) {
                self.0.insert((master.home, queue), used);
            }
            if direction == Direction::Out {
                changes.push(Change::JobSlotFreed(queue));
            }
        }
    }
}

impl Ledger {
    /// The limit that another master of this shape would overstep. The first master is under none.
    pub(crate) fn master_cap(&self, world: &World, shape: &Shape) -> Option<Cap> {
        let needs = &shape.needs;
        if !needs.is_master {
            return None;
        }
        // Other queues' masters must not keep a queue from its guarantee.
        let leaf = &self.accounts()[self.accounts().of_queue(shape.home_account)];
        if self.used_by_masters(needs.home, needs.queue).is_none()
            && !leaf.guarantee.is_empty()
            && world.queues()[needs.queue].is_declared()
        {
            return None;
        }
        for queue in [needs.queue, ROOT] {
            let Some(used) = self.used_by_masters(needs.home, queue) else { continue };
            for (resource, limit) in self.master_limit(world, shape, queue).iter() {
                let wanted = needs.request.get(resource);
                if wanted > 0 && used.get(resource) + wanted > limit {
                    return Some(Cap::Masters(queue, resource));
                }
            }
        }
        None
    }

    /// `queue` is a leaf or the root.
    pub(crate) fn used_by_masters(&self, home: PartitionId, queue: QueueId) -> Option<&Amounts> {
        self.jobs.masters.0.get(&(home, queue))
    }

    /// At the home of `shape`. `queue` is its leaf or the root.
    pub(crate) fn master_limit(&self, world: &World, shape: &Shape, queue: QueueId) -> Amounts {
        let home = world.partition(shape.needs.home);
        let mut whole = home.capacity.clone();
        if queue != ROOT {
            let leaf = self.accounts().of_queue(shape.home_account);
            whole = self.accounts().within_limits(leaf, &whole);
        }
        let own = world.queues()[queue].config.master_limit.as_ref();
        let default = Portion::Share(world.settings().master_limit);
        let portion = own.and_then(|it| it.in_partition(&home.config.name)).unwrap_or(&default);
        resolve(world.resources(), portion, &whole, &whole)
    }
}
