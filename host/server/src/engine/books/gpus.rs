//! The scheduler gives each run certain GPUs of its node. A driver's cluster only counts them.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::Resources;

use super::Books;
use crate::error::Result;
use crate::model::{Job, Run, Task};

pub(super) const GPU: &str = "gpu";

pub(super) fn count(resources: &Resources) -> usize {
    resources.get(GPU).and_then(|it| it.to_units(1)?.try_into().ok()).unwrap_or(0)
}

impl Books<'_> {
    /// Gives each run of a job as many as it asks for. It keeps those that it names, if it can. The
    /// nodes must have room, and the job is to take the place of `old`.
    pub(super) fn number_gpus(&self, job: &mut Job, old: Option<&Job>) -> Result<()> {
        if job.spec.tasks.iter().all(|task| count(&task.resources) == 0) {
            job.tasks.iter_mut().flatten().filter_map(run_mut).for_each(|run| run.gpus.clear());
            return Ok(());
        }
        let scheduler = &self.0.cluster.scheduler;
        let mut free = BTreeMap::<String, BTreeSet<u16>>::new();
        for (_, _, task) in job.each_task() {
            if let Some(run) = task.run().filter(|run| !free.contains_key(&run.node)) {
                free.insert(
                    run.node.clone(),
                    scheduler.free_gpus(self.0.node_id(&run.node)?).collect(),
                );
            }
        }
        for run in old.iter().flat_map(|old| old.each_task()).filter_map(|(_, _, task)| task.run())
        {
            free.entry(run.node.clone()).or_default().extend(&run.gpus);
        }
        for keeps_own in [true, false] {
            for (tasks, spec) in job.tasks.iter_mut().zip(&job.spec.tasks) {
                for run in tasks.iter_mut().filter_map(run_mut) {
                    let (free, wanted) =
                        (free.entry(run.node.clone()).or_default(), count(&spec.resources));
                    if keeps_own {
                        run.gpus.truncate(wanted);
                        run.gpus.retain(|gpu| free.remove(gpu));
                    } else {
                        let lacking = wanted - run.gpus.len();
                        run.gpus.extend(std::iter::from_fn(|| free.pop_first()).take(lacking));
                    }
                }
            }
        }
        Ok(())
    }
}

fn run_mut(task: &mut Task) -> Option<&mut Run> {
    if let Task::Running(run) = task { Some(std::sync::Arc::make_mut(run)) } else { None }
}
