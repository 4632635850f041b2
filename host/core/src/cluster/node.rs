//! One node's room.

use smallvec::SmallVec;

use crate::ids::{HoldId, OccupantId, PartitionId, ResourceId, RunId};
use crate::place::Earmark;
use crate::resources::{Amounts, DEVICE, GPU};
use crate::tally::{Cell, Column, Tally, When};

/// GPU devices, by index on their node.
pub(crate) type Devices = SmallVec<[u16; 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Up,
    Draining,
    Down,
}

pub(crate) struct Node {
    pub(crate) partition: PartitionId,
    pub(crate) status: Status,
    pub(crate) capacity: Amounts,
    /// The part of `capacity` that is in its partition's.
    pub(crate) counted: Amounts,
    pub(crate) used: Tally,
    pub(crate) tasks: Cell,
    /// The part of `used` that is on loan, and the number of those runs.
    pub(crate) lent: Tally,
    pub(crate) loans: i64,
    pub(crate) runs: Vec<RunId>,
    pub(crate) occupants: Vec<OccupantId>,
    pub(crate) holds: Vec<HoldId>,
    pub(crate) earmarks: Vec<Earmark>,
    devices: Vec<Cell>,
}

impl Node {
    pub(crate) fn new(partition: PartitionId, capacity: Amounts) -> Self {
        let devices = vec![Cell::default(); (capacity.get(GPU) / DEVICE) as usize];
        let (used, tasks, lent, runs, occupants, holds, earmarks) = Default::default();
        Self {
            partition,
            status: Status::Down,
            counted: Amounts::default(),
            capacity,
            used,
            tasks,
            lent,
            loans: 0,
            runs,
            occupants,
            holds,
            earmarks,
            devices,
        }
    }

    /// Returns the old capacity.
    pub(crate) fn resize(&mut self, capacity: Amounts) -> Amounts {
        self.devices.resize((capacity.get(GPU) / DEVICE) as usize, Cell::default());
        std::mem::replace(&mut self.capacity, capacity)
    }

    /// A resource of which `capacity` has too little for what runs here.
    pub(crate) fn lacks_under(&self, capacity: &Amounts) -> Option<ResourceId> {
        let mut dropped = self.devices.iter().skip((capacity.get(GPU) / DEVICE) as usize);
        let short = self.running().iter().find(|(id, units)| *units > capacity.get(*id));
        short.map(|(id, _)| id).or(dropped.any(|it| it.at(When::Now) > 0).then_some(GPU))
    }

    /// A resource that is missing for `request` on exactly these devices.
    pub(crate) fn lacks_for(&self, request: &Amounts, devices: &[u16]) -> Option<ResourceId> {
        let (units, room) = (request.get(GPU), self.device_room(When::Now));
        let roomy = room.filter(|(free, it)| devices.contains(it) && *free >= units.min(DEVICE));
        let has_devices =
            [roomy.count(), devices.len()] == [((units + DEVICE - 1) / DEVICE) as usize; 2];
        let short = request.iter().find(|(id, units)| self.free(*id, When::Now) < *units);
        short.map(|(id, _)| id).or((!has_devices).then_some(GPU))
    }

    pub(crate) fn book(&mut self, column: Column, request: &Amounts, devices: &[u16], sign: i64) {
        self.used.add(column, request, sign);
        self.tasks.add(column, sign);
        for &device in devices {
            self.devices[usize::from(device)].add(column, sign * request.get(GPU).min(DEVICE));
        }
    }

    pub(crate) fn free(&self, resource: ResourceId, when: When) -> i64 {
        self.capacity.get(resource) - self.used.get(resource).at(when)
    }

    pub(crate) fn running(&self) -> Amounts {
        self.capacity.iter().map(|(id, _)| (id, self.used.get(id).at(When::Now))).collect()
    }

    /// The largest request that fits. For GPUs that can be less than what is free.
    pub(crate) fn room(&self, resource: ResourceId, when: When) -> i64 {
        if resource != GPU {
            return self.free(resource, when);
        }
        let free = || self.device_room(when).map(|(free, _)| free);
        match free().filter(|free| *free == DEVICE).count() {
            0 => free().max().unwrap_or(0),
            whole => whole as i64 * DEVICE,
        }
    }

    pub(crate) fn device_room(&self, when: When) -> impl Iterator<Item = (i64, u16)> {
        self.devices.iter().map(move |used| DEVICE - used.at(when)).zip(0..)
    }

    /// A fraction goes to the fullest device that holds it, which keeps whole devices whole.
    pub(crate) fn pick_devices(&self, units: i64, when: When, barred: &[u16]) -> Option<Devices> {
        let fits =
            |(free, device): &(i64, u16)| *free >= units.min(DEVICE) && !barred.contains(device);
        let usable = self.device_room(when).filter(fits);
        match units {
            0 => Some(Devices::new()),
            ..DEVICE => usable.min().map(|(_, device)| Devices::from_slice(&[device])),
            _ => {
                let count = (units / DEVICE) as usize;
                let devices: Devices = usable.map(|(_, device)| device).take(count).collect();
                (devices.len() == count).then_some(devices)
            }
        }
    }

    /// Whether more is promised on the node than it has.
    pub(crate) fn is_overdrawn(&self, when: When) -> bool {
        self.capacity.iter().any(|(resource, _)| self.free(resource, when) < 0)
            || self.device_room(when).any(|(free, _)| free < 0)
    }
}
