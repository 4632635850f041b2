//! How much of a node's free GPUs the usual task could not use.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::cluster::Node;
use crate::resources::{Amounts, DEVICE, GPU, ONE, ratio};
use crate::tally::When;

/// GPUs that lack the usual share of another resource count for less than splinters, since lighter
/// tasks can still use them.
const STARVED_PER_SPLINTERED: i64 = 3;

/// The tasks that have asked for GPUs.
#[derive(Default)]
pub(super) struct GpuMix {
    by_size: BTreeMap<i64, i64>,
    requests: Amounts,
    /// As of the last lesson: each size with the share of tasks that ask for at least that, and `requests`.
    at_least: Vec<(i64, u64)>,
    usual: Amounts,
}

impl GpuMix {
    pub(super) fn is_known(&self) -> bool {
        !self.at_least.is_empty()
    }

    pub(super) fn note(&mut self, request: &Amounts, count: u32) {
        if let Some(size) = request.find(GPU) {
            *self.by_size.entry(size).or_default() += i64::from(count);
            self.requests.add_times(request, count.into());
        }
    }

    /// It never forgets a size altogether.
    pub(super) fn fade(&mut self) {
        self.by_size.values_mut().for_each(|count| *count -= *count / 2);
        self.requests.halve();
    }

    pub(super) fn learn(&mut self) {
        let all = self.by_size.values().sum();
        let at_least = self.by_size.iter().scan(all, |left, (size, count)| {
            Some((*size, ratio(std::mem::replace(left, *left - count), all)))
        });
        (self.at_least, self.usual) = (at_least.collect(), self.requests.clone().without_zeros());
    }

    /// By how much `request`, which fits, would raise what is stranded on the node.
    pub(super) fn stranded_by(&self, request: &Amounts, node: &Node) -> i64 {
        let (when, size) = (When::Throughout, request.get(GPU));
        let mut rooms: SmallVec<[_; 16]> =
            node.device_room(when).map(|(room, _)| room.max(0)).collect();
        let before = self.stranded(&rooms, node, &Amounts::default());
        for device in node.pick_devices(size, when, &[]).unwrap_or_default() {
            rooms[usize::from(device)] -= size.min(DEVICE);
        }
        self.stranded(&rooms, node, request) - before
    }

    fn stranded(&self, rooms: &[i64], node: &Node, taken: &Amounts) -> i64 {
        let too_small = |room: i64| {
            let larger =
                self.at_least.get(self.at_least.partition_point(|(size, _)| *size <= room));
            larger.map_or(0, |(_, share)| room * *share as i64)
        };
        let whole = DEVICE * rooms.iter().filter(|room| **room == DEVICE).count() as i64;
        let parts = rooms.iter().copied().filter(|room| *room < DEVICE);
        let splintered: i64 = parts.chain([whole]).map(too_small).sum();

        let free: i64 = rooms.iter().sum();
        let fed = self.usual.iter().filter(|(id, _)| *id != GPU).map(|(id, usual)| {
            let left = (node.free(id, When::Throughout) - taken.get(id)).max(0);
            i128::from(left) * i128::from(self.usual.get(GPU)) / i128::from(usual)
        });
        let starved = free - fed.fold(free.into(), i128::min) as i64;
        splintered + starved * ONE as i64 / STARVED_PER_SPLINTERED
    }
}
