//! What open jobs ask for, and give back.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_core::{JobId, JobSpec, TaskSpec, Time};

use super::jobs::job_event;
use super::limits::Size;
use super::{Engine, Report};
use crate::access::{Caller, Right};
use crate::api::TaskRun;
use crate::error::{Error, Result};
use crate::model::{Job, JobRecord, Task};

/// A group takes room up to its highest index, which one task can keep in use long after the others.
const MAX_INDEXES: usize = 1_000_000;

/// How many tasks of one name are to wait, and what they need.
pub(crate) struct Request {
    pub(crate) tasks: TaskSpec,
    /// What `tasks` was read from.
    pub(crate) json: String,
}

impl Engine {
    /// Makes all the changes, or none.
    pub(crate) fn change_open_job(
        &mut self,
        caller: &Caller,
        name: &str,
        finished: Vec<TaskRun>,
        mut requests: Vec<Request>,
    ) -> Result<()> {
        let found = self.own_job(caller, name)?;
        let id = self.live_id(&found)?;
        self.cluster.scheduler.open_job(id)?;
        if requests.iter().any(|request| request.tasks.count > 0) {
            caller.require(Right::SubmitTo(&found.summary.queue))?;
        }
        for Request { tasks, .. } in &mut requests {
            self.settle_home(id, tasks)?;
            self.cluster.scheduler.open_job(id)?.check_request(tasks)?;
        }
        self.check_requests(name, &requests)?;

        for TaskRun { name: task, index, run } in finished {
            self.report_task(caller, &(name.to_owned(), task, index), Some(run), Report::Finished)?;
            self.take_consequences();
        }
        if !requests.is_empty() {
            self.log(job_event("updated", &self.model.jobs[name]));
        }
        // Withdrawals go first, so that the groups which they empty can be used again.
        requests.sort_by_key(|request| request.tasks.count > 0);
        for Request { tasks, json } in requests {
            self.request(id, tasks, Some(json), self.now())?;
        }
        Ok(())
    }

    /// Holds the job, as it would be, to the limits of a submission.
    fn check_requests(&mut self, name: &str, requests: &[Request]) -> Result<()> {
        let job = &self.model.jobs[name];
        let mut by_name = BTreeMap::new();
        for request in requests {
            if by_name.insert(request.tasks.name.as_str(), request).is_some() {
                let cause = format!("there are two requests for `{}`", request.tasks.name);
                return Err(Error::invalid(cause));
            }
        }
        let wanted: usize = requests.iter().map(|request| request.tasks.count as usize).sum();
        if wanted > 0 && job.tasks.iter().map(Vec::len).sum::<usize>() > MAX_INDEXES {
            return Err(Error::over_limit(format!(
                "the job is over the limit of {MAX_INDEXES} indexes, counted up to each group's last task"
            )));
        }
        let (record, spec) = with_requests(job, by_name);
        self.check_limits(&record, &spec, Some(Size::of(job)))?;
        Ok(self.cluster.scheduler.check_job_effort(&spec)?)
    }

    /// A group keeps its home when its queue's default changes.
    pub(super) fn settle_home(&self, id: JobId, tasks: &mut TaskSpec) -> Result<()> {
        if tasks.partition.is_some() {
            return Ok(());
        }
        let job = &self.model.jobs[&self.cluster.job_names[&id]];
        let mut groups = job.spec.tasks.iter().zip(&job.tasks);
        let live = groups.find(|(group, own)| group.name == tasks.name && !own.is_empty());
        tasks.partition = match live {
            Some((group, _)) => group.partition.clone(),
            None => Some(self.cluster.scheduler.home_of(&job.spec.queue, tasks)?.to_owned()),
        };
        Ok(())
    }

    /// For tasks that have their home. A driver's have no `json`, since they are not stored.
    pub(super) fn request(
        &mut self,
        id: JobId,
        tasks: TaskSpec,
        json: Option<String>,
        since: Time,
    ) -> Result<()> {
        let requested = self.cluster.scheduler.open_job(id)?.request(&tasks, since)?;
        let name = self.cluster.job_names[&id].clone();
        self.set_group(&name, requested.group, tasks, json);
        for index in requested.withdrawn {
            self.set_task(&name, requested.group, index, Task::Vacant);
        }
        for index in requested.added {
            self.set_task(&name, requested.group, index, Task::Pending(since));
        }
        self.take_consequences();
        Ok(())
    }

    pub(super) fn set_group(
        &mut self,
        name: &Arc<str>,
        group: u32,
        mut tasks: TaskSpec,
        json: Option<String>,
    ) {
        tasks.count = 0;
        let job = self.touch_job(name);
        if job.spec.tasks.get(group as usize) == Some(&tasks) {
            return;
        }
        let before = job.size();
        job.set_group(group, tasks, json);
        let after = job.size();
        self.job_bytes = self.job_bytes - before + after;
        self.batch.records.insert(name.clone());
    }
}

/// The job after some requests, with a `count` of each group's live tasks. It is only for measuring,
/// since the groups are not numbered as they will be.
fn with_requests(job: &Job, mut requests: BTreeMap<&str, &Request>) -> (JobRecord, JobSpec) {
    let mut record = JobRecord::clone(&job.record);
    let mut spec = JobSpec::clone(&job.spec);
    let mut empty = Vec::new();
    for ((group, tasks), number) in spec.tasks.iter_mut().zip(&job.tasks).zip(0..) {
        let running = tasks.iter().filter(|task| task.run().is_some()).count() as u32;
        group.count = tasks.iter().filter(|task| matches!(task, Task::Pending(_))).count() as u32;
        if let Some(request) = requests.remove(group.name.as_str()) {
            *group = request.tasks.clone();
            record.requests.insert(number, request.json.clone());
        } else if tasks.is_empty() {
            empty.push(number);
        }
        group.count += running;
    }
    empty.reverse();
    for request in requests.into_values() {
        let number = empty.pop().unwrap_or(spec.tasks.len() as u32);
        match spec.tasks.get_mut(number as usize) {
            Some(group) => *group = request.tasks.clone(),
            None => spec.tasks.push(request.tasks.clone()),
        }
        record.requests.insert(number, request.json.clone());
    }
    (record, spec)
}
