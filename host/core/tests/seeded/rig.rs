//! A prompt and reliable driver, for properties that follow one job to its start.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use heddle_core::sharing::{Grant, Plan, Slot};
use heddle_core::{Config, Decision, JobId, JobSpec, Placed, RunId, Scheduler, Time};
use heddle_grammar::{Dialect, Expr, parse};

pub(crate) fn constraint(text: &str) -> Option<Arc<Expr>> {
    Some(Arc::new(parse(text, Dialect::Native).unwrap()))
}

pub(crate) struct Rig {
    pub(crate) scheduler: Scheduler,
    pub(crate) now: Time,
    /// Every start so far, with its time.
    pub(crate) starts: Vec<(Time, Placed)>,
    pub(crate) evictions: usize,
    /// What the policy answers.
    plan: Plan,
    durations: HashMap<JobId, Duration>,
    ends: BTreeMap<Time, Vec<RunId>>,
}

impl Rig {
    pub(crate) fn new(config: &Config, grants: Vec<Grant>) -> Self {
        let (mut scheduler, mut plan) = (Scheduler::new(config).unwrap(), Plan::default());
        scheduler.install_policy(Slot::Cluster);
        plan.grants = grants;
        Self {
            scheduler,
            now: Time::ZERO,
            starts: Vec::new(),
            evictions: 0,
            plan,
            durations: HashMap::new(),
            ends: BTreeMap::new(),
        }
    }

    /// A job with no duration runs for good.
    pub(crate) fn submit(&mut self, job: &JobSpec, duration: Option<Duration>) -> JobId {
        let id = self.scheduler.submit(job).unwrap();
        self.durations.extend(duration.map(|duration| (id, duration)));
        id
    }

    pub(crate) fn start_of(&self, job: JobId) -> Option<&(Time, Placed)> {
        self.starts.iter().find(|(_, placed)| placed.task.job == job)
    }

    pub(crate) fn run_for(&mut self, duration: Duration) {
        let until = self.now + duration;
        self.settle();
        while self.now < until {
            let next_end = self.ends.keys().next().copied();
            let wakes = [self.scheduler.next_wake(), next_end].into_iter().flatten();
            self.now = wakes.fold(until, Time::min);
            self.scheduler.advance(self.now);
            for run in self.ends.remove(&self.now).unwrap_or_default() {
                self.scheduler.finish(run);
            }
            self.settle();
        }
    }

    fn settle(&mut self) {
        loop {
            let decisions = self.scheduler.decide();
            if decisions.is_empty() {
                return;
            }
            for decision in decisions {
                self.carry_out(decision);
            }
        }
    }

    fn carry_out(&mut self, decision: Decision) {
        match decision {
            Decision::Plan(request) => self.scheduler.answer(request.id, Ok(self.plan.clone())),
            Decision::Evict { run, .. } => {
                self.scheduler.evicted(run);
                self.evictions += 1;
            }
            Decision::Placed(placed) => {
                if let Some(duration) = self.durations.get(&placed.task.job) {
                    self.ends.entry(self.now + *duration).or_default().push(placed.run);
                }
                self.starts.push((self.now, placed));
            }
            _ => {}
        }
    }
}
