//! Where a job's tasks are, and waiting for that to change.

use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::Engine;
use crate::access::Caller;
use crate::api::{self, Devices, Info};
use crate::clock::seconds;
use crate::error::Result;
use crate::model::{Job, JobRecord, Task};

/// A job's view, for those who wait for the next. Dropping it wakes them.
pub(super) struct Watch {
    view: Arc<JobView>,
    changed: watch::Sender<()>,
}

/// A copy of a job that is quick to take. Its info is written out away from the engine, and only once.
pub(crate) struct JobView {
    pub(crate) summary: api::Job,
    record: Arc<JobRecord>,
    /// `None` once it has ended.
    live: Option<Job>,
    /// Those of its nodes, by their names.
    addresses: FxHashMap<String, String>,
    json: OnceLock<Bytes>,
}

impl Engine {
    /// The receiver wakes at the next change.
    pub(crate) fn watch_job(
        &mut self,
        caller: &Caller,
        name: &str,
    ) -> Result<(Arc<JobView>, Option<watch::Receiver<()>>)> {
        let found = self.read_job(caller, name)?;
        let Some((name, _)) = self.model.jobs.get_key_value(name) else {
            let (record, summary) = (self.record_of(&found)?, found.summary);
            let (addresses, json) = (FxHashMap::default(), OnceLock::new());
            return Ok((JobView { summary, record, live: None, addresses, json }.into(), None));
        };
        if !self.watches.contains_key(name) {
            let watch = Watch { view: self.job_view(name).into(), changed: watch::Sender::new(()) };
            self.watches.insert(name.clone(), watch);
        }
        let watch = &self.watches[name];
        Ok((watch.view.clone(), Some(watch.changed.subscribe())))
    }

    /// Keeps no view that nobody waits on.
    pub(super) fn drop_idle_watches(&mut self) {
        self.watches.retain(|_, watch| !watch.changed.is_closed());
    }

    /// For a live job.
    pub(crate) fn job_view(&self, name: &str) -> JobView {
        let job = &self.model.jobs[name];
        let mut addresses = FxHashMap::default();
        for run in job.tasks.iter().flatten().filter_map(Task::run) {
            if !addresses.contains_key(&run.node) {
                let address = self.files.layers(&self.model, &run.node).label("address");
                addresses.insert(run.node.clone(), address.unwrap_or(&run.node).clone());
            }
        }
        JobView {
            summary: job.summary(),
            record: job.record.clone(),
            live: Some(job.clone()),
            addresses,
            json: OnceLock::new(),
        }
    }
}

impl JobView {
    /// Whether [`Self::json`] would take long enough to hold up other requests on its thread.
    pub(crate) fn is_slow_to_write(&self) -> bool {
        let tasks: usize = self.live.iter().flat_map(|job| &job.tasks).map(Vec::len).sum();
        self.json.get().is_none() && (tasks > 100 || self.record.json.len() > 10_000)
    }

    /// That of its [`Info`].
    pub(crate) fn json(&self) -> Bytes {
        self.json.get_or_init(|| crate::to_json(&self.info()).into()).clone()
    }

    fn info(&self) -> Info {
        let metadata = match &self.live {
            Some(job) => job.metadata.as_deref().map(String::from),
            None => {
                heddle_scenario::requests::job(&self.record.json).ok().and_then(|it| it.metadata)
            }
        };
        let metadata = metadata.and_then(|json| serde_json::from_str(&json).ok());
        Info {
            job: self.summary.name.clone(),
            revision: self.summary.revision,
            state: self.summary.state,
            metadata: metadata.unwrap_or_else(|| serde_json::json!({})),
            tasks: self.describe_tasks(),
        }
    }

    pub(crate) fn describe_tasks(&self) -> Vec<api::Task> {
        let Some(job) = &self.live else { return Vec::new() };
        let is_running_gang = job.is_running_gang();
        let describe = |(group, index, task): (u32, u32, &Task)| {
            let (spec, run) = (&job.spec.tasks[group as usize], task.run());
            api::Task {
                name: spec.name.clone(),
                index,
                state: task.state().into(),
                joining: is_running_gang && matches!(task, Task::Pending(_)),
                tags: spec.tags.clone(),
                node: run.map(|run| run.node.clone()),
                address: run.map(|run| self.addresses[&run.node].clone()),
                run: run.map(|run| run.id),
                borrowed: run.map(|run| run.is_loan),
                devices: run.and_then(|run| Devices::new(&run.gpus)),
                eviction: run.and_then(|run| run.eviction).map(|eviction| api::Eviction {
                    reason: eviction.reason.code().into(),
                    due: seconds(eviction.due),
                }),
            }
        };
        job.each_task().map(describe).collect()
    }
}
