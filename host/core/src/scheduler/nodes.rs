//! Nodes that come, go and change, and other schedulers' work on them.

use std::collections::BTreeSet;

use super::Scheduler;
use crate::amounts::Amounts;
use crate::api::trust::PREFIX;
use crate::api::{
    DEFAULT, Error, NodeSpec, Outcome, PartitionConfig, ResourceUnit, Resources, Time,
};
use crate::change::Changes;
use crate::ids::{NodeId, OccupantId, PartitionId};
use crate::world::Status;

impl Scheduler {
    /// Adds a node, which is up.
    pub fn add_node(&mut self, spec: &NodeSpec) -> Result<NodeId, Error> {
        let known_resources = self.world.resources().count();
        let capacity = self.world.check_new_node(spec)?;
        self.follow_new_resources(known_resources);
        let partition = self.partition_or_new(&spec.partition)?;
        let id = self.world.add_node(spec, partition, capacity);
        self.ledger.add_node(&self.world, id);
        self.trust.add_node(id);
        self.reclassify(id);
        if self.trust.has_policy() {
            self.doubt_verdict(id);
        }
        self.node_up(id);
        Ok(id)
    }

    /// Gives a node the partition, rack, capacity and attributes of `spec`. It evicts nothing, and so
    /// refuses a capacity that is too small for what runs there.
    pub fn update_node(&mut self, id: NodeId, spec: &NodeSpec) -> Result<(), Error> {
        let known_resources = self.world.resources().count();
        let capacity = self.world.checking(|world| {
            let capacity = world.check_node(spec, Some(id))?;
            match self.ledger.room(id).lacks_under(&capacity) {
                Some(resource) => {
                    Err(world.overdrawn(&spec.name, world.resources().name(resource)))
                }
                None => Ok(capacity),
            }
        })?;
        self.follow_new_resources(known_resources);
        self.set_attribute(id, "partition", Some(&spec.partition))?;
        self.set_attribute(id, "rack", spec.rack.as_deref())?;
        for key in self.keys_set_by_driver(id) {
            if !matches!(key.as_str(), "node" | "rack" | "partition")
                && !spec.attributes.contains_key(&key)
            {
                self.set_attribute(id, &key, None)?;
            }
        }
        for (key, value) in &spec.attributes {
            self.set_attribute(id, key, Some(value))?;
        }
        if capacity != self.world.node(id).capacity {
            let status = self.close_for_a_change(id);
            self.set_capacity(id, capacity);
            self.set_status(id, status);
            self.packing.note_node(&self.world, &mut self.ledger, id);
        }
        Ok(())
    }

    /// Says in which unit a resource is counted, as [`Config::units`](crate::Config::units) does. It is
    /// refused if a node or a queue has already named the resource under another unit.
    pub fn declare_unit(&mut self, resource: &str, unit: ResourceUnit) -> Result<(), Error> {
        self.world.declare_unit(resource, unit)
    }

    /// Takes a node out for good, as [`Self::node_down`] does. A later node may get its id.
    pub fn remove_node(&mut self, id: NodeId) {
        self.node_down(id);
        let changes = self.trust.forget_verdict(&self.world, id);
        self.publish(changes);
        self.set_capacity(id, Amounts::default());
        let removals =
            Vec::from_iter(self.keys_set_by_driver(id).into_iter().map(|key| (key, None)));
        self.edit_attributes(id, &removals);
        self.world.vacate_node_slot(id);
    }

    /// Opens a node to new work, after it was down or draining.
    pub fn node_up(&mut self, node: NodeId) {
        self.set_deadline(node, None);
        self.set_status(node, Status::Up);
    }

    /// Closes a node to new work. What runs there stays, and only that much of the node counts
    /// towards its partition's capacity.
    pub fn drain_node(&mut self, node: NodeId) {
        self.set_deadline(node, None);
        self.close_node(node);
    }

    /// Empties a node by `deadline`. Until then only work whose time limit ends in time starts there.
    /// What else runs there gets notice at once, and is evicted then, even if it is not preemptible.
    pub fn drain_node_by(&mut self, node: NodeId, deadline: Time) {
        self.drop_promises_on(node);
        self.set_deadline(node, Some(deadline));
        if deadline > self.now() && self.world.node(node).status == Status::Draining {
            self.set_status(node, Status::Up);
        }
    }

    fn set_deadline(&mut self, node: NodeId, deadline: Option<Time>) {
        if self.world.set_deadline(node, deadline) {
            for &run in &self.ledger.node(node).runs {
                self.evictions.update_recall_later(run);
            }
            self.note_new_topology();
        }
    }

    pub(super) fn close_drained_nodes(&mut self) {
        while let Some(nodes) = self.world.take_due_deadline() {
            for node in nodes.iter() {
                if self.world.node(node).status == Status::Up {
                    self.close_node(node);
                }
            }
        }
    }

    fn close_node(&mut self, node: NodeId) {
        self.drop_promises_on(node);
        self.set_status(node, Status::Draining);
    }

    /// Takes a node out. Its tasks are lost and wait again. It may boot anything before it comes
    /// back, so its evidence is dropped.
    pub fn node_down(&mut self, node: NodeId) {
        self.drop_promises_on(node);
        for run in BTreeSet::from_iter(self.runs_on(node).iter().copied()) {
            self.end_run(run, Outcome::Lost);
        }
        for occupant in self.ledger.node(node).occupants.clone() {
            self.vacate(occupant);
        }
        self.set_deadline(node, None);
        self.set_status(node, Status::Down);
        self.forget_evidence(node);
    }

    /// Sets or removes one attribute, which may be `rack` or `partition`. It evicts nothing, unless a
    /// grant or the trust policy tests the attribute. A task that is no longer at home stays as a loan
    /// that owners can reclaim but no plan recalls.
    pub fn set_attribute(
        &mut self,
        node: NodeId,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        self.world.check_attribute(key, value)?;
        let is_partition = key == "partition";
        let value = if is_partition { value.or(Some(DEFAULT)) } else { value };
        let key_id = self.world.intern_key(key);
        if self.world.attributes().text(node, key_id) == value {
            return Ok(());
        }
        let partition = match value {
            Some(name) if is_partition => Some(self.partition_or_new(name)?),
            _ => None,
        };
        self.edit_attributes(node, &[(key.to_owned(), value.map(str::to_owned))]);
        self.trust.note_new_labels(node);
        if let Some(partition) = partition {
            self.move_node(node, partition);
        }
        Ok(())
    }

    /// Enters work that another scheduler has placed. A `count` sees its tags under `all/`. It is
    /// refused if the node has no room for it, and it leaves when the node goes down.
    pub fn occupy(
        &mut self,
        node: NodeId,
        resources: &Resources,
        tags: &[String],
    ) -> Result<OccupantId, Error> {
        let (request, absent) = self.world.resources().read_request(resources)?;
        if let Some(name) = absent.keys().next() {
            return Err(self.world.overdrawn(self.node_name(node), name));
        }
        let (id, changes) = self.ledger.occupy(&self.world, node, request, tags)?;
        self.follow_occupants(node, changes);
        Ok(id)
    }

    /// Frees an occupant's room. It does nothing for one that has left.
    pub fn vacate(&mut self, id: OccupantId) {
        if let Some((node, changes)) = self.ledger.vacate(&self.world, id) {
            self.follow_occupants(node, changes);
        }
    }

    fn follow_occupants(&mut self, node: NodeId, changes: Changes) {
        self.publish(changes);
        self.recount_capacity(node);
        self.note_input();
    }

    fn partition_or_new(&mut self, name: &str) -> Result<PartitionId, Error> {
        if let Some(id) = self.partition(name) {
            return Ok(id);
        }
        let id = self.world.add_partition(PartitionConfig::new(name))?;
        self.ledger.add_partition();
        self.lending.add_partition();
        if self.world.partition_ids().len() == 2 {
            // Until now no task could be a loan, so the trust policy was not asked about any.
            self.trust.complete_admissions();
        }
        Ok(id)
    }

    /// All of a node's attributes but those of its trust.
    fn keys_set_by_driver(&self, node: NodeId) -> Vec<String> {
        let keys = self.world.attributes().of(node).map(|(key, _)| key);
        keys.filter(|key| !key.starts_with(PREFIX)).map(str::to_owned).collect()
    }

    pub(super) fn edit_attributes(&mut self, node: NodeId, edits: &[(String, Option<String>)]) {
        self.ledger.set_attributes(&mut self.world, node, edits);
        self.reclassify(node);
        if !edits.is_empty() && self.ledger.node(node).loans > 0 {
            self.lending.doubt_loans(self.world.node(node).partition);
        }
        self.unreserve_around(node);
        self.note_new_topology();
    }

    /// For a node that is new, or has new attributes or a new partition.
    fn reclassify(&mut self, node: NodeId) {
        self.trust.patch_gates(&mut self.world, node);
        self.packing.note_node(&self.world, &mut self.ledger, node);
    }

    fn move_node(&mut self, node: NodeId, partition: PartitionId) {
        let status = self.close_for_a_change(node);
        let changes = self.ledger.move_node(&mut self.world, node, partition);
        self.publish(changes);
        for run in self.runs_on(node).to_vec() {
            self.evictions.update_recall(&self.world, &mut self.ledger, run);
        }
        self.reclassify(node);
        self.set_status(node, status);
    }

    /// Takes a node out of its partition's capacity, without ending what runs there. Returns the status
    /// to give it back.
    fn close_for_a_change(&mut self, node: NodeId) -> Status {
        self.drop_promises_on(node);
        let status = self.world.node(node).status;
        self.set_status(node, Status::Down);
        status
    }

    /// Calls off the holds and the reservations that have room on a node.
    fn drop_promises_on(&mut self, node: NodeId) {
        while let Some(&hold) = self.ledger.node(node).holds.last() {
            self.abandon_hold(hold);
        }
        self.unreserve_around(node);
    }

    pub(super) fn unreserve_around(&mut self, node: NodeId) {
        let changes = self.ledger.unreserve_around(node);
        self.publish(changes);
    }

    fn set_capacity(&mut self, node: NodeId, capacity: Amounts) {
        self.world.set_capacity(node, capacity);
        self.ledger.follow_capacity(&self.world, node);
    }

    fn set_status(&mut self, node: NodeId, status: Status) {
        if self.ledger.set_status(&mut self.world, node, status) {
            self.note_new_topology();
        }
    }

    /// A draining node counts as capacity only with what runs on it, so this follows a change in that.
    pub(super) fn recount_capacity(&mut self, node: NodeId) {
        self.set_status(node, self.world.node(node).status);
    }
}
