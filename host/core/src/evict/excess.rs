//! The leaves that may be above their guarantees, in the order in which they are evicted from.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

use rustc_hash::FxHashMap;

use super::rights::Claim;
use crate::Scheduler;
use crate::ids::{AccountId, PartitionId, QueueId};
use crate::work::Shape;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Excess {
    standing: Reverse<u128>,
    queue: QueueId,
    pub(super) leaf: AccountId,
}

#[derive(Default)]
pub(crate) struct ExcessIndex {
    by_partition: FxHashMap<PartitionId, BTreeSet<Excess>>,
    by_leaf: FxHashMap<AccountId, Excess>,
}

impl Scheduler {
    pub(super) fn update_excess(&mut self) {
        while let Some(leaf) = self.accounts.next_changed() {
            let account = &self.accounts[leaf];
            let is_leaf = account.user.is_none() && self.queues[account.queue].children.is_empty();
            let Some(partition) = account.partition.filter(|_| is_leaf) else { continue };
            let is_above = account.may_be_above_guarantee(&self.partitions[partition].capacity);
            let entry = is_above.then(|| Excess {
                standing: Reverse(self.standing(leaf)),
                queue: account.queue,
                leaf,
            });
            let all = self.excess.by_partition.entry(partition).or_default();
            self.excess.by_leaf.remove(&leaf).inspect(|old| _ = all.remove(old));
            all.extend(entry);
            self.excess.by_leaf.extend(entry.map(|it| (leaf, it)));
        }
    }

    /// Those after `last` whose tasks the claim might take, the one farthest above its guarantee first.
    pub(super) fn leaves_above_guarantee(
        &self,
        shape: &Shape,
        claim: Claim,
        last: Option<Excess>,
    ) -> impl Iterator<Item = Excess> {
        let (home, start) = (shape.needs.home, last.map_or(Bound::Unbounded, Bound::Excluded));
        let all = claim.guarantor.zip(self.excess.by_partition.get(&home));
        all.into_iter().flat_map(move |(guarantor, all)| {
            all.range((start, Bound::Unbounded)).copied().filter(move |Excess { leaf, .. }| {
                let capacity = &self.partitions[home].capacity;
                let rivals = self.rival_accounts(guarantor, *leaf);
                !self.accounts[*leaf].runs.is_empty()
                    && rivals.is_some_and(|mut it| it.all(|it| it.may_be_above_guarantee(capacity)))
            })
        })
    }
}
