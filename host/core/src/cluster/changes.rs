//! Nodes that come, go and change.

use std::collections::BTreeSet;

use super::attributes::PARTITION;
use super::{Attributes, NODE, Node, Partition, RACK};
use crate::constraint::check_value;
use crate::ids::{NodeId, PartitionId};
use crate::resources::{DEVICE, GPU, MAX_UNITS, max_quantity};
use crate::{Error, MAX_NODES, NodeSpec, Outcome, PartitionConfig, Scheduler};

const MAX_DEVICES: i64 = 4096;
const MAX_PARTITIONS: usize = 4096;

impl Scheduler {
    /// Adds a node, which is up.
    pub fn add_node(&mut self, spec: &NodeSpec) -> Result<NodeId, Error> {
        let refuse = |culprit: &str, cause| Err(Error::invalid(culprit, cause));
        if self.node(&spec.name).is_some() {
            return refuse(&spec.name, format!("there is already a node `{}`", spec.name));
        }
        if self.nodes.len() == MAX_NODES {
            return refuse(
                &spec.name,
                format!("the cluster is over the limit of {MAX_NODES} nodes"),
            );
        }
        for (key, value) in &spec.attributes {
            if matches!(key.as_str(), "rack" | "partition") {
                return refuse(key, format!("`{key}` is a key of the node, not an attribute"));
            }
            self.check_attribute(key, Some(value))?;
        }
        let capacity = self.kinds.intern(&spec.resources)?.without_zeros();
        if capacity.get(GPU) % DEVICE != 0 || capacity.get(GPU) > MAX_DEVICES * DEVICE {
            let cause =
                format!("a node's `gpu` is whole devices, up to the limit of {MAX_DEVICES}");
            return refuse("gpu", cause);
        }
        if let Some((resource, _)) =
            capacity.iter().find(|(id, n)| self.installed.get(*id) + n > MAX_UNITS)
        {
            let name = self.kinds.name(resource);
            return refuse(
                name,
                format!("the cluster's `{name}` is over the limit of {}", max_quantity(name)),
            );
        }
        let partition = self.partition_or_new(&spec.partition)?;

        let id = NodeId::at(self.nodes.len());
        self.installed.add_times(&capacity, 1);
        self.capacities.set_key(id, 0);
        for (resource, units) in capacity.iter() {
            self.capacities.set_room(id, resource, units);
            self.largest.add(resource, (units - self.largest.get(resource)).max(0));
        }
        self.nodes.push(Node::new(partition, capacity));
        self.unreserved_nodes.grow_and_insert(id.index());
        self.attributes.add_node();
        self.attributes.set(id, NODE, Some(&spec.name));
        self.attributes.set(id, RACK, spec.rack.as_deref());
        self.attributes.set(id, PARTITION, Some(&spec.partition));
        for (key, value) in &spec.attributes {
            let key = self.attributes.intern(key);
            self.attributes.set(id, key, Some(value));
        }
        self.add_standing(id);
        self.patch_constraints(id);
        self.node_up(id);
        Ok(id)
    }

    /// Brings a node back. It does nothing to a node that is up.
    pub fn node_up(&mut self, node: NodeId) {
        self.set_membership(node, true);
    }

    /// Takes a node out. Its tasks are lost and wait again. It may boot anything before it comes
    /// back, so its evidence is dropped.
    pub fn node_down(&mut self, node: NodeId) {
        self.drop_promises_on(node);
        for run in BTreeSet::from_iter(self.nodes[node].runs.iter().copied()) {
            self.end_run(run, Outcome::Lost);
        }
        self.set_membership(node, false);
        self.forget_evidence(node);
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
            let was_up = self.nodes[node].is_up;
            self.set_membership(node, false);
            self.move_runs(node, partition);
            self.patch_gates(node);
            self.set_membership(node, was_up);
        }
        Ok(())
    }

    /// Keeps the bitmaps and counts in step with a change to one node's attributes.
    pub(crate) fn change_attributes(&mut self, node: NodeId, change: impl FnOnce(&mut Attributes)) {
        let holds = BTreeSet::from_iter(self.nodes[node].holds.iter().copied());
        let runs = self.nodes[node].runs.clone();
        runs.iter().for_each(|run| self.uncount_run(*run));
        holds.iter().for_each(|hold| self.count_hold(*hold, -1));
        change(&mut self.attributes);
        self.patch_constraints(node);
        holds.iter().for_each(|hold| self.count_hold(*hold, 1));
        runs.iter().for_each(|run| self.recount_run(*run));
        self.unreserve_node(node);
        self.note_new_topology();
    }

    fn check_attribute(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        if key == "node" || key.starts_with(crate::trust::PREFIX) {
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

    fn set_membership(&mut self, id: NodeId, is_up: bool) {
        let node = &mut self.nodes[id];
        if std::mem::replace(&mut node.is_up, is_up) != is_up {
            let (partition, sign) =
                (&mut self.partitions[node.partition], if is_up { 1 } else { -1 });
            partition.nodes.grow(id.index() + 1);
            partition.nodes.set(id.index(), is_up);
            partition.capacity.add_times(&node.capacity, sign);
            self.capacity.add_times(&node.capacity, sign);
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
        let (nodes, capacity, loans, accounts, lender, touched) = Default::default();
        self.partitions.push(Partition {
            config,
            nodes,
            capacity,
            loans,
            leaving: 0,
            accounts,
            lender,
            touched,
        });
        Ok(id)
    }
}
