//! How much of a node's free GPUs the usual task could not use.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::amounts::{Amounts, DEVICE, GPU, MAX_DEVICES, ONE, ratio};
use crate::ids::ResourceId;
use crate::ledger::{Room, When};

/// GPUs that lack the usual share of another resource count for less than splinters, since lighter
/// tasks can still use them.
const STARVED_PER_SPLINTERED: i64 = 3;

/// The tasks that have asked for one kind of GPU.
pub(super) struct GpuMix {
    pub(super) gpu: ResourceId,
    count_by_size: BTreeMap<i64, i64>,
    requests: Amounts,
    /// As of the last refresh: each size, with the share of tasks that ask for at least that.
    at_least: Vec<(i64, u64)>,
    /// `requests` as of the last refresh. Only its proportions matter.
    usual: Amounts,
}

impl GpuMix {
    pub(super) fn new(gpu: ResourceId) -> Self {
        Self {
            gpu,
            count_by_size: BTreeMap::new(),
            requests: Amounts::default(),
            at_least: Vec::new(),
            usual: Amounts::default(),
        }
    }

    pub(super) fn note(&mut self, request: &Amounts, count: u32) {
        // All sizes that no node can have are one, or there would be no end of them.
        let size = request.get(self.gpu).min((MAX_DEVICES + 1) * DEVICE);
        *self.count_by_size.entry(size).or_default() += i64::from(count);
        self.requests.add_times(request, count.into());
    }

    /// The counts are rounded up, so that no size is forgotten altogether.
    pub(super) fn fade(&mut self) {
        for count in self.count_by_size.values_mut() {
            *count -= *count / 2;
        }
        self.requests.halve();
    }

    /// `gpus` has every kind. A request may name the same GPUs under two of them.
    pub(super) fn refresh(&mut self, gpus: &[ResourceId]) {
        let all = self.count_by_size.values().sum();
        let mut left = all;
        self.at_least.clear();
        for (&size, count) in &self.count_by_size {
            self.at_least.push((size, ratio(left, all)));
            left -= count;
        }
        let is_kept = |(resource, units): &(ResourceId, i64)| {
            *units > 0 && (*resource == self.gpu || !gpus.contains(resource))
        };
        self.usual = self.requests.iter().filter(is_kept).collect();
    }

    /// By how much `request`, which fits, would raise what is stranded on the node.
    pub(super) fn stranded_by(&self, request: &Amounts, room: &Room) -> i64 {
        let size = request.get(self.gpu);
        if self.gpu != GPU {
            let free = room.free(self.gpu, When::Throughout).clamp(0, MAX_DEVICES * DEVICE);
            let before = self.stranded(&[free], room, &Amounts::default());
            return self.stranded(&[(free - size).max(0)], room, request) - before;
        }
        let mut free_by_device: SmallVec<[_; 16]> =
            room.free_by_device(When::Throughout).map(|(free, _)| free.max(0)).collect();
        let before = self.stranded(&free_by_device, room, &Amounts::default());
        for device in room.pick_devices(size, When::Throughout, &[]).unwrap_or_default() {
            free_by_device[usize::from(device)] -= size.min(DEVICE);
        }
        self.stranded(&free_by_device, room, request) - before
    }

    /// `taken` is what is gone from `room` besides the GPUs. A kind without devices is one large one.
    fn stranded(&self, free_by_device: &[i64], room: &Room, taken: &Amounts) -> i64 {
        let mut whole_devices = 0;
        let mut splintered = 0;
        for &free in free_by_device {
            if free == DEVICE {
                whole_devices += DEVICE;
            } else {
                splintered += self.weigh_splinter(free);
            }
        }
        splintered += self.weigh_splinter(whole_devices);

        let free: i64 = free_by_device.iter().sum();
        let mut usable = i128::from(free);
        for (resource, usual) in self.usual.iter().filter(|(resource, _)| *resource != self.gpu) {
            let left = (room.free(resource, When::Throughout) - taken.get(resource)).max(0);
            usable = usable
                .min(i128::from(left) * i128::from(self.usual.get(self.gpu)) / i128::from(usual));
        }
        let starved = free - usable as i64;
        splintered + starved * ONE as i64 / STARVED_PER_SPLINTERED
    }

    /// `units`, times the share of tasks for which that is too little.
    fn weigh_splinter(&self, units: i64) -> i64 {
        let next_size = self.at_least.partition_point(|(size, _)| *size <= units);
        self.at_least.get(next_size).map_or(0, |(_, share)| units * *share as i64)
    }
}
