//! The inputs that every seed has: jobs, policies, and nodes that come, change or fail.

use std::rc::Rc;

use heddle_core::sharing::Slot;

use crate::driver::Driver;
use crate::generate::{PARTITIONS, chance, pick};
use crate::model::position;

impl Driver {
    pub(crate) fn add_node(&mut self) {
        let spec = self.generator.node(self.model.nodes.len());
        self.say(|_| format!("{spec:?}"));
        self.scheduler.add_node(&spec).unwrap();
        self.model.nodes.push(self.model.new_node(spec));
    }

    pub(crate) fn input(&mut self, index: usize) {
        if self.generator.has_trust && chance(&mut self.generator.rng, 50) {
            self.trust_input();
        }
        let number = self.generator.rng.usize(..self.model.nodes.len());
        let node = self.node_id(number);
        let (partition, kind) = (self.generator.partition(), self.generator.rng.u32(0..30));
        self.say(|_| format!("input {kind} with n{number} and {partition}"));
        match kind {
            0 => self.add_node(),
            1 | 2 => {
                self.model.nodes[number].is_draining = false;
                self.model.nodes[number].deadline = None;
                let is_up = &mut self.model.nodes[number].is_up;
                *is_up = kind == 2 || !*is_up;
                if *is_up {
                    self.scheduler.node_up(node);
                } else {
                    self.model.lose_evidence(number);
                    self.scheduler.node_down(node);
                    self.lose_occupants(number);
                }
            }
            3 | 4 => {
                let (key, value) = pick(
                    &mut self.generator.rng,
                    &[("ssd", "true"), ("ssd", "false"), ("rack", "r1"), ("partition", partition)],
                );
                let before = self.model.nodes[number].attributes.insert(key.into(), value.into());
                if before.as_deref() != Some(value) {
                    self.model.follow_new_label(number);
                }
                if key == "partition" && before.as_deref() != Some(value) {
                    let runs =
                        self.model.runs.values_mut().filter(|run| run.allocation.node == number);
                    runs.for_each(|run| run.distrust.has_moved = true);
                }
                self.model.nodes[number].partition =
                    position(&PARTITIONS, &self.model.nodes[number].attributes["partition"]);
                self.scheduler.set_attribute(node, key, Some(value)).unwrap();
            }
            5 => self.install(Slot::Cluster),
            6 => self.install(Slot::Partition(self.scheduler.partition(partition).unwrap())),
            7 | 8 => {
                if let Some(job) =
                    self.generator.rng.choice(self.model.jobs.keys().copied().collect::<Vec<_>>())
                {
                    self.say(|_| format!("cancel {job:?}"));
                    self.model.pending.retain(|task, _| task.0 != job);
                    self.model.cancelled.push(job);
                    self.scheduler.cancel(job);
                }
            }
            9 => {
                let runs = Vec::from_iter(self.model.runs.keys().copied());
                if let Some(run) = self.generator.rng.choice(runs) {
                    self.scheduler.lose(run);
                }
            }
            _ => self.submit(index),
        }
    }

    fn submit(&mut self, index: usize) {
        let spec = self.generator.job(index);
        let id = self.scheduler.submit(&spec).unwrap();
        self.say(|_| format!("{id:?} is {spec:?}"));
        for (task, group) in spec.tasks.iter().zip(0..) {
            self.model
                .pending
                .extend((0..task.count).map(|index| ((id, group, index), self.model.now)));
        }
        self.model.jobs.insert(id, Rc::new(spec));
        self.model.end_shields();
    }
}
