//! What each task has done, kept from the scheduler's decisions alone.

use std::time::Duration;

use heddle_core::{
    Error, JobId, NodeId, Outcome, PartitionId, Placed, Resources, RunId, Scheduler, TaskId, Time,
};
use heddle_scenario::{Job, Scenario};
use rustc_hash::FxHashMap;

/// Where a job stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobState {
    /// Its time has not come.
    NotSubmitted(Time),
    /// Its queue would not take it.
    Rejected(Error),
    /// Some of its tasks run or wait.
    Live,
    /// All its tasks are done.
    Finished,
    /// An event has cancelled it.
    Cancelled,
}

pub(crate) struct JobRecord<'a> {
    pub(crate) job: &'a Job,
    pub(crate) state: JobState,
    /// Empty until it is submitted.
    pub(crate) groups: Vec<Group>,
    pub(crate) counts: Counts,
    /// When its tasks ceased to wait because it was cancelled.
    pub(crate) cancelled_at: Option<Time>,
}

impl JobRecord<'_> {
    pub(crate) fn pending(&self) -> u64 {
        let Counts { submitted, running, finished, .. } = self.counts;
        if self.state == JobState::Live { submitted - running - finished } else { 0 }
    }
}

/// Numbers of one job's tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) submitted: u64,
    pub(crate) running: u64,
    pub(crate) borrowed: u64,
    pub(crate) finished: u64,
    pub(crate) evicted: u64,
    pub(crate) lost: u64,
}

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) tasks: Vec<TaskRecord>,
    pub(crate) evictions: u64,
    /// Milliseconds of runs that were evicted or lost, since their last checkpoints.
    pub(crate) wasted: u128,
    /// Milliseconds of runs, by partition and whether on a loan.
    pub(crate) ran: Vec<((PartitionId, bool), u128)>,
}

#[derive(Clone, Copy)]
pub(crate) struct TaskRecord {
    /// In milliseconds, without the present wait.
    pub(crate) waited: u64,
    pub(crate) phase: Phase,
    pub(crate) has_run: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Waiting(Time),
    Running,
    Finished,
    Cancelled,
}

pub(crate) struct Run {
    id: RunId,
    pub(crate) task: TaskId,
    pub(crate) node: NodeId,
    /// Its partition, and whether it is on a loan.
    pub(crate) place: (PartitionId, bool),
    started: Time,
    in_place_since: Time,
}

/// One partition's capacity over time.
#[derive(Default)]
pub(crate) struct Capacity {
    pub(crate) now: Resources,
    /// Earlier capacities, with how long each lasted.
    pub(crate) past: Vec<(Resources, Duration)>,
    pub(crate) since: Time,
}

pub(crate) struct Ledger<'a> {
    pub(crate) jobs: Vec<JobRecord<'a>>,
    /// By slot.
    runs: Vec<Option<Run>>,
    pub(crate) capacities: Vec<Capacity>,
    pub(crate) steps: u64,
    pub(crate) steps_done: u64,
    /// The running time that checkpoints have kept, of the tasks that have any.
    saved: FxHashMap<TaskId, Duration>,
    by_id: FxHashMap<JobId, usize>,
    by_name: FxHashMap<&'a str, usize>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(scenario: &'a Scenario, scheduler: &Scheduler) -> Self {
        let record = |job: &'a Job| JobRecord {
            job,
            state: JobState::NotSubmitted(job.submit),
            groups: Vec::new(),
            counts: Counts::default(),
            cancelled_at: None,
        };
        let groups = scenario.jobs.iter().flat_map(|job| job.spec.tasks.iter().zip(&job.durations));
        Self {
            jobs: scenario.jobs.iter().map(record).collect(),
            runs: Vec::new(),
            capacities: scheduler
                .partitions()
                .map(|(_, now)| Capacity { now, ..Capacity::default() })
                .collect(),
            steps: groups
                .map(|(task, duration)| u64::from(task.count) * (1 + u64::from(duration.is_some())))
                .sum(),
            steps_done: 0,
            saved: FxHashMap::default(),
            by_id: FxHashMap::default(),
            by_name: scenario
                .jobs
                .iter()
                .zip(0..)
                .map(|(job, index)| (&*job.spec.name, index))
                .collect(),
        }
    }

    pub(crate) fn job(&self, name: &str) -> Option<&JobRecord<'a>> {
        self.by_name.get(name).map(|index| &self.jobs[*index])
    }

    pub(crate) fn job_of(&self, task: TaskId) -> &JobRecord<'a> {
        &self.jobs[self.by_id[&task.job]]
    }

    /// The names of the job and the task.
    pub(crate) fn names(&self, task: TaskId) -> (&'a str, &'a str) {
        let spec = &self.job_of(task).job.spec;
        (&spec.name, &spec.tasks[task.group as usize].name)
    }

    pub(crate) fn is_live(&self, run: RunId) -> bool {
        self.runs[run.slot()].as_ref().is_some_and(|it| it.id == run)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().flatten()
    }

    pub(crate) fn run(&self, id: RunId) -> &Run {
        self.runs[id.slot()].as_ref().expect("a decision is about a live run")
    }

    pub(crate) fn set_capacities(&mut self, scheduler: &Scheduler, time: Time) {
        for (capacity, (_, now)) in self
            .capacities
            .iter_mut()
            .zip(scheduler.partitions())
            .filter(|(old, new)| old.now != new.1)
        {
            let lasted = time - std::mem::replace(&mut capacity.since, time);
            capacity.past.push((std::mem::replace(&mut capacity.now, now), lasted));
        }
    }

    pub(crate) fn admit(&mut self, index: usize, id: JobId, now: Time) {
        let record = &mut self.jobs[index];
        let waiting = TaskRecord { waited: 0, phase: Phase::Waiting(now), has_run: false };
        let groups = record.job.spec.tasks.iter().map(|task| vec![waiting; task.count as usize]);
        record.groups = groups.map(|tasks| Group { tasks, ..Group::default() }).collect();
        record.counts.submitted = record.groups.iter().map(|group| group.tasks.len() as u64).sum();
        record.state = JobState::Live;
        self.steps_done += record.counts.submitted;
        self.by_id.insert(id, index);
    }

    pub(crate) fn reject(&mut self, index: usize, error: Error) {
        self.jobs[index].state = JobState::Rejected(error);
    }

    pub(crate) fn cancel(&mut self, name: &str, now: Time) {
        let record = &mut self.jobs[self.by_name[name]];
        if matches!(record.state, JobState::NotSubmitted(_) | JobState::Live) {
            (record.state, record.cancelled_at) = (JobState::Cancelled, Some(now));
        }
    }

    /// Returns how long the run will take.
    pub(crate) fn start(&mut self, placed: &Placed, now: Time) -> Option<Duration> {
        let (task, record) = (placed.task, &mut self.jobs[self.by_id[&placed.task.job]]);
        let own = &mut record.groups[task.group as usize].tasks[task.index as usize];
        if let Phase::Waiting(since) = std::mem::replace(&mut own.phase, Phase::Running) {
            own.waited += (now - since).as_millis() as u64;
        }
        own.has_run = true;
        record.counts.running += 1;
        record.counts.borrowed += u64::from(placed.borrowed);
        let place = (placed.partition, placed.borrowed);
        let id = placed.run;
        self.runs.resize_with(self.runs.len().max(id.slot() + 1), || None);
        self.runs[id.slot()] =
            Some(Run { id, task, node: placed.node, place, started: now, in_place_since: now });
        let duration = record.job.durations[task.group as usize]?;
        Some(duration.saturating_sub(self.saved.get(&task).copied().unwrap_or_default()))
    }

    pub(crate) fn move_run(
        &mut self,
        id: RunId,
        partition: PartitionId,
        borrowed: bool,
        now: Time,
    ) {
        let Some(run) = &mut self.runs[id.slot()] else { return };
        let record = &mut self.jobs[self.by_id[&run.task.job]];
        record.groups[run.task.group as usize].credit(run, now);
        record.counts.borrowed =
            record.counts.borrowed + u64::from(borrowed) - u64::from(run.place.1);
        (run.place, run.in_place_since) = ((partition, borrowed), now);
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn end(&mut self, id: RunId, outcome: Outcome, now: Time) {
        let Some(run) = self.runs[id.slot()].take() else { return };
        let record = &mut self.jobs[self.by_id[&run.task.job]];
        let (group, counts) = (&mut record.groups[run.task.group as usize], &mut record.counts);
        group.credit(&run, now);
        counts.running -= 1;
        counts.borrowed -= u64::from(run.place.1);
        group.tasks[run.task.index as usize].phase = match outcome {
            Outcome::Cancelled => Phase::Cancelled,
            Outcome::Finished => {
                counts.finished += 1;
                self.steps_done += 1;
                Phase::Finished
            }
            Outcome::Evicted(_) | Outcome::Lost => {
                let is_eviction = u64::from(outcome != Outcome::Lost);
                counts.evicted += is_eviction;
                counts.lost += 1 - is_eviction;
                group.evictions += is_eviction;
                let ran = (now - run.started).as_millis();
                let unsaved =
                    record.job.spec.checkpoint.map_or(ran, |period| ran % period.as_millis());
                group.wasted += unsaved;
                if unsaved < ran {
                    *self.saved.entry(run.task).or_default() +=
                        Duration::from_millis((ran - unsaved) as u64);
                }
                Phase::Waiting(now)
            }
            _ => unreachable!("the simulation does not count {outcome:?}"),
        };
        if counts.finished == counts.submitted {
            record.state = JobState::Finished;
        }
    }

    /// Credits the runs that have not ended with their time up to `end`.
    pub(crate) fn close(&mut self, end: Time) {
        for run in self.runs.iter().flatten() {
            self.jobs[self.by_id[&run.task.job]].groups[run.task.group as usize].credit(run, end);
        }
    }
}

impl Group {
    fn credit(&mut self, run: &Run, until: Time) {
        let millis = (until - run.in_place_since).as_millis();
        match self.ran.binary_search_by_key(&run.place, |(place, _)| *place) {
            Ok(at) => self.ran[at].1 += millis,
            Err(at) => self.ran.insert(at, (run.place, millis)),
        }
    }
}
