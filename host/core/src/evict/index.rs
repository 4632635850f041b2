//! Which nodes would have room after reclaiming a few loans, youngest loan first.

use std::collections::BTreeSet;

use slab::Slab;
use smallvec::SmallVec;

use crate::Scheduler;
use crate::cluster::{Node, RoomIndex};
use crate::ids::{PartitionId, RunId};
use crate::resources::Amounts;
use crate::tally::When;
use crate::work::{Run, Stage};

/// One index for each: a node's room if that many of its largest loans were gone. Loans that are
/// being recalled count as gone in all of them.
pub(super) const DEPTHS: [usize; 6] = [0, 1, 2, 4, 8, usize::MAX];

#[derive(Default)]
pub(crate) struct ReclaimIndex(pub(super) [RoomIndex; DEPTHS.len()]);

impl ReclaimIndex {
    pub(crate) fn all_mut(&mut self) -> &mut [RoomIndex] {
        &mut self.0
    }
}

pub(super) fn youngest_first(run: Option<RunId>) -> u64 {
    u64::MAX - 1 - run.map_or(0, |run| run.serial)
}

/// The loans that stay on a node, and the tasks at home there whose gangs would leave with them.
pub(crate) fn reclaimable<'a>(node: &Node, runs: &'a Slab<Run>) -> SmallVec<[&'a Run; 16]> {
    if node.loans == 0 {
        return SmallVec::new();
    }
    let staying = || node.runs.iter().map(|id| &runs[*id]).filter(|it| it.stage == Stage::Staying);
    let mut loans: SmallVec<[_; 16]> = staying().filter(|run| run.seat.is_loan()).collect();
    let in_gangs = loans.iter().filter(|run| run.seat.shape.needs.is_in_gang);
    let gangs: BTreeSet<_> = in_gangs.map(|run| run.seat.task.job).collect();
    if !gangs.is_empty() {
        loans
            .extend(staying().filter(|it| !it.seat.is_loan() && gangs.contains(&it.seat.task.job)));
    }
    loans
}

impl Scheduler {
    pub(super) fn prepare_reclaim(&mut self, partition: PartitionId, request: &Amounts) {
        while let Some(id) = self.partitions[partition].touched.pop() {
            let node = &self.nodes[id];
            let loans = reclaimable(node, &self.runs);
            for (resource, _) in node.capacity.iter() {
                let size = |run: &&Run| run.seat.request().get(resource);
                let recalled: i64 = loans.iter().filter(|run| run.notice.is_some()).map(size).sum();
                let mut sizes: SmallVec<[_; 16]> =
                    loans.iter().filter(|run| run.notice.is_none()).map(size).collect();
                sizes.sort_unstable_by(|a, b| b.cmp(a));
                let (free, room) =
                    (node.free(resource, When::Later), node.room(resource, When::Later));
                for (index, depth) in self.reclaim.0.iter_mut().zip(DEPTHS) {
                    let freed = recalled + sizes.iter().take(depth).sum::<i64>();
                    index.set_room(id, resource, if freed == 0 { room } else { free + freed });
                }
            }
            let key = youngest_first(loans.iter().map(|run| run.id).max());
            self.reclaim.0.iter_mut().for_each(|index| index.set_key(id, key));
        }
        self.reclaim.0.iter_mut().for_each(|index| index.prepare(request));
    }
}
