//! The inputs that only a server has: drains, nodes that change or leave, and jobs that change.

use std::rc::Rc;
use std::time::Duration;

use heddle_core::{Error, JobSpec, NodeId};

use crate::driver::Driver;
use crate::generate::{chance, pick};
use crate::model::units;

impl Driver {
    pub(crate) fn live_input(&mut self) {
        self.take_consequences();
        let number = self.generator.rng.usize(..self.model.nodes.len());
        let (node, kind) = (self.node_id(number), self.generator.rng.u32(0..6));
        self.say(|_| format!("live input {kind} with n{number}"));
        let deadline = self
            .generator
            .gang_rng
            .as_mut()
            .and_then(|rng| pick(rng, &[None, Some(0), Some(10), Some(70)]));
        match kind {
            0 if let Some(seconds) = deadline
                && self.model.nodes[number].is_up =>
            {
                self.note("drain with a deadline");
                let deadline = self.model.now + Duration::from_secs(seconds);
                self.model.nodes[number].deadline = Some(deadline);
                self.scheduler.drain_node_by(node, deadline);
            }
            0 => {
                self.model.nodes[number].deadline = None;
                self.note("drain");
                (self.model.nodes[number].is_up, self.model.nodes[number].is_draining) =
                    (false, true);
                self.scheduler.drain_node(node);
            }
            1 => self.resize_node(node),
            2 => {
                self.note("removal");
                self.model.lose_evidence(number);
                self.scheduler.remove_node(node);
                self.lose_occupants(number);
                self.take_consequences();
                let spec = self.generator.node(number);
                assert_eq!(self.scheduler.add_node(&spec), Ok(node));
                self.model.nodes[number] = self.model.new_node(spec);
            }
            _ => self.update_job(),
        }
        self.take_consequences();
    }

    fn resize_node(&mut self, id: NodeId) {
        let (mut spec, node) = (self.generator.node(id.index()), &self.model.nodes[id.index()]);
        (spec.partition, spec.rack) =
            (node.attributes["partition"].clone(), node.attributes.get("rack").cloned());
        spec.attributes.insert("ssd".into(), node.attributes["ssd"].clone());
        let (capacity, here) = (
            units(&spec.resources, 0),
            self.model.running(|run| run.allocation.node == id.index()),
        );
        let occupants = self.model.occupants.iter().filter(|it| it.node == id.index());
        let mut devices = here
            .iter()
            .flat_map(|allocation| &allocation.gpus)
            .chain(occupants.flat_map(|it| &it.gpus));
        let has_devices = devices.all(|it| i64::from(*it) * 1000 < capacity[2]);
        let fits = has_devices
            && self.model.used_on(id.index()).iter().zip(capacity).all(|(used, all)| *used <= all);
        match self.scheduler.update_node(id, &spec) {
            Ok(()) if fits => self.model.nodes[id.index()].capacity = capacity,
            Err(Error::InUse(_)) if !fits => self.note("node in use"),
            outcome => panic!("law 1: {outcome:?} for a capacity of which `fits` is {fits}"),
        }
    }

    fn update_job(&mut self) {
        let Some((id, old)) = self.generator.rng.choice(Vec::from_iter(self.model.jobs.clone()))
        else {
            return;
        };
        let (mut spec, rng) = (JobSpec::clone(&old), &mut self.generator.rng);
        for task in &mut spec.tasks {
            task.count = if rng.bool() { task.count } else { rng.u32(1..7) };
            task.avoid.nodes = Vec::from_iter(
                chance(rng, 30).then(|| format!("n{}", rng.usize(..self.model.nodes.len()))),
            );
        }
        let was_broken = self.model.is_broken(id);
        if self.scheduler.update_job(id, &spec).is_err() {
            return;
        }
        self.note("update");
        self.say(|_| format!("{id:?} is now {spec:?}"));
        self.take_consequences();
        let (pending, now) = (&mut self.model.pending, self.model.now);
        pending.retain(|(job, group, index), _| {
            *job != id || *index < spec.tasks[*group as usize].count
        });
        for (_, since) in pending.iter_mut().filter(|(task, _)| task.0 == id && was_broken) {
            *since = now;
        }
        let mut has_new_size = false;
        for ((old, new), group) in old.tasks.iter().zip(&spec.tasks).zip(0..) {
            pending.extend((old.count..new.count).map(|index| ((id, group, index), now)));
            has_new_size |= old.count != new.count;
        }
        self.model.jobs.insert(id, Rc::new(spec));
        let lacks_core = !self.model.core_of(id).is_empty();
        if lacks_core {
            self.model.level_ages(id);
        }
        if has_new_size {
            let is_growing = lacks_core && !was_broken && self.model.runs_some_of(id);
            self.model.set_growing(id, is_growing);
            if is_growing {
                self.note("growing gang");
            }
        }
        self.model.end_shields();
    }
}
