//! Where a job's tasks are, and waiting for that to change.

use std::sync::Arc;

use tokio::sync::watch;

use super::Engine;
use super::jobs::Found;
use crate::access::Caller;
use crate::api::{self, Devices, Info};
use crate::clock::seconds;
use crate::error::Result;
use crate::model::{Job, Task};

/// A job's info, for those who wait for the next. Dropping it wakes them.
pub(super) struct Watch {
    info: Arc<Info>,
    changed: watch::Sender<()>,
}

impl Engine {
    /// The receiver wakes at the next change.
    pub(crate) fn info(
        &mut self,
        caller: &Caller,
        name: &str,
    ) -> Result<(Arc<Info>, Option<watch::Receiver<()>>)> {
        let Found { summary, record, .. } = self.read_job(caller, name)?;
        let Some((name, job)) = self.model.jobs.get_key_value(name) else {
            let metadata = heddle_scenario::requests::job(&record.json)?.metadata;
            return Ok((new_info(summary, metadata.as_deref(), Vec::new()).into(), None));
        };
        if !self.watches.contains_key(name) {
            let info = new_info(summary, job.metadata.as_deref(), self.describe_tasks(name)).into();
            self.watches.insert(name.clone(), Watch { info, changed: watch::Sender::new(()) });
        }
        let watch = &self.watches[name];
        Ok((watch.info.clone(), Some(watch.changed.subscribe())))
    }

    /// Keeps no info that nobody waits on.
    pub(super) fn drop_idle_watches(&mut self) {
        self.watches.retain(|_, watch| !watch.changed.is_closed());
    }

    /// For a live job.
    pub(crate) fn describe_tasks(&self, name: &str) -> Vec<api::Task> {
        let job = &self.model.jobs[name];
        let is_running_gang = job.is_running_gang();
        let describe = |(group, index, task)| api::Task {
            joining: is_running_gang && matches!(task, &Task::Pending(_)),
            ..self.describe_task(job, group, index, task)
        };
        job.each_task().map(describe).collect()
    }

    fn describe_task(&self, job: &Job, group: u32, index: u32, task: &Task) -> api::Task {
        let (spec, run) = (&job.spec.tasks[group as usize], task.run());
        let address = |node: &String| {
            self.files.layers(&self.model, node).label("address").unwrap_or(node).clone()
        };
        api::Task {
            name: spec.name.clone(),
            index,
            state: task.state().into(),
            joining: false,
            tags: spec.tags.clone(),
            node: run.map(|run| run.node.clone()),
            address: run.map(|run| address(&run.node)),
            run: run.map(|run| run.id),
            borrowed: run.map(|run| run.is_loan),
            devices: run.and_then(|run| Devices::new(&run.gpus)),
            eviction: run
                .and_then(|run| run.eviction)
                .map(|it| api::Eviction { reason: it.reason.code().into(), due: seconds(it.due) }),
        }
    }
}

fn new_info(job: api::Job, metadata: Option<&str>, tasks: Vec<api::Task>) -> Info {
    let metadata = metadata
        .and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_else(|| serde_json::json!({}));
    Info { job: job.name, revision: job.revision, state: job.state, metadata, tasks }
}
