//! A driver's nodes, and what other schedulers have put on them.

use std::sync::Arc;

use heddle_core::{NodeId, NodeSpec, Resources};
use heddle_units::Quantity;

use super::Books;
use super::gpus::GPU;
use crate::embed::TaskKey;
use crate::error::Result;
use crate::model::{Layer, Node, Occupant};

impl Books<'_> {
    /// The trust policy sees only the attributes that are `vetted`, since a node may set the others itself.
    pub fn put_node(&mut self, spec: NodeSpec, vetted: fn(&str) -> bool) -> Result<(), String> {
        self.put_node_as(spec, vetted, false)
    }

    /// The same for a node that may be draining, and then takes no new work.
    pub fn put_node_as(
        &mut self,
        spec: NodeSpec,
        vetted: fn(&str) -> bool,
        is_draining: bool,
    ) -> Result<(), String> {
        let name = spec.name.clone();
        let mut reported = Layer::new(spec, true);
        let labels = reported.labels.extract_if(.., |key, _| key == "partition" || vetted(key));
        let operator = Layer { labels: labels.collect(), ..Layer::default() };
        let node = Node { is_registered: true, is_draining, operator, reported, ..Node::default() };
        self.fit_node(&name, node, &Resources::new()).map_err(|it| it.message)
    }

    /// The tasks that run on a node.
    pub fn tasks_on(&self, node: &str) -> Vec<TaskKey> {
        let cluster = &self.0.cluster;
        let runs = cluster.scheduler.node(node).map_or(&[][..], |id| cluster.scheduler.runs_on(id));
        let tasks = runs.iter().map(|run| cluster.tasks[run]);
        tasks.map(|task| (cluster.job_names[&task.job].clone(), task.group, task.index)).collect()
    }

    /// Its tasks and occupants must have left. Its enrolment stays.
    pub fn remove_node(&mut self, name: &str) {
        self.0.attachment.stretched.remove(name);
        _ = self.0.remove_node("(driver)", name, true);
    }

    /// Enters another scheduler's work, in place of any of the same name.
    pub fn occupy(
        &mut self,
        name: &str,
        node: &str,
        resources: &Resources,
        tags: &[String],
    ) -> Result<(), String> {
        let (node, resources, tags) = (node.to_owned(), resources.clone(), tags.to_vec());
        let occupant = Occupant { node, resources, tags };
        if self.0.model.occupants.get(name).is_some_and(|it| **it == occupant) {
            return Ok(());
        }
        self.vacate(name);
        let id = self.make_room(&occupant.node, &occupant.resources).map_err(|it| it.message)?;
        let id = self.0.cluster.scheduler.occupy(id, &occupant.resources, &occupant.tags);
        let name = Arc::<str>::from(name);
        self.0.cluster.occupants.insert(name.clone(), id.map_err(|it| it.to_string())?);
        self.0.model.occupants.insert(name, occupant.into());
        Ok(())
    }

    /// It does nothing if there is no such occupant.
    pub fn vacate(&mut self, name: &str) {
        if let Some(id) = self.0.cluster.occupants.remove(name) {
            self.0.cluster.scheduler.vacate(id);
            self.0.model.occupants.remove(name);
        }
    }

    /// The scheduler never lets a node hold more than it has, and yet a real one may. So such a
    /// node is given exactly what is on it, which leaves it no room.
    pub(super) fn make_room(&mut self, name: &str, more: &Resources) -> Result<NodeId> {
        let id = self.0.node_id(name)?;
        if !self.0.cluster.scheduler.has_room(id, more) {
            self.fit_node(name, self.0.model.nodes[name].clone(), more)?;
        }
        Ok(id)
    }

    pub(super) fn shrink_stretched_nodes(&mut self) {
        for name in std::mem::take(&mut self.0.attachment.stretched) {
            let fitted = self.fit_node(&name, self.0.model.nodes[&name].clone(), &Resources::new());
            fitted.expect("a node that shrinks to what is on it stays within every limit");
        }
    }

    fn fit_node(&mut self, name: &str, mut node: Node, more: &Resources) -> Result<()> {
        let scheduler = &self.0.cluster.scheduler;
        let used = scheduler.node(name).map(|id| scheduler.used_on(id)).unwrap_or_default();
        node.operator.resources.clear();
        for resource in used.keys().chain(more.keys()) {
            let scale = scheduler.scale_of(resource);
            let units = |it: Option<Quantity>| it.and_then(|it| it.to_units(scale)).unwrap_or(0);
            let needed = [&used, more].map(|it| units(it.get(resource).copied()));
            let mut needed = needed[0].saturating_add(needed[1]);
            // A node that loses a GPU keeps the numbers of those that are in use.
            if let Some(id) = scheduler.node(name).filter(|_| resource == GPU) {
                needed = needed.max(
                    scheduler
                        .last_busy_gpu(id)
                        .map_or(0, |last| (i64::from(last) + 1) * i64::from(scale)),
                );
            }
            if needed > units(node.reported.resources.get(resource).and_then(|it| it.parse().ok()))
            {
                let needed = Quantity::from_units(needed, scale).to_string();
                node.operator.resources.insert(resource.clone(), needed);
            }
        }
        let is_stretched = !node.operator.resources.is_empty();
        self.0.change_node(name, None, |it| *it = node)?;
        self.0.take_consequences();
        self.0.attachment.stretched.extend(is_stretched.then(|| name.to_owned()));
        Ok(())
    }
}
