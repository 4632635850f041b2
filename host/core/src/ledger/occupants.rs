//! Work that something else has placed. It takes room and is counted, but has no queue and is
//! never evicted.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::tally::Direction;
use super::{Column, Devices, Ledger, When};
use crate::amounts::{Amounts, GPU};
use crate::api::Error;
use crate::change::{Change, Changes, CounterIds};
use crate::ids::{NodeId, OccupantId};
use crate::world::World;

pub(super) struct Occupant {
    pub(super) node: NodeId,
    pub(super) tags: BTreeSet<String>,
    pub(super) request: Amounts,
    pub(super) devices: Devices,
}

#[derive(Default)]
pub(super) struct Occupants {
    pub(super) all: FxHashMap<OccupantId, Occupant>,
    last_id: u64,
}

impl Ledger {
    /// Refuses an occupant for which the node has no room.
    pub(crate) fn occupy(
        &mut self,
        world: &World,
        node: NodeId,
        request: Amounts,
        tags: &[String],
    ) -> Result<(OccupantId, Changes), Error> {
        let room = self.room(node);
        let devices = room.pick_devices(request.get(GPU), When::Now, &[]).unwrap_or_default();
        if let Some(resource) = room.lacks_for(&request, &devices) {
            return Err(world.overdrawn(world.node_name(node), world.resources().name(resource)));
        }
        self.occupants.last_id += 1;
        let id = OccupantId(self.occupants.last_id);
        let tags = tags.iter().cloned().collect();
        self.occupants.all.insert(id, Occupant { node, tags, request, devices });
        self.books.nodes[node].occupants.push(id);
        let counters = self.book_occupant(world, id, Direction::In);
        let mut changes = self.doubt_holds_near(node, &counters);
        changes.push(Change::Occupied(node, counters));
        Ok((id, changes))
    }

    /// Returns the node that it has left, or `None` if it had left already.
    pub(crate) fn vacate(&mut self, world: &World, id: OccupantId) -> Option<(NodeId, Changes)> {
        let node = self.occupants.all.get(&id)?.node;
        let counters = self.book_occupant(world, id, Direction::Out);
        self.occupants.all.remove(&id);
        self.books.nodes[node].occupants.retain(|other| *other != id);
        let mut changes = self.doubt_holds_near(node, &counters);
        changes.push(Change::Vacated(node, counters));
        Some((node, changes))
    }

    fn doubt_holds_near(&self, node: NodeId, counters: &CounterIds) -> Changes {
        let mut changes = Changes::default();
        if !counters.is_empty() || !self.node(node).holds.is_empty() {
            changes.push(Change::AllHoldsInDoubt);
        }
        changes
    }

    /// Returns the counters that count it.
    pub(super) fn book_occupant(
        &mut self,
        world: &World,
        id: OccupantId,
        direction: Direction,
    ) -> CounterIds {
        let Occupant { node, tags, request, devices } = &self.occupants.all[&id];
        let books = &mut self.books;
        books.nodes[*node].room.book(Column::Running, request, devices, direction);
        books.partitions[world.node(*node).partition]
            .occupied
            .add_times(request, direction.signed(1));
        books.mark_stale(world, *node);
        let counters = books.counters.of_occupant(tags.iter());
        for &counter in &counters {
            books.counters.all[counter].book(world, *node, None, Column::Running, direction);
        }
        counters
    }
}
