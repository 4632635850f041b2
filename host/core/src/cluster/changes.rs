//! Nodes that come, go and change.

use std::collections::BTreeSet;

use super::attributes::PARTITION;
use super::{Attributes, NODE, Node, Partition, RACK, Status};
use crate::constraint::check_value;
use crate::ids::{NodeId, PartitionId, ResourceId};
use crate::resources::{Amounts, DEVICE, GPU, MAX_UNITS, max_quantity};
use crate::trust::PREFIX;
use crate::{Error, MAX_NODES, NodeSpec, Outcome, PartitionConfig, Scheduler};

const MAX_DEVICES: i64 = 4096;
const MAX_PARTITIONS: usize = 4096;

fn is_plain(key: &str) -> bool {
    !matches!(key, "node" | "rack" | "partition") && !key.starts_with(PREFIX)
}

impl Scheduler {
    /// Adds a node, which is up.
    pub fn add_node(&mut self, spec: &NodeSpec) -> Result<NodeId, Error> {
        let refuse = |culprit: &str, cause| Err(Error::invalid(culprit, cause));
        if self.node(&spec.name).is_some() {
            return refuse(&spec.name, format!("there is already a node `{}`", spec.name));
        }
        if self.nodes.len() - self.vacant_nodes.len() == MAX_NODES {
            return refuse(
                &spec.name,
                format!("the cluster is over the limit of {MAX_NODES} nodes"),
            );
        }
        let capacity = self.checking(|it| it.check_node(spec, None))?;
        let partition = self.partition_or_new(&spec.partition)?;

        let vacant = self.vacant_nodes.pop_first();
        let id = vacant.unwrap_or(NodeId::at(self.nodes.len()));
        if vacant.is_some() {
            self.nodes[id] = Node::new(partition, Amounts::default());
        } else {
            self.nodes.push(Node::new(partition, Amounts::default()));
            self.capacities.set_key(id, 0);
            self.unreserved_nodes.insert(id);
            self.attributes.add_node();
            self.add_standing(id);
        }
        self.set_capacity(id, capacity);
        self.attributes.set(id, NODE, Some(&spec.name));
        self.attributes.set(id, RACK, spec.rack.as_deref());
        self.attributes.set(id, PARTITION, Some(&spec.partition));
        for (key, value) in &spec.attributes {
            let key = self.attributes.intern(key);
            self.attributes.set(id, key, Some(value));
        }
        self.patch_constraints(id);
        self.node_up(id);
        Ok(id)
    }

    /// Gives a node the partition, rack, capacity and attributes of `spec`. It evicts nothing, and so
    /// refuses a capacity that is too small for what runs there.
    pub fn update_node(&mut self, id: NodeId, spec: &NodeSpec) -> Result<(), Error> {
        let capacity = self.checking(|it| it.check_node(spec, Some(id)))?;
        self.set_attribute(id, "partition", Some(&spec.partition))?;
        self.set_attribute(id, "rack", spec.rack.as_deref())?;
        let own = self.attributes.of(id).map(|(key, _)| key).filter(|key| is_plain(key));
        let stale = own.filter(|key| !spec.attributes.contains_key(*key)).map(String::from);
        for key in stale.collect::<Vec<_>>() {
            self.set_attribute(id, &key, None)?;
        }
        for (key, value) in &spec.attributes {
            self.set_attribute(id, key, Some(value))?;
        }
        if capacity != self.nodes[id].capacity {
            self.drop_promises_on(id);
            self.while_down(id, |it| it.set_capacity(id, capacity));
            self.note_kind(id);
        }
        Ok(())
    }

    /// Takes a node out for good, as [`Self::node_down`] does. A later node may get its id.
    pub fn remove_node(&mut self, id: NodeId) {
        self.node_down(id);
        self.set_capacity(id, Amounts::default());
        self.change_attributes(id, |attributes| {
            let keys = attributes.of(id).map(|(key, _)| key).filter(|it| !it.starts_with(PREFIX));
            let keys = Vec::from_iter(keys.filter_map(|key| attributes.key(key)));
            keys.into_iter().for_each(|key| attributes.set(id, key, None));
        });
        self.vacant_nodes.insert(id);
    }

    /// Opens a node to new work, after it was down or draining.
    pub fn node_up(&mut self, node: NodeId) {
        self.set_status(node, Status::Up);
    }

    /// Closes a node to new work. What runs there stays, and only that much of the node counts
    /// towards its partition's capacity.
    pub fn drain_node(&mut self, node: NodeId) {
        self.drop_promises_on(node);
        self.set_status(node, Status::Draining);
    }

    /// Takes a node out. Its tasks are lost and wait again. It may boot anything before it comes
    /// back, so its evidence is dropped.
    pub fn node_down(&mut self, node: NodeId) {
        self.drop_promises_on(node);
        for run in BTreeSet::from_iter(self.nodes[node].runs.iter().copied()) {
            self.end_run(run, Outcome::Lost);
        }
        self.nodes[node].occupants.clone().into_iter().for_each(|id| self.vacate(id));
        self.set_status(node, Status::Down);
        self.forget_evidence(node);
    }

    /// Every node that has not been removed.
    pub(crate) fn node_ids(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).map(NodeId::at).filter(|id| !self.vacant_nodes.contains(id))
    }

    /// Returns the capacity. `own` is the node that `spec` is to replace.
    fn check_node(&mut self, spec: &NodeSpec, own: Option<NodeId>) -> Result<Amounts, Error> {
        let refuse = |culprit: &str, cause| Err(Error::invalid(culprit, cause));
        for (key, value) in &spec.attributes {
            if matches!(key.as_str(), "rack" | "partition") {
                return refuse(key, format!("`{key}` is a key of the node, not an attribute"));
            }
            self.check_attribute(key, Some(value))?;
        }
        self.check_attribute("rack", spec.rack.as_deref())?;
        self.check_attribute("partition", Some(&spec.partition))?;
        let capacity = self.kinds.intern(&spec.resources)?.without_zeros();
        if capacity.get(GPU) % DEVICE != 0 || capacity.get(GPU) > MAX_DEVICES * DEVICE {
            let cause =
                format!("a node's `gpu` is whole devices, up to the limit of {MAX_DEVICES}");
            return refuse("gpu", cause);
        }
        let own = own.map(|id| &self.nodes[id]);
        let others = |id| self.installed.get(id) - own.map_or(0, |it| it.capacity.get(id));
        if let Some((resource, _)) = capacity.iter().find(|(id, n)| others(*id) + n > MAX_UNITS) {
            let name = self.kinds.name(resource);
            return refuse(
                name,
                format!("the cluster's `{name}` is over the limit of {}", max_quantity(name)),
            );
        }
        match own.and_then(|node| node.lacks_under(&capacity)) {
            Some(resource) => Err(self.overdrawn(&spec.name, resource)),
            None => Ok(capacity),
        }
    }

    pub(crate) fn overdrawn(&self, node: &str, resource: ResourceId) -> Error {
        let resource = self.kinds.name(resource);
        Error::InUse(format!(
            "the node `{node}` would have less `{resource}` than its tasks use; drain it first"
        ))
    }

    /// For a node that is down.
    fn set_capacity(&mut self, id: NodeId, capacity: Amounts) {
        let old = self.nodes[id].resize(capacity.clone());
        self.installed.add_times(&old, -1);
        self.installed.add_times(&capacity, 1);
        self.installed = std::mem::take(&mut self.installed).without_zeros();
        for (resource, _) in old.iter() {
            let indexes = [&mut self.capacities, &mut self.free].into_iter();
            indexes.chain(self.reclaim.all_mut()).for_each(|it| it.set_room(id, resource, 0));
        }
        for (resource, units) in capacity.iter() {
            self.capacities.set_room(id, resource, units);
            self.largest.add(resource, (units - self.largest.get(resource)).max(0));
        }
    }

    /// Sets or removes one attribute, which may be `rack` or `partition`. It evicts nothing: a task
    /// that is no longer at home stays as a loan that owners can reclaim but no plan recalls.
    pub fn set_attribute(
        &mut self,
        node: NodeId,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        self.check_attribute(key, value)?;
        let key = self.attributes.intern(key);
        let value = value.or((key == PARTITION).then_some(crate::DEFAULT));
        if self.attributes.text(node, key) == value {
            return Ok(());
        }
        let partition = value.filter(|_| key == PARTITION).map(|name| self.partition_or_new(name));
        let partition = partition.transpose()?;

        self.change_attributes(node, |attributes| attributes.set(node, key, value));
        if let Some(partition) = partition {
            self.drop_promises_on(node);
            self.while_down(node, |it| {
                it.move_runs(node, partition);
                it.patch_gates(node);
                it.note_kind(node);
            });
        }
        Ok(())
    }

    /// Keeps the bitmaps and counts in step with a change to one node's attributes.
    pub(crate) fn change_attributes(&mut self, node: NodeId, change: impl FnOnce(&mut Attributes)) {
        let holds = BTreeSet::from_iter(self.nodes[node].holds.iter().copied());
        let runs = self.nodes[node].runs.clone();
        runs.iter().for_each(|run| self.uncount_run(*run));
        holds.iter().for_each(|hold| self.count_hold(*hold, -1));
        self.book_occupants(node, -1);
        change(&mut self.attributes);
        self.patch_constraints(node);
        self.book_occupants(node, 1);
        holds.iter().for_each(|hold| self.count_hold(*hold, 1));
        runs.iter().for_each(|run| self.recount_run(*run));
        self.unreserve_node(node);
        self.note_new_topology();
    }

    fn check_attribute(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        if key == "node" || key.starts_with(PREFIX) {
            return Err(Error::invalid(key, format!("only the scheduler can set `{key}`")));
        }
        value.map_or(Ok(()), |value| check_value(key, value, self.attributes.declared(key)))
    }

    fn drop_promises_on(&mut self, node: NodeId) {
        while let Some(&hold) = self.nodes[node].holds.last() {
            self.abandon_hold(hold);
        }
        self.unreserve_node(node);
    }

    fn while_down(&mut self, id: NodeId, change: impl FnOnce(&mut Self)) {
        let status = self.nodes[id].status;
        self.set_status(id, Status::Down);
        change(self);
        self.set_status(id, status);
    }

    /// Also brings up to date how much of the node counts as capacity.
    pub(crate) fn set_status(&mut self, id: NodeId, status: Status) {
        let node = &mut self.nodes[id];
        let counted = match status {
            Status::Up => node.capacity.clone(),
            Status::Draining => node.running(),
            Status::Down => Amounts::default(),
        };
        if std::mem::replace(&mut node.status, status) != status || node.counted != counted {
            let partition = &mut self.partitions[node.partition];
            partition.nodes.set(id, status == Status::Up);
            for capacity in [&mut partition.capacity, &mut self.capacity] {
                capacity.add_times(&node.counted, -1);
                capacity.add_times(&counted, 1);
            }
            node.counted = counted;
            self.touch_node(id);
            self.note_new_topology();
        }
    }

    pub(crate) fn partition_or_new(&mut self, name: &str) -> Result<PartitionId, Error> {
        self.partition(name).map_or_else(|| self.add_partition(PartitionConfig::new(name)), Ok)
    }

    pub(crate) fn add_partition(&mut self, config: PartitionConfig) -> Result<PartitionId, Error> {
        if self.partitions.len() == MAX_PARTITIONS {
            let cause = format!("the cluster is over the limit of {MAX_PARTITIONS} partitions");
            return Err(Error::invalid(config.name, cause));
        }
        if self.partitions.len() == 1 {
            // Until now no task could be a loan, so the trust policy was not asked about any.
            self.admissions.complete_answers();
        }
        let id = PartitionId::at(self.partitions.len());
        self.partition_ids.insert(config.name.clone(), id);
        let (nodes, capacity, occupied, loans, accounts, lender, touched) = Default::default();
        self.partitions.push(Partition {
            config,
            nodes,
            capacity,
            occupied,
            loans,
            leaving: 0,
            accounts,
            lender,
            touched,
        });
        Ok(id)
    }
}
