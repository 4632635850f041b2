//! Which nodes would have room after reclaiming a few loans, youngest loan first.

use smallvec::SmallVec;

use crate::Scheduler;
use crate::cluster::RoomIndex;
use crate::ids::{PartitionId, RunId};
use crate::resources::Amounts;
use crate::tally::When;
use crate::work::Stage;

/// One index for each: a node's room if that many of its largest loans were gone. Loans that are
/// being recalled count as gone in all of them.
pub(super) const DEPTHS: [usize; 6] = [0, 1, 2, 4, 8, usize::MAX];

#[derive(Default)]
pub(crate) struct ReclaimIndex(pub(super) [RoomIndex; DEPTHS.len()]);

pub(super) fn youngest_first(run: Option<RunId>) -> u64 {
    u64::MAX - 1 - run.map_or(0, |run| run.serial)
}

impl Scheduler {
    pub(super) fn prepare_reclaim(&mut self, partition: PartitionId, request: &Amounts) {
        while let Some(id) = self.partitions[partition].touched.pop() {
            let node = &self.nodes[id];
            let runs = node.runs.iter().map(|run| &self.runs[*run]);
            let has_loans = node.loans > 0;
            let loans: SmallVec<[_; 16]> = runs
                .take_while(|_| has_loans)
                .filter(|run| run.seat.is_loan() && run.stage == Stage::Staying)
                .collect();
            for (resource, _) in node.capacity.iter() {
                let size = |run: &&crate::work::Run| run.seat.request().get(resource);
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
