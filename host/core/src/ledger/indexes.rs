//! Indexes of the nodes' room: what is free, and what would be after reclaiming a few loans.
//!
//! A booking only marks its node as stale. The indexes catch up when a search is prepared.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::tenancy_index::TenancyIndex;
use super::{LeastLoan, Ledger, NodeBooks, Room, Run, Stage, When};
use crate::amounts::{Amounts, ratio};
use crate::api::Placement;
use crate::bitmap::{Band, RoomIndex};
use crate::ids::{NodeId, PartitionId, RunId};
use crate::world::World;

/// There is one reclaim index for each: a node's room if that many of its largest loans were gone.
/// Loans that have notice count as gone in all of them.
pub(crate) const RECLAIM_DEPTHS: [usize; 4] = [0, 1, 4, usize::MAX];

/// The low bits of a node's key under `spread`, which count its tasks and so break ties.
const TASK_COUNT_BITS: u32 = 20;

/// A key by which a younger run sorts before an older one, and no run last.
fn youngest_first(run: Option<RunId>) -> u64 {
    u64::MAX - 1 - run.map_or(0, |run| run.serial)
}

#[derive(Default)]
pub(super) struct Indexes {
    pub(super) free: RoomIndex,
    /// The largest node by which the keys of `free` are scaled.
    scale: Amounts,
    reclaim: [RoomIndex; RECLAIM_DEPTHS.len()],
    /// By node, and as fresh as `reclaim`.
    least_loans: FxHashMap<NodeId, LeastLoan>,
    pub(super) tenancy: Option<TenancyIndex>,
}

impl Indexes {
    /// For a node that is about to lose `capacity`.
    pub(super) fn clear_node(&mut self, node: NodeId, capacity: &Amounts) {
        for (resource, _) in capacity.iter() {
            self.free.set_room(node, resource, 0);
            for index in &mut self.reclaim {
                index.set_room(node, resource, 0);
            }
        }
    }

    /// Returns whether every node's key is now out of date.
    pub(super) fn rescale(&mut self, largest: &Amounts) -> bool {
        let has_changed = self.scale != *largest;
        self.scale.clone_from(largest);
        has_changed
    }
}

/// The node with the lowest key is preferred: the fullest under `pack`, the emptiest under `spread`.
fn placement_key(world: &World, room: &Room) -> u64 {
    let mut key = 0;
    for (resource, capacity) in room.capacity().iter() {
        let free = room.free(resource, When::Throughout);
        key += match world.settings().placement {
            Placement::Pack => ratio(free, world.largest().get(resource)),
            Placement::Spread => {
                ratio((capacity - free).min(capacity), capacity) << TASK_COUNT_BITS
            }
        };
    }
    if world.settings().placement == Placement::Spread {
        key += room.tasks().at(When::Throughout).min((1 << TASK_COUNT_BITS) - 1) as u64;
    }
    key
}

fn reclaimable<'a>(node: &NodeBooks, runs: &'a Slab<Run>) -> SmallVec<[&'a Run; 16]> {
    let mut found = SmallVec::new();
    if node.loans == 0 {
        return found;
    }
    let staying =
        || node.runs.iter().map(|id| &runs[*id]).filter(|run| run.stage == Stage::Staying);
    let mut gangs = BTreeSet::new();
    for run in staying().filter(|run| run.allocation.is_loan()) {
        found.push(run);
        if run.allocation.shape.needs.is_in_gang {
            gangs.insert(run.allocation.task.job);
        }
    }
    if !gangs.is_empty() {
        let at_home = staying().filter(|run| !run.allocation.is_loan());
        found.extend(at_home.filter(|run| gangs.contains(&run.allocation.task.job)));
    }
    found
}

impl Ledger {
    /// Each node's free room, as of the last [`Self::prepare_free`].
    pub(crate) fn free_index(&self) -> &RoomIndex {
        &self.indexes.free
    }

    pub(crate) fn prepare_free(&mut self, world: &World, request: &Amounts) {
        self.follow_stale_nodes(world);
        self.indexes.free.prepare(request);
    }

    #[inline]
    pub(super) fn follow_stale_nodes(&mut self, world: &World) {
        let free = &mut self.indexes.free;
        while let Some(id) = self.books.stale_nodes.pop() {
            let room = &self.books.nodes[id].room;
            for (resource, _) in room.capacity().iter() {
                free.set_room(id, resource, room.largest_fit(resource, When::Throughout));
            }
            free.set_key(id, placement_key(world, room));
            if let Some(tenancy) = &mut self.indexes.tenancy {
                tenancy.follow(world, id, &self.books.nodes[id]);
            }
        }
    }

    /// Sorts a node into a band of the index of free room.
    pub(crate) fn set_band(&mut self, node: NodeId, band: Band) {
        self.indexes.free.set_band(node, band);
    }

    /// The index for `RECLAIM_DEPTHS[level]`, in which the node with the youngest loan comes first.
    pub(crate) fn reclaim_index(&self, level: usize) -> &RoomIndex {
        &self.indexes.reclaim[level]
    }

    pub(super) fn prepare_reclaim(&mut self, partition: PartitionId, request: &Amounts) {
        let indexes = &mut self.indexes.reclaim;
        while let Some(id) = self.books.partitions[partition].stale_nodes.pop() {
            let node = &self.books.nodes[id];
            let loans = reclaimable(node, &self.runs);
            for (resource, _) in node.room.capacity().iter() {
                let mut under_notice = 0;
                let mut sizes = SmallVec::<[i64; 16]>::new();
                for run in &loans {
                    let size = run.allocation.request().get(resource);
                    if run.notice.is_some() {
                        under_notice += size;
                    } else {
                        sizes.push(size);
                    }
                }
                sizes.sort_unstable_by(|one, other| other.cmp(one));
                let free = node.room.free(resource, When::Later);
                let largest_fit = node.room.largest_fit(resource, When::Later);
                for (index, depth) in indexes.iter_mut().zip(RECLAIM_DEPTHS) {
                    let freed = under_notice + sizes.iter().take(depth).sum::<i64>();
                    index.set_room(
                        id,
                        resource,
                        if freed == 0 { largest_fit } else { free + freed },
                    );
                }
            }
            match LeastLoan::of(&loans) {
                Some(least) => self.indexes.least_loans.insert(id, least),
                None => self.indexes.least_loans.remove(&id),
            };
            let key = youngest_first(loans.iter().map(|run| run.id).max());
            for index in indexes.iter_mut() {
                index.set_key(id, key);
            }
        }
        for index in indexes {
            index.prepare(request);
        }
    }

    /// As of the last [`Self::prepare_reclaim`].
    pub(crate) fn least_loan(&self, node: NodeId) -> Option<&LeastLoan> {
        self.indexes.least_loans.get(&node)
    }

    /// The loans that stay on a node, and the tasks at home there whose gangs would leave with them.
    pub(crate) fn reclaimable(&self, node: NodeId) -> SmallVec<[&Run; 16]> {
        reclaimable(self.node(node), &self.runs)
    }
}
