//! The leaves that may be above their guarantees, in the order in which they are evicted from.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

use rustc_hash::FxHashMap;

use super::Ledger;
use crate::ids::{AccountId, PartitionId, QueueId};
use crate::world::World;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Excess {
    standing: Reverse<u128>,
    queue: QueueId,
    pub(crate) leaf: AccountId,
}

#[derive(Default)]
pub(super) struct ExcessIndex {
    by_partition: FxHashMap<PartitionId, BTreeSet<Excess>>,
    by_leaf: FxHashMap<AccountId, Excess>,
}

impl Ledger {
    pub(super) fn prepare_excess(&mut self, world: &World) {
        let accounts = &mut self.books.accounts;
        while let Some(leaf) = accounts.next_changed() {
            let account = &accounts[leaf];
            let Some(partition) = account.partition() else { continue };
            if !account.is_of_leaf(world) {
                continue;
            }
            let leaves = self.excess.by_partition.entry(partition).or_default();
            if let Some(old) = self.excess.by_leaf.remove(&leaf) {
                leaves.remove(&old);
            }
            if account.may_be_above_guarantee(&world.partition(partition).capacity) {
                let standing = Reverse(accounts.standing(world, leaf).share);
                let excess = Excess { standing, queue: account.queue, leaf };
                leaves.insert(excess);
                self.excess.by_leaf.insert(leaf, excess);
            }
        }
    }

    /// Those that come after `last`, as of the last `prepare_excess`. The one farthest above its
    /// guarantee is the first.
    pub(crate) fn leaves_in_excess(
        &self,
        partition: PartitionId,
        last: Option<Excess>,
    ) -> impl Iterator<Item = Excess> {
        let start = last.map_or(Bound::Unbounded, Bound::Excluded);
        let leaves = self.excess.by_partition.get(&partition).into_iter();
        leaves.flat_map(move |leaves| leaves.range((start, Bound::Unbounded))).copied()
    }
}
