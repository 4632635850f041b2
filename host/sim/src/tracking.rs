//! Tells the timeline what the ledger has just recorded. Without a timeline it does nothing.

use heddle_core::trust::{State, Trust};
use heddle_core::{NodeId, Outcome, RunId, TaskId, Time};
use rustc_hash::FxHashMap;

use crate::Simulation;
use crate::ledger::JobRecord;
use crate::timeline::{Measured, Recorder, TrustChange};

#[derive(Default)]
pub(crate) struct Tracker<'a> {
    pub(crate) recorder: Recorder,
    /// What the recorder was last told.
    waiting: FxHashMap<&'a str, u64>,
    states: FxHashMap<NodeId, State>,
}

impl<'a> Simulation<'a> {
    /// Counts a run in (1) or out (-1) at its present place.
    pub(crate) fn track_run(&mut self, run: RunId, sign: f64) {
        let Some(tracker) = &mut self.tracker else { return };
        let run = self.ledger.run(run);
        let (job, (partition, is_loan)) = (self.ledger.job_of(run.task).job, run.place);
        let (task, here) =
            (&job.tasks()[run.task.group as usize], self.scheduler.partition_name(partition));
        let home = self.scheduler.home_of(job.queue(), task).unwrap_or(here);
        for (resource, quantity) in &task.resources {
            let mut add = |measured: fn(String, String) -> Measured, partition: &str| {
                *tracker.recorder.level(measured(partition.into(), resource.clone()), self.now) +=
                    sign * quantity.to_f64();
            };
            add(if is_loan { Measured::Lent } else { Measured::Own }, here);
            if is_loan {
                add(Measured::Borrowed, home);
            }
        }
    }

    pub(crate) fn track_end(&mut self, run: RunId, outcome: Outcome) {
        self.track_run(run, -1.0);
        if let (Some(tracker), Outcome::Evicted(reason)) = (&mut self.tracker, outcome) {
            tracker.recorder.count_eviction(reason, self.now);
        }
    }

    pub(crate) fn track_waiting_of(&mut self, task: TaskId) {
        if self.tracker.is_some() {
            self.track_waiting(self.ledger.names(task).0);
        }
    }

    pub(crate) fn track_waiting(&mut self, job: &str) {
        let Some(tracker) = &mut self.tracker else { return };
        let Some(record @ JobRecord { job, .. }) = self.ledger.job(job) else { return };
        let before = tracker.waiting.insert(job.name(), record.pending()).unwrap_or(0);
        let level = tracker.recorder.level(Measured::Waiting(job.queue().to_owned()), self.now);
        *level += record.pending() as f64 - before as f64;
    }

    /// After nodes have come, gone or moved. `added` are new, and so of unknown trust.
    pub(crate) fn track_nodes(&mut self, added: usize) {
        let Some(tracker) = &mut self.tracker else { return };
        *tracker.recorder.level(Measured::Nodes(State::Unknown), self.now) += added as f64;
        for (capacity, (id, _)) in self.ledger.capacities.iter().zip(self.scheduler.partitions()) {
            let before =
                capacity.past.last().into_iter().flat_map(|(resources, _)| resources.keys());
            for resource in before.chain(capacity.now.keys()) {
                let measured =
                    Measured::Capacity(self.scheduler.partition_name(id).into(), resource.clone());
                *tracker.recorder.level(measured, self.now) =
                    capacity.now.get(resource).map_or(0.0, |it| it.to_f64());
            }
        }
    }

    pub(crate) fn track_trust(&mut self, node: NodeId, trust: &Trust, reason: &str) {
        let Some(Tracker { recorder, states, .. }) = &mut self.tracker else { return };
        let before = states.insert(node, trust.state).unwrap_or(State::Unknown);
        *recorder.level(Measured::Nodes(before), self.now) -= 1.0;
        *recorder.level(Measured::Nodes(trust.state), self.now) += 1.0;
        if self.now > Time::ZERO {
            let (node, trust) = (self.scheduler.node_name(node).to_owned(), trust.clone());
            recorder.note(TrustChange { at: self.now, node, trust, reason: reason.to_owned() });
        }
    }
}
