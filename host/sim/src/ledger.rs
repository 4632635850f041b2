//! What each task has done, kept from the scheduler's decisions alone.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use heddle_core::{
    Error, JobId, NodeId, Outcome, PartitionId, Placed, Resources, RunId, Scheduler, TaskId, Time,
};
use heddle_scenario::{JobRef, Scenario};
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
    /// It has ended, and some of its tasks have reached its time limit.
    TimedOut,
}

/// A [`JobState`] in a third of the room, since every job has one.
#[derive(PartialEq, Eq)]
pub(crate) enum Stage {
    NotSubmitted,
    Rejected(Box<Error>),
    Live,
    Finished,
    /// Its tasks ceased to wait at this time.
    Cancelled(Time),
    TimedOut,
}

pub(crate) struct JobRecord<'a> {
    pub(crate) job: JobRef<'a>,
    pub(crate) stage: Stage,
    pub(crate) counts: Counts,
    /// When the scheduler took it.
    admitted_at: Option<Time>,
    /// Empty until one of its tasks stops waiting, which keeps a long backlog small.
    groups: Box<[Group]>,
}

impl JobRecord<'_> {
    pub(crate) fn state(&self) -> JobState {
        match &self.stage {
            Stage::NotSubmitted => JobState::NotSubmitted(self.job.submit()),
            Stage::Rejected(error) => JobState::Rejected(Error::clone(error)),
            Stage::Live => JobState::Live,
            Stage::Finished => JobState::Finished,
            Stage::Cancelled(_) => JobState::Cancelled,
            Stage::TimedOut => JobState::TimedOut,
        }
    }

    /// Empty unless the scheduler has taken the job.
    pub(crate) fn groups(&self) -> Cow<'_, [Group]> {
        if self.groups.is_empty() {
            Cow::Owned(self.waiting_groups())
        } else {
            Cow::Borrowed(&self.groups)
        }
    }

    pub(crate) fn has_placed_tasks(&self) -> bool {
        !self.groups.is_empty()
    }

    /// The groups as they are when the scheduler takes the job.
    fn waiting_groups(&self) -> Vec<Group> {
        let Some(since) = self.admitted_at else { return Vec::new() };
        let waiting = TaskRecord { waited: 0, phase: Phase::Waiting(since), has_run: false };
        let groups = self.job.tasks().iter().map(|task| vec![waiting; task.count as usize]);
        groups.map(|tasks| Group { tasks: tasks.into(), ..Group::default() }).collect()
    }

    fn task_mut(&mut self, task: TaskId) -> &mut TaskRecord {
        if self.groups.is_empty() {
            self.groups = self.waiting_groups().into();
        }
        &mut self.groups[task.group as usize].tasks[task.index as usize]
    }

    /// How many of its tasks have never been placed.
    pub(crate) fn never_ran(&self) -> u64 {
        let all: u64 = self.job.tasks().iter().map(|task| u64::from(task.count)).sum();
        all - self.groups.iter().map(|group| u64::from(group.have_run)).sum::<u64>()
    }

    pub(crate) fn pending(&self) -> u64 {
        let Counts { submitted, running, finished, timed_out, .. } = self.counts;
        if self.stage == Stage::Live { submitted - running - finished - timed_out } else { 0 }
    }

    fn end_if_done(&mut self) {
        let Counts { submitted, finished, timed_out, .. } = self.counts;
        if finished + timed_out == submitted {
            self.stage = if timed_out > 0 { Stage::TimedOut } else { Stage::Finished };
        }
    }
}

/// Numbers of one job's tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) submitted: u64,
    pub(crate) running: u64,
    pub(crate) borrowed: u64,
    pub(crate) finished: u64,
    pub(crate) timed_out: u64,
    pub(crate) evicted: u64,
    pub(crate) lost: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Group {
    pub(crate) tasks: Box<[TaskRecord]>,
    /// How many of `tasks` have been placed at least once.
    pub(crate) have_run: u32,
    pub(crate) evictions: u64,
    /// Milliseconds of runs that were evicted or lost, since their last checkpoints.
    pub(crate) wasted: u128,
    /// In the order of their places.
    pub(crate) stays: Vec<Stay>,
}

/// What one group's runs have had of one place.
#[derive(Clone)]
pub(crate) struct Stay {
    pub(crate) partition: PartitionId,
    pub(crate) is_loan: bool,
    /// How many were still there when the ledger was closed.
    pub(crate) running: u32,
    pub(crate) millis: u128,
}

#[derive(Clone, Copy)]
pub(crate) struct TaskRecord {
    /// In milliseconds, without the present wait.
    pub(crate) waited: u64,
    pub(crate) phase: Phase,
    has_run: bool,
}

impl TaskRecord {
    fn stop_waiting(&mut self, phase: Phase, now: Time) {
        if let Phase::Waiting(since) = std::mem::replace(&mut self.phase, phase) {
            self.waited += (now - since).as_millis() as u64;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Waiting(Time),
    Running,
    Finished,
    TimedOut,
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
    /// Built on first use, since most runs look up no job by its name.
    /// It owns the names, or the cell would make `Simulation` invariant in its lifetime.
    by_name: OnceLock<FxHashMap<Box<str>, usize>>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(scenario: &'a Scenario, scheduler: &Scheduler) -> Self {
        let record = |job: JobRef<'a>| JobRecord {
            job,
            stage: Stage::NotSubmitted,
            counts: Counts::default(),
            admitted_at: None,
            groups: Box::default(),
        };
        let groups = scenario.job_refs().flat_map(|job| job.tasks().iter().zip(job.durations()));
        Self {
            jobs: scenario.job_refs().map(record).collect(),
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
            by_name: OnceLock::new(),
        }
    }

    fn by_name(&self) -> &FxHashMap<Box<str>, usize> {
        self.by_name.get_or_init(|| {
            self.jobs.iter().map(|record| record.job.name().into()).zip(0..).collect()
        })
    }

    pub(crate) fn job(&self, name: &str) -> Option<&JobRecord<'a>> {
        self.by_name().get(name).map(|index| &self.jobs[*index])
    }

    pub(crate) fn job_of(&self, task: TaskId) -> &JobRecord<'a> {
        &self.jobs[self.by_id[&task.job]]
    }

    /// The names of the job and the task.
    pub(crate) fn names(&self, task: TaskId) -> (&'a str, &'a str) {
        let job = self.job_of(task).job;
        (job.name(), &job.tasks()[task.group as usize].name)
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
        record.admitted_at = Some(now);
        record.counts.submitted = record.job.tasks().iter().map(|task| u64::from(task.count)).sum();
        record.stage = Stage::Live;
        self.steps_done += record.counts.submitted;
        self.by_id.insert(id, index);
    }

    pub(crate) fn reject(&mut self, index: usize, error: Error) {
        self.jobs[index].stage = Stage::Rejected(error.into());
    }

    pub(crate) fn cancel(&mut self, name: &str, now: Time) {
        let index = self.by_name()[name];
        let record = &mut self.jobs[index];
        if matches!(record.stage, Stage::NotSubmitted | Stage::Live) {
            record.stage = Stage::Cancelled(now);
        }
    }

    /// Returns how long the run will take.
    pub(crate) fn start(&mut self, placed: &Placed, now: Time) -> Option<Duration> {
        let (task, record) = (placed.task, &mut self.jobs[self.by_id[&placed.task.job]]);
        let own = record.task_mut(task);
        own.stop_waiting(Phase::Running, now);
        let is_first_run = !std::mem::replace(&mut own.has_run, true);
        record.groups[task.group as usize].have_run += u32::from(is_first_run);
        record.counts.running += 1;
        record.counts.borrowed += u64::from(placed.borrowed);
        let place = (placed.partition, placed.borrowed);
        let id = placed.run;
        if self.runs.len() <= id.slot() {
            self.runs.resize_with(id.slot() + 1, || None);
        }
        self.runs[id.slot()] =
            Some(Run { id, task, node: placed.node, place, started: now, in_place_since: now });
        let duration = record.job.durations()[task.group as usize]?;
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
            Outcome::TimedOut => {
                counts.timed_out += 1;
                self.steps_done +=
                    u64::from(record.job.durations()[run.task.group as usize].is_some());
                Phase::TimedOut
            }
            Outcome::Evicted(_) | Outcome::Lost => {
                let is_eviction = u64::from(outcome != Outcome::Lost);
                counts.evicted += is_eviction;
                counts.lost += 1 - is_eviction;
                group.evictions += is_eviction;
                let ran = (now - run.started).as_millis();
                let unsaved =
                    record.job.checkpoint().map_or(ran, |period| ran % period.as_millis());
                group.wasted += unsaved;
                if unsaved < ran {
                    *self.saved.entry(run.task).or_default() +=
                        Duration::from_millis((ran - unsaved) as u64);
                }
                Phase::Waiting(now)
            }
            _ => unreachable!("the simulation does not count {outcome:?}"),
        };
        record.end_if_done();
    }

    /// For a waiting task whose gang has reached its time limit.
    pub(crate) fn drop_task(&mut self, task: TaskId, now: Time) {
        let record = &mut self.jobs[self.by_id[&task.job]];
        let own = record.task_mut(task);
        own.stop_waiting(Phase::TimedOut, now);
        record.counts.timed_out += 1;
        record.end_if_done();
    }

    /// Credits the runs that have not ended with their time up to `end`.
    pub(crate) fn close(&mut self, end: Time) {
        for run in self.runs.iter().flatten() {
            let group = &mut self.jobs[self.by_id[&run.task.job]].groups[run.task.group as usize];
            group.credit(run, end).running += 1;
        }
    }
}

impl Group {
    fn credit(&mut self, run: &Run, until: Time) -> &mut Stay {
        let place = |stay: &Stay| (stay.partition, stay.is_loan);
        let at = self.stays.binary_search_by_key(&run.place, place).unwrap_or_else(|at| {
            let (partition, is_loan) = run.place;
            // Most groups run in one place, and `insert` alone would take room for four.
            self.stays.reserve_exact(1);
            self.stays.insert(at, Stay { partition, is_loan, running: 0, millis: 0 });
            at
        });
        let stay = &mut self.stays[at];
        stay.millis += (until - run.in_place_since).as_millis();
        stay
    }
}
