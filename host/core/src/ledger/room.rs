//! One node's resources and GPU devices, and how much of each is taken.

use smallvec::SmallVec;

use super::tally::{Column, Columns, Direction, Tally, When};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::ids::ResourceId;

/// GPU devices, by index on their node.
pub(crate) type Devices = SmallVec<[u16; 8]>;

#[derive(Clone, Default)]
pub(crate) struct Room {
    capacity: Amounts,
    used: Tally,
    tasks: Columns,
    devices: Vec<Columns>,
}

impl Room {
    /// A node with nothing on it.
    pub(crate) fn empty(capacity: &Amounts) -> Self {
        let mut room = Self::default();
        room.resize(capacity);
        room
    }

    pub(super) fn resize(&mut self, capacity: &Amounts) {
        debug_assert_eq!(self.lacks_under(capacity), None, "what runs must still fit");
        self.devices.resize(device_count(capacity), Columns::default());
        self.capacity = capacity.clone();
    }

    pub(super) fn book(
        &mut self,
        column: Column,
        request: &Amounts,
        devices: &[u16],
        direction: Direction,
    ) {
        self.used.book(column, request, direction);
        self.tasks.book(column, 1, direction);
        for &device in devices {
            self.devices[usize::from(device)].book(column, request.get(GPU).min(DEVICE), direction);
        }
    }

    /// Adds a running task to a room that is not the ledger's own.
    pub(crate) fn add(&mut self, request: &Amounts, devices: &[u16]) {
        self.book(Column::Running, request, devices, Direction::In);
    }

    /// Takes a running task out of such a room.
    pub(crate) fn remove(&mut self, request: &Amounts, devices: &[u16]) {
        self.book(Column::Running, request, devices, Direction::Out);
    }

    pub(crate) fn capacity(&self) -> &Amounts {
        &self.capacity
    }

    pub(crate) fn used(&self, resource: ResourceId) -> Columns {
        self.used.get(resource)
    }

    pub(super) fn tasks(&self) -> Columns {
        self.tasks
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.tasks == Columns::default()
    }

    pub(super) fn devices(&self) -> &[Columns] {
        &self.devices
    }

    /// What runs use, with a zero for each resource that none does.
    pub(crate) fn running(&self) -> Amounts {
        self.capacity.iter().map(|(id, _)| (id, self.used.get(id).at(When::Now))).collect()
    }

    pub(crate) fn free(&self, resource: ResourceId, when: When) -> i64 {
        self.capacity.get(resource) - self.used.get(resource).at(when)
    }

    pub(crate) fn all_free(&self, when: When) -> Amounts {
        let mut free = self.capacity.clone();
        free.update(|resource, units| units - self.used.get(resource).at(when));
        free
    }

    pub(crate) fn other_devices(&self, device: u16) -> impl Iterator<Item = u16> {
        (0..self.devices.len() as u16).filter(move |other| *other != device)
    }

    /// The largest request that fits. For GPUs that can be less than what is free.
    pub(crate) fn largest_fit(&self, resource: ResourceId, when: When) -> i64 {
        if resource != GPU {
            return self.free(resource, when);
        }
        let free = || self.free_by_device(when).map(|(free, _)| free);
        match free().filter(|free| *free == DEVICE).count() {
            0 => free().max().unwrap_or(0),
            whole => whole as i64 * DEVICE,
        }
    }

    /// Whether a request for so much of one resource fits.
    pub(crate) fn holds(&self, resource: ResourceId, units: i64, when: When) -> bool {
        self.free(resource, when) >= units
            && (resource != GPU || self.largest_fit(GPU, when) >= units)
    }

    /// Each device's free units, and its index.
    pub(crate) fn free_by_device(&self, when: When) -> impl Iterator<Item = (i64, u16)> {
        self.devices.iter().map(move |used| DEVICE - used.at(when)).zip(0..)
    }

    /// A fraction goes to the fullest device that holds it, which keeps whole devices whole.
    pub(crate) fn pick_devices(&self, units: i64, when: When, barred: &[u16]) -> Option<Devices> {
        if units == 0 {
            return Some(Devices::new());
        }
        let usable = self
            .free_by_device(when)
            .filter(|(free, device)| *free >= units.min(DEVICE) && !barred.contains(device));
        if units < DEVICE {
            let (_, fullest) = usable.min()?;
            return Some(Devices::from_slice(&[fullest]));
        }
        let count = (units / DEVICE) as usize;
        let devices: Devices = usable.map(|(_, device)| device).take(count).collect();
        if devices.len() == count { Some(devices) } else { None }
    }

    /// Whether more is promised on the node than it has.
    pub(crate) fn is_overdrawn(&self, when: When) -> bool {
        self.capacity.iter().any(|(resource, _)| self.free(resource, when) < 0)
            || self.free_by_device(when).any(|(free, _)| free < 0)
    }

    /// The same, in a resource that `request` has.
    pub(crate) fn is_overdrawn_for(&self, request: &Amounts, when: When) -> bool {
        request.iter().any(|(resource, units)| units > 0 && self.free(resource, when) < 0)
            || (request.get(GPU) > 0 && self.free_by_device(when).any(|(free, _)| free < 0))
    }

    /// A resource of which `capacity` has too little for what runs here.
    pub(crate) fn lacks_under(&self, capacity: &Amounts) -> Option<ResourceId> {
        for (resource, units) in self.running().iter() {
            if units > capacity.get(resource) {
                return Some(resource);
            }
        }
        let mut dropped = self.devices.iter().skip(device_count(capacity));
        if dropped.any(|used| used.at(When::Now) > 0) { Some(GPU) } else { None }
    }

    /// A resource that is missing now for `request` on exactly these devices.
    pub(crate) fn lacks_for(&self, request: &Amounts, devices: &[u16]) -> Option<ResourceId> {
        for (resource, units) in request.iter() {
            if self.free(resource, When::Now) < units {
                return Some(resource);
            }
        }
        let units = request.get(GPU);
        let wanted = ((units + DEVICE - 1) / DEVICE) as usize;
        let roomy = self
            .free_by_device(When::Now)
            .filter(|(free, device)| devices.contains(device) && *free >= units.min(DEVICE));
        if devices.len() == wanted && roomy.count() == wanted { None } else { Some(GPU) }
    }
}

fn device_count(capacity: &Amounts) -> usize {
    (capacity.get(GPU) / DEVICE) as usize
}
