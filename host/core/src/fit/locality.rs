//! Where a task wants to be, and how that widens as it waits.

use smallvec::SmallVec;

use crate::api::Time;
use crate::bitmap::NodeSet;
use crate::effort;
use crate::work::Shape;
use crate::world::{NODE, RACK, World};

/// The ever wider sets of nodes that a task's locality allows by now.
pub(crate) struct Tiers {
    near: Vec<NodeSet>,
    /// Whether every node is a last tier after those.
    allows_any: bool,
}

impl Tiers {
    /// For a task that has been pending since `since`.
    #[inline]
    pub(crate) fn new(world: &World, shape: &Shape, since: Time) -> Self {
        if shape.needs.locality.places.is_empty() {
            return Self { near: Vec::new(), allows_any: true };
        }
        Self::around_places(world, shape, since)
    }

    fn around_places(world: &World, shape: &Shape, since: Time) -> Self {
        let locality = &shape.needs.locality;
        let places = &locality.places;
        let mut near = Vec::new();
        world.effort().spend(effort::SET * (places.nodes.len() + places.racks.len()));
        let attributes = world.attributes();
        let waited = world.now() - since;
        let mut nodes = NodeSet::default();
        for named in places.nodes.iter().filter_map(|name| attributes.with_text(NODE, name)) {
            named.set_in(&mut nodes, true);
        }
        if !places.nodes.is_empty() {
            near.push(nodes.clone());
        }
        if !locality.hard && (places.nodes.is_empty() || waited >= world.settings().rack_after) {
            let named_racks =
                places.racks.iter().filter_map(|name| attributes.with_text(RACK, name));
            let rack_of = |node| attributes.value(node, RACK);
            let mut racks: SmallVec<[_; 4]> = nodes.iter().filter_map(rack_of).collect();
            racks.sort_unstable();
            racks.dedup();
            let racks_of_nodes = racks.iter().map(|rack| attributes.with_value(RACK, *rack));
            for rack in named_racks.chain(racks_of_nodes) {
                world.effort().spend(effort::SET);
                rack.set_in(&mut nodes, true);
            }
            near.push(nodes);
        }
        // Hard locality is a clause, which a node of the last tier must still pass.
        Self { near, allows_any: locality.hard || waited >= world.settings().any_after }
    }

    /// The nearest first. `None` is every node.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Option<&NodeSet>> {
        self.near.iter().map(Some).chain(self.allows_any.then_some(None))
    }

    /// `None` is every node.
    pub(crate) fn widest(&self) -> Option<&NodeSet> {
        if self.allows_any { None } else { self.near.last() }
    }
}

/// When a task's locality will next allow more.
pub(crate) fn next_widening(world: &World, shape: &Shape, since: Time) -> Option<Time> {
    let locality = &shape.needs.locality;
    if locality.hard || locality.places.is_empty() {
        return None;
    }
    let to_any = since + world.settings().any_after;
    let to_racks =
        if locality.places.nodes.is_empty() { to_any } else { since + world.settings().rack_after };
    [to_racks, to_any].into_iter().filter(|time| *time > world.now()).min()
}
