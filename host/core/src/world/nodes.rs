//! Nodes: what makes one valid, and how it comes, changes and goes.

use super::attributes::PARTITION;
use super::{NODE, RACK, World};
use crate::amounts::{Amounts, DEVICE, GPU, MAX_DEVICES, MAX_UNITS};
use crate::api::trust::{PREFIX, Trust};
use crate::api::{Error, MAX_NODES, NodeSpec, Time};
use crate::ids::{NodeId, PartitionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Up,
    Draining,
    Down,
}

pub(crate) struct Node {
    pub(crate) partition: PartitionId,
    pub(crate) status: Status,
    pub(crate) capacity: Amounts,
    /// The part of `capacity` that counts in its partition's.
    pub(crate) counted: Amounts,
    /// That of its drain. The node is up until then, for work that ends in time.
    pub(crate) deadline: Option<Time>,
}

impl World {
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }

    /// The ids of all nodes, and of those that have been removed.
    pub(crate) fn node_slots(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::at)
    }

    /// Every node that has not been removed.
    pub(crate) fn node_ids(&self) -> impl Iterator<Item = NodeId> {
        self.node_slots().filter(|id| !self.vacant_nodes.contains(id))
    }

    pub(crate) fn has_node(&self, id: NodeId) -> bool {
        id.index() < self.nodes.len() && !self.vacant_nodes.contains(&id)
    }

    pub(crate) fn node_name(&self, id: NodeId) -> &str {
        self.attributes.text(id, NODE).expect("every node has a name")
    }

    pub(crate) fn node_named(&self, name: &str) -> Option<NodeId> {
        self.attributes.with_text(NODE, name)?.nodes().next()
    }

    pub(crate) fn find_node(&self, name: &str) -> Result<NodeId, Error> {
        let names = self.attributes.values(NODE).map(|(name, _)| name);
        self.node_named(name).ok_or_else(|| Error::unknown("node", name, names))
    }

    /// Returns the capacity of a node that may be added.
    pub(crate) fn check_new_node(&mut self, spec: &NodeSpec) -> Result<Amounts, Error> {
        if self.node_named(&spec.name).is_some() {
            let cause = format!("there is already a node `{}`", spec.name);
            return Err(Error::invalid(&spec.name, cause));
        }
        if self.nodes.len() - self.vacant_nodes.len() == MAX_NODES {
            let cause = format!("the cluster is over the limit of {MAX_NODES} nodes");
            return Err(Error::invalid(&spec.name, cause));
        }
        self.checking(|world| world.check_node(spec, None))
    }

    /// Returns the capacity in `spec`, which is to take the place of the node `replaced`, if any.
    pub(crate) fn check_node(
        &mut self,
        spec: &NodeSpec,
        replaced: Option<NodeId>,
    ) -> Result<Amounts, Error> {
        for (key, value) in &spec.attributes {
            if matches!(key.as_str(), "rack" | "partition") {
                let cause = format!("`{key}` is a key of the node, not an attribute");
                return Err(Error::invalid(key, cause));
            }
            self.check_attribute(key, Some(value))?;
        }
        self.check_attribute("rack", spec.rack.as_deref())?;
        self.check_attribute("partition", Some(&spec.partition))?;

        let capacity = self.resources.intern(&spec.resources)?.without_zeros();
        if capacity.get(GPU) % DEVICE != 0 || capacity.get(GPU) > MAX_DEVICES * DEVICE {
            let cause =
                format!("a node's `gpu` is whole devices, up to the limit of {MAX_DEVICES}");
            return Err(Error::invalid("gpu", cause));
        }
        for (resource, units) in capacity.iter() {
            let old_units = replaced.map_or(0, |id| self.nodes[id].capacity.get(resource));
            if self.installed.get(resource) - old_units + units > MAX_UNITS {
                let name = self.resources.name(resource);
                let limit = self.resources.max_quantity(name);
                let cause = format!("the cluster's `{name}` is over the limit of {limit}");
                return Err(Error::invalid(name, cause));
            }
        }
        Ok(capacity)
    }

    /// Refuses an attribute that a driver may not set so.
    pub(crate) fn check_attribute(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        if key == "node" || key.starts_with(PREFIX) {
            return Err(Error::invalid(key, format!("only the scheduler can set `{key}`")));
        }
        match value {
            Some(value) => self.check_value(key, value),
            None => Ok(()),
        }
    }

    /// The error for a node that would hold more of `resource` than it has.
    pub(crate) fn overdrawn(&self, node: &str, resource: &str) -> Error {
        Error::InUse(format!(
            "the node `{node}` would have less `{resource}` than its tasks use; drain it first"
        ))
    }

    /// Adds a node that is down. `capacity` comes from [`Self::check_new_node`].
    pub(crate) fn add_node(
        &mut self,
        spec: &NodeSpec,
        partition: PartitionId,
        capacity: Amounts,
    ) -> NodeId {
        let id = match self.vacant_nodes.pop_first() {
            Some(id) => id,
            None => self.add_node_slot(partition),
        };
        self.nodes[id].partition = partition;
        self.set_capacity(id, capacity);
        self.attributes.set(id, NODE, Some(&spec.name));
        self.attributes.set(id, RACK, spec.rack.as_deref());
        self.attributes.set(id, PARTITION, Some(&spec.partition));
        for (key, value) in &spec.attributes {
            let key = self.attributes.intern(key);
            self.attributes.set(id, key, Some(value));
        }
        self.selections.patch(id, &self.attributes);
        id
    }

    fn add_node_slot(&mut self, partition: PartitionId) -> NodeId {
        let id = NodeId::at(self.nodes.len());
        self.nodes.push(Node {
            partition,
            status: Status::Down,
            capacity: Amounts::default(),
            counted: Amounts::default(),
            deadline: None,
        });
        self.capacities.set_key(id, 0);
        self.attributes.add_node();
        for (key, value) in Trust::default().entries() {
            let key = self.attributes.intern(&key);
            self.attributes.set(id, key, Some(&value));
        }
        id
    }

    /// Lets a later node have the id of one that is down and has lost its name.
    pub(crate) fn vacate_node_slot(&mut self, id: NodeId) {
        debug_assert!(self.nodes[id].status == Status::Down);
        debug_assert!(self.attributes.value(id, NODE).is_none());
        self.vacant_nodes.insert(id);
    }

    /// Sets or, with `None`, removes attributes of one node.
    pub(crate) fn set_attributes(&mut self, id: NodeId, edits: &[(String, Option<String>)]) {
        for (key, value) in edits {
            let key = self.attributes.intern(key);
            self.attributes.set(id, key, value.as_deref());
        }
        self.selections.patch(id, &self.attributes);
    }

    pub(crate) fn set_capacity(&mut self, id: NodeId, capacity: Amounts) {
        let node = &mut self.nodes[id];
        debug_assert!(node.status == Status::Down, "the partition counts the old capacity");
        for (resource, _) in node.capacity.iter() {
            self.capacities.set_room(id, resource, 0);
        }
        for (resource, units) in capacity.iter() {
            self.capacities.set_room(id, resource, units);
            self.largest.add(resource, (units - self.largest.get(resource)).max(0));
        }
        self.installed.subtract_all(&node.capacity);
        self.installed.add_all(&capacity);
        self.installed = std::mem::take(&mut self.installed).without_zeros();
        node.capacity = capacity;
    }

    pub(crate) fn set_partition(&mut self, id: NodeId, partition: PartitionId) {
        debug_assert!(self.nodes[id].status == Status::Down, "the old partition counts the node");
        self.nodes[id].partition = partition;
    }

    /// A draining node counts as capacity only with what is `in_use` on it. Returns whether the
    /// status or that capacity has changed.
    pub(crate) fn set_status(
        &mut self,
        id: NodeId,
        status: Status,
        in_use: impl FnOnce() -> Amounts,
    ) -> bool {
        let node = &mut self.nodes[id];
        let counted = match status {
            Status::Up => node.capacity.clone(),
            Status::Draining => in_use(),
            Status::Down => Amounts::default(),
        };
        if node.status == status && node.counted == counted {
            return false;
        }
        let partition = &mut self.partitions[node.partition];
        partition.nodes.set(id, status == Status::Up);
        for capacity in [&mut partition.capacity, &mut self.capacity] {
            capacity.subtract_all(&node.counted);
            capacity.add_all(&counted);
        }
        node.status = status;
        node.counted = counted;
        self.follow_capacity();
        true
    }
}
