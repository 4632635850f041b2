//! Work that something else has placed. It takes room and is counted, but has no queue and is
//! never evicted.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::Devices;
use crate::ids::{CounterId, NodeId, OccupantId};
use crate::pending::Topic;
use crate::resources::{Amounts, GPU};
use crate::tally::{Column, When};
use crate::{Error, Resources, Scheduler};

#[derive(Clone)]
pub(crate) struct Occupant {
    pub(crate) node: NodeId,
    pub(crate) tags: Arc<BTreeSet<String>>,
    request: Amounts,
    devices: Devices,
}

impl Scheduler {
    /// Enters work that another scheduler has placed. A `count` sees its tags under `all/`. It is
    /// refused if the node has no room for it, and it leaves when the node goes down.
    pub fn occupy(
        &mut self,
        node: NodeId,
        resources: &Resources,
        tags: &[String],
    ) -> Result<OccupantId, Error> {
        let (request, devices) = self.checking(|it| {
            let (request, own) = (it.kinds.intern(resources)?.without_zeros(), &it.nodes[node]);
            let devices = own.pick_devices(request.get(GPU), When::Now, &[]).unwrap_or_default();
            match own.lacks_for(&request, &devices) {
                Some(resource) => Err(it.overdrawn(it.node_name(node), resource)),
                None => Ok((request, devices)),
            }
        })?;
        let (id, tags) = (OccupantId(self.serial()), Arc::new(tags.iter().cloned().collect()));
        let occupant = Occupant { node, tags, request, devices };
        let counters = self.book_occupant(&occupant, 1);
        counters.iter().for_each(|counter| self.sleepers.wake(Topic::CountRose(*counter)));
        self.occupants.insert(id, occupant);
        self.nodes[node].occupants.push(id);
        self.note_occupancy(node, &counters);
        Ok(id)
    }

    /// Frees an occupant's room. It does nothing for one that has left.
    pub fn vacate(&mut self, id: OccupantId) {
        let Some(occupant) = self.occupants.remove(&id) else { return };
        self.nodes[occupant.node].occupants.retain(|other| *other != id);
        let counters = self.book_occupant(&occupant, -1);
        self.fallen_counters.extend(&counters);
        self.freed_nodes.push(occupant.node);
        self.note_occupancy(occupant.node, &counters);
    }

    /// Takes a node's occupants off the books, or puts them back, around a change of the node.
    pub(crate) fn book_occupants(&mut self, node: NodeId, sign: i64) {
        for id in self.nodes[node].occupants.clone() {
            self.book_occupant(&self.occupants[&id].clone(), sign);
        }
    }

    fn book_occupant(&mut self, occupant: &Occupant, sign: i64) -> Vec<CounterId> {
        let node = &mut self.nodes[occupant.node];
        node.book(Column::Running, &occupant.request, &occupant.devices, sign);
        self.partitions[node.partition].occupied.add_times(&occupant.request, sign);
        self.touch_node(occupant.node);
        self.count_occupant(occupant, sign).into_vec()
    }

    fn note_occupancy(&mut self, node: NodeId, counters: &[CounterId]) {
        self.holds_are_in_doubt |= !counters.is_empty() || !self.nodes[node].holds.is_empty();
        self.set_status(node, self.nodes[node].status);
        self.policies.note_change();
        self.note_input();
    }
}
