//! Tells the scheduler of a live job through `reconcile`, as it is or with one change.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use heddle_core::{Decision, JobId, JobSpec, Outcome, RunId, TaskId, TaskStatus};

use crate::driver::Driver;
use crate::gangs::is_rigid;
use crate::model::Task;
use crate::resume::NewIds;

/// How the driver's account of a job differs from what the scheduler knows.
#[derive(Debug, Default)]
struct Difference {
    spec: Option<JobSpec>,
    /// Runs that go on, but are given without their ids.
    unnamed_runs: Vec<RunId>,
    dropped_run: Option<RunId>,
    /// A pending task that is given as finished.
    dropped_task: Option<Task>,
    added_task: Option<Task>,
}

impl Driver {
    /// Needs a scheduler that has nothing more to decide.
    pub(crate) fn reconcile_unchanged(&mut self, job: JobId) {
        self.note("reconciled unchanged");
        let next_wake = self.scheduler.next_wake();
        self.reconcile(job, &Difference::default());
        assert_eq!(self.scheduler.next_wake(), next_wake, "an unchanged job moves a timer");
        assert_eq!(self.scheduler.decide(), [], "an unchanged job leads to decisions");
    }

    /// Makes a few changes in a row, with no decisions in between.
    pub(crate) fn reconcile_changed(&mut self, job: JobId) {
        for _ in 0..self.disruptions.rng.u32(1..5) {
            if self.model.live_jobs().contains(&job) {
                self.reconcile_one_change(job);
            }
        }
    }

    /// Enters one run of a gang under notice anew. Such gangs are too rare to leave this to chance.
    pub(crate) fn rejoin_gang_under_notice(&mut self) {
        let runs = self.model.runs.iter();
        let noticed = runs.filter(|(_, run)| run.allocation.job.gang && run.notice.is_some());
        let Some((&id, run)) = self.disruptions.rng.choice(Vec::from_iter(noticed)) else { return };
        let job = run.allocation.task.0;
        if self.model.runs_of(job).len() > 1 {
            self.note("joined a gang under notice");
        }
        self.say(|_| format!("{id:?} is given without its id"));
        self.reconcile(job, &Difference { unnamed_runs: vec![id], ..Difference::default() });
        self.check_books();
    }

    fn reconcile_one_change(&mut self, job: JobId) {
        let Some((what, difference)) = self.pick_difference(job) else { return };
        self.say(|_| format!("{what}: {difference:?}"));
        self.note(what);
        if let Some(spec) = &difference.spec {
            self.replace_spec(job, spec.clone());
        }
        self.change_pending_tasks(job, &difference);
        self.reconcile(job, &difference);
        self.model.end_shields();
    }

    /// Returns its name in the coverage too. `None` if the job has nothing to change in that way.
    fn pick_difference(&mut self, job: JobId) -> Option<(&'static str, Difference)> {
        let rng = &mut self.disruptions.rng;
        let mut spec = JobSpec::clone(&self.model.jobs[&job]);
        let mut runs = self.model.runs_of(job);
        let mut difference = Difference::default();
        // Only `update_job` resizes such gangs here, since the model knows no other way to age their tasks.
        let is_plain = !spec.gang || (is_rigid(&spec) && !spec.is_growing);
        let what = match rng.u32(0..6) {
            _ if self.model.out_of_time.contains(&job) => return None,
            2..=4 if !is_plain => return None,
            0 => {
                spec.created = spec.created + Duration::from_secs(1);
                difference.spec = Some(spec);
                "reconciled with a new place in line"
            }
            // The model does not follow a run whose workload changes under a trust policy.
            1 if !self.generator.has_trust => {
                spec.tags = if spec.tags.is_empty() { vec!["hot".into()] } else { Vec::new() };
                difference.spec = Some(spec);
                "reconciled with new tags"
            }
            2 => {
                let group = rng.usize(..spec.tasks.len());
                difference.added_task = Some((job, group as u32, spec.tasks[group].count));
                spec.tasks[group].count += 1;
                difference.spec = Some(spec);
                "reconciled with a task added"
            }
            3 => {
                let own = self.model.pending.keys().filter(|task| task.0 == job);
                let mut pending = Vec::from_iter(own);
                if rng.bool() {
                    // The first is the likeliest to have room held or reserved.
                    pending.truncate(1);
                }
                difference.dropped_task = Some(*rng.choice(pending)?);
                "reconciled with a task dropped"
            }
            4 => {
                difference.dropped_run = Some(rng.choice(runs)?);
                "reconciled with a run dropped"
            }
            _ => {
                let surely_unnamed = *rng.choice(&runs)?;
                runs.retain(|run| *run == surely_unnamed || rng.bool());
                difference.unnamed_runs = runs;
                "reconciled without an id"
            }
        };
        Some((what, difference))
    }

    fn replace_spec(&mut self, job: JobId, spec: JobSpec) {
        let spec = Rc::new(spec);
        let running = self.model.runs.values_mut().map(|run| &mut run.allocation);
        for allocation in running.chain(&mut self.model.held) {
            if allocation.task.0 == job {
                allocation.job = spec.clone();
            }
        }
        if spec.tags != self.model.jobs[&job].tags {
            self.model.doubt_loans(|run| run.allocation.task.0 == job);
        }
        self.model.jobs.insert(job, spec);
    }

    fn change_pending_tasks(&mut self, job: JobId, difference: &Difference) {
        let model = &mut self.model;
        if let Some(task) = difference.dropped_task {
            model.pending.remove(&task);
        }
        if let Some(task) = difference.added_task {
            model.pending.insert(task, model.now);
        }
        // Half of the dropped runs have finished, and the tasks of the others wait again.
        if let Some(run) = difference.dropped_run
            && self.disruptions.rng.bool()
        {
            model.pending.insert(model.runs[&run].allocation.task, model.now);
        }
        if model.core_of(job).is_empty() {
            return;
        }
        // A gang is as old as its oldest task, or as the end of its last run.
        let mut ages = Vec::from_iter(model.pending.iter_mut().filter(|(task, _)| task.0 == job));
        let Some(oldest) = ages.iter().map(|(_, since)| **since).min() else { return };
        for (_, since) in &mut ages {
            **since = if difference.dropped_run.is_some() { model.now } else { oldest };
        }
    }

    fn reconcile(&mut self, job: JobId, difference: &Difference) {
        let statuses = self.statuses(job, difference);
        let status = |group, index| {
            statuses.get(&(job, group, index)).cloned().unwrap_or(TaskStatus::Finished)
        };
        let reconciled = self.scheduler.reconcile(&self.model.jobs[&job], status).unwrap();
        self.scheduler.audit().unwrap();
        assert_eq!(reconciled.job, job);

        let mut new_ids = NewIds::default();
        let mut runs = BTreeMap::from_iter(reconciled.runs);
        for old_id in self.model.runs_of(job) {
            let id = runs.remove(&task_id(self.model.runs[&old_id].allocation.task));
            if difference.unnamed_runs.contains(&old_id) {
                new_ids.runs.insert(old_id, id.expect("a run without an id is entered anew"));
            } else if difference.dropped_run == Some(old_id) {
                assert_eq!(id, None, "a dropped run goes on");
            } else {
                assert_eq!(id, Some(old_id), "a run has lost its id");
            }
        }
        assert!(runs.is_empty(), "{runs:?} were not given");

        let released = self.holds_to_release(job, difference);
        self.model.keep_graces_of_victims(&released);
        if !new_ids.runs.is_empty() {
            self.adopt_resumed_runs(&new_ids);
        }
        self.check_consequences(difference, &new_ids, released);
        for allocation in &self.model.held {
            let node = self.scheduler.held_node(task_id(allocation.task));
            assert_eq!(node, Some(self.node_id(allocation.node)), "a hold is lost");
        }
    }

    /// Those of the tasks that have not finished.
    fn statuses(&self, job: JobId, difference: &Difference) -> BTreeMap<Task, TaskStatus> {
        let mut statuses = BTreeMap::new();
        for (task, since) in self.model.pending.iter().filter(|(task, _)| task.0 == job) {
            statuses.insert(*task, TaskStatus::Pending(*since));
        }
        for id in self.model.runs_of(job) {
            let run = &self.model.runs[&id];
            let mut resumed = self.model.resumed_run(run, self.node_id(run.allocation.node));
            if !difference.unnamed_runs.contains(&id) {
                resumed.id = Some(id);
            }
            if difference.dropped_run != Some(id) {
                statuses.insert(run.allocation.task, TaskStatus::Running(resumed));
            }
        }
        statuses
    }

    /// The held tasks that are no longer one whole unit.
    fn holds_to_release(&self, job: JobId, difference: &Difference) -> Vec<Task> {
        let has_new_size = difference.added_task.is_some() || difference.dropped_task.is_some();
        let mut held = self.model.held_tasks_of(job);
        if !(self.model.jobs[&job].gang && has_new_size) {
            held.retain(|task| difference.dropped_task == Some(*task));
        }
        held
    }

    /// Exactly the runs and holds end that must, and no notice changes.
    fn check_consequences(&mut self, difference: &Difference, new_ids: &NewIds, holds: Vec<Task>) {
        let mut runs_to_end = difference.unnamed_runs.clone();
        runs_to_end.extend(difference.dropped_run);
        let mut ended = Vec::new();
        let mut released = Vec::new();
        for decision in self.scheduler.take_consequences() {
            match decision {
                Decision::Ended { run, outcome: Outcome::Cancelled, .. } => {
                    ended.push(run);
                    if let Some(&new_id) = new_ids.runs.get(&run) {
                        let replaced = self.model.run(new_id).allocation.clone();
                        self.model.come_nearer(&replaced);
                        continue;
                    }
                }
                Decision::Released { task, .. } => {
                    released.push((task.job, task.group, task.index))
                }
                Decision::Reserved { .. } => self.note("reserved room passed on"),
                Decision::Unreserved { .. } if difference.may_move_a_reservation() => {}
                _ => panic!("{decision:?} does not follow from {difference:?}"),
            }
            self.take(decision);
        }
        ended.sort_unstable();
        assert_eq!(ended, runs_to_end, "the runs that end");
        assert_eq!(released, holds, "the holds that end");
    }
}

impl Difference {
    fn may_move_a_reservation(&self) -> bool {
        self.spec.is_some() || self.dropped_task.is_some() || self.dropped_run.is_some()
    }
}

fn task_id((job, group, index): Task) -> TaskId {
    TaskId::new(job, group, index)
}
