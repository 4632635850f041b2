//! Whether a queue can take over a job that runs. Otherwise work could start under one queue's limit,
//! move out, and start there again.

use std::collections::BTreeMap;

use super::{Ledger, When};
use crate::amounts::Amounts;
use crate::api::Error;
use crate::ids::{AccountId, JobId, PartitionId, QueueId};
use crate::world::World;

impl Ledger {
    pub(crate) fn check_move(
        &mut self,
        world: &World,
        id: JobId,
        to: QueueId,
    ) -> Result<(), Error> {
        let Some(job) = self.find_job(id) else { return Ok(()) };
        let queues = world.queues();
        let refuse = |queue: QueueId, cause: String| {
            Err(Error::InUse(format!("the queue `{}` {cause}", queues[queue].path)))
        };
        if job.active > 0 {
            for queue in queues.chain(to).filter(|it| queues.chain(job.queue).all(|old| old != *it))
            {
                let cap = queues[queue].config.max_running_jobs;
                if let Some(cap) = cap.filter(|cap| self.running_jobs(queue) >= *cap) {
                    return refuse(queue, format!("is at its `max-running-jobs` of {cap}"));
                }
            }
        }

        let user = job.user.as_deref().unwrap_or_default().to_owned();
        let mut by_partition = BTreeMap::<PartitionId, (AccountId, Amounts)>::new();
        for run in job.runs().map(|run| &self.run(run).allocation) {
            let sum =
                by_partition.entry(run.partition).or_insert((run.account, Amounts::default()));
            sum.1.add_all(run.request());
        }
        for (partition, (old, running)) in by_partition {
            let new = self.task_account(world, partition, to, &user);
            let accounts = self.accounts();
            for id in accounts.chain(new).filter(|id| !accounts.is_under(old, *id)) {
                let account = &accounts[id];
                for (resource, limit) in account.limit.iter() {
                    let more = running.get(resource);
                    if more > 0 && account.used(resource).at(When::Throughout) + more > limit {
                        let [more, limit] =
                            [more, limit].map(|it| world.resources().describe(resource, it));
                        let cause =
                            format!("has no room for the job's {more} under a limit of {limit}");
                        return refuse(account.queue, cause);
                    }
                }
            }
        }
        Ok(())
    }
}
