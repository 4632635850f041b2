//! Other schedulers' work, which takes room and is counted under `all/` and `not-self/`.

use heddle_core::{Error, OccupantId};

use crate::driver::Driver;
use crate::generate::{chance, pick, resources};
use crate::model::{Model, Units, add};

pub(crate) struct Occupant {
    pub(crate) id: OccupantId,
    pub(crate) node: usize,
    /// Its GPUs are whole devices.
    pub(crate) request: Units,
    pub(crate) gpus: Vec<u16>,
    pub(crate) tags: Vec<String>,
}

impl Model {
    /// What the occupants of some nodes use.
    pub(crate) fn occupied(&self, is_counted: impl Fn(usize) -> bool) -> Units {
        let mut total = [0; 3];
        for occupant in self.occupants.iter().filter(|occupant| is_counted(occupant.node)) {
            total = add(total, occupant.request);
        }
        total
    }

    pub(crate) fn is_device_occupied(&self, node: usize, device: u16) -> bool {
        self.occupants.iter().any(|it| it.node == node && it.gpus.contains(&device))
    }

    /// The devices that a new occupant gets, or `None` if the node has no room for it. The scheduler
    /// does not say which it has picked, so this relies on its taking the first that are free.
    fn devices_for_occupant(&self, node: usize, request: Units) -> Option<Vec<u16>> {
        let (used, capacity) = (self.used_on(node), self.nodes[node].capacity);
        if (0..3).any(|resource| used[resource] + request[resource] > capacity[resource]) {
            return None;
        }
        let wanted = (request[2] / 1000) as usize;
        let mut devices = Vec::new();
        for (room, device) in self.device_room(node, &self.running(|_| true)).into_iter().zip(0..) {
            if room == 1000 && devices.len() < wanted {
                devices.push(device);
            }
        }
        (devices.len() == wanted).then_some(devices)
    }
}

impl Driver {
    pub(crate) fn occupant_input(&mut self) {
        let rng = &mut self.disruptions.rng;
        if !self.model.occupants.is_empty() && chance(rng, 35) {
            let occupant = self.model.occupants.remove(rng.usize(..self.model.occupants.len()));
            self.say(|_| format!("{:?} leaves n{}", occupant.id, occupant.node));
            self.note("vacated");
            self.scheduler.vacate(occupant.id);
            self.model.end_shields();
            return;
        }
        let mut node = rng.usize(..self.model.nodes.len());
        if !self.model.held.is_empty() && rng.bool() {
            node = self.model.held[rng.usize(..self.model.held.len())].node;
        }
        let cpu = pick(rng, &[0, 0, 1000, 1000, 3000]);
        let request = [cpu, pick(rng, &[0, 0, 2]), pick(rng, &[0, 0, 0, 1000])];
        let tags = pick(rng, &[&[][..], &["w"], &["v"], &["w", "v"]]);
        if self.occupy(node, request, tags.iter().map(|tag| tag.to_string()).collect()) {
            self.note("occupant");
        } else {
            self.note("occupant refused");
        }
    }

    /// Returns whether the node has room.
    pub(crate) fn occupy(&mut self, node: usize, request: Units, tags: Vec<String>) -> bool {
        let [cpu, memory, gpu] = request;
        let outcome =
            self.scheduler.occupy(self.node_id(node), &resources(cpu, memory, gpu), &tags);
        self.say(|_| format!("an occupant of {request:?} and {tags:?} on n{node}: {outcome:?}"));
        match (outcome, self.model.devices_for_occupant(node, request)) {
            (Ok(id), Some(gpus)) => {
                self.model.occupants.push(Occupant { id, node, request, gpus, tags });
                self.model.end_shields();
                true
            }
            (Err(Error::InUse(_)), None) => false,
            (outcome, room) => panic!("law 1: {outcome:?} for an occupant whose room is {room:?}"),
        }
    }

    /// For a node that has gone down. A late report that its occupants have left must do nothing.
    pub(crate) fn lose_occupants(&mut self, node: usize) {
        let lost = Vec::from_iter(self.model.occupants.extract_if(.., |it| it.node == node));
        for occupant in lost {
            self.note("occupant lost");
            if self.disruptions.rng.bool() {
                self.scheduler.vacate(occupant.id);
            }
        }
    }
}
