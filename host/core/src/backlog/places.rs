//! Where an arrival stands in line, for `explain`.

use super::Backlog;
use super::classes::Rank;
use crate::effort;
use crate::ids::{ArrivalId, ClassId};
use crate::ledger::Ledger;
use crate::work::{Shape, Unit};
use crate::world::World;

/// The arrivals that want the same nodes as one does.
#[derive(Default)]
pub(crate) struct Rivals {
    /// Those that stand before it in its queue, in that order.
    pub(crate) ahead: Vec<ArrivalId>,
    /// The oldest of each class, of another queue, that has an older reservation.
    pub(crate) reservers: Vec<ArrivalId>,
    /// Whether any work of other queues waits.
    pub(crate) in_other_queues: bool,
}

impl Backlog {
    pub(crate) fn rivals_of(&self, world: &World, ledger: &Ledger, id: ArrivalId) -> Rivals {
        let arrival = &self.arrivals[id];
        let own = self.classes[arrival.class].shape();
        let own_nodes = own.capable_nodes(world, None);
        let mut rivals = Rivals::default();
        let mut ahead = Vec::<(Rank, ArrivalId)>::new();
        for (index, class) in &self.classes {
            let is_rival = |shape: &Shape| {
                world.effort().spend(effort::LOOK);
                let mut resources = shape.request().iter();
                if shape.needs.home != own.needs.home
                    || !resources.any(|(id, _)| own.request().get(id) > 0)
                    || own_nodes.is_empty()
                {
                    return false;
                }
                world.effort().spend(effort::search(world.node_slots().len()));
                shape.capable_nodes(world, None).intersects(&own_nodes)
            };
            if !class.shapes().any(is_rival) {
                continue;
            }
            if class.shape().needs.queue == own.needs.queue {
                ahead.extend(class.by_rank.range(..(arrival.rank, id)));
                continue;
            }
            rivals.in_other_queues = true;
            if ledger.seniority(ClassId::at(index)) < ledger.seniority(arrival.class) {
                rivals.reservers.push(class.oldest().1);
            }
        }
        world.effort().spend(effort::SET * ahead.len());
        ahead.sort_unstable();
        rivals.ahead = ahead.into_iter().map(|(_, id)| id).collect();
        rivals.reservers.sort_by_key(|id| ledger.seniority(self.arrivals[*id].class));
        rivals
    }

    /// Every unit of an arrival.
    pub(crate) fn units_of(&self, ledger: &Ledger, id: ArrivalId) -> impl Iterator<Item = Unit> {
        let arrival = &self.arrivals[id];
        let count = self.classes[arrival.class].units_in(arrival);
        std::iter::repeat_n(self.next_unit(ledger, id), count as usize)
    }
}
