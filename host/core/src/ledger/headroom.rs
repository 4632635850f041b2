//! How much more a job could have, by which a framework decides what to ask for.

use std::collections::BTreeSet;

use super::{Job, Ledger, When};
use crate::amounts::Amounts;
use crate::ids::{AccountId, JobId, PartitionId};
use crate::world::World;

impl Ledger {
    /// Summed over the homes of its tasks.
    pub(crate) fn headroom(&mut self, world: &World, id: JobId) -> Amounts {
        let job = self.job(id);
        let queue = job.queue;
        let user = job.user.as_deref().unwrap_or_default().to_owned();
        let mut sum = Amounts::default();
        for home in homes(world, job) {
            let account = self.task_account(world, home, queue, &user);
            sum.add_all(&self.headroom_in(world, home, account));
        }
        sum
    }

    /// Lent room counts, since its owner can take it back.
    fn headroom_in(&self, world: &World, home: PartitionId, account: AccountId) -> Amounts {
        let accounts = self.accounts();
        let all = &accounts[accounts.of_partition(home).expect("it is above `account`")];
        let mut room = world.partition(home).capacity.clone();
        room.update(|resource, capacity| {
            let occupied = self.partition(home).occupied.get(resource);
            let mut left = capacity - occupied - all.home.get(resource).at(When::Later);
            for account in accounts.chain(account).map(|id| &accounts[id]) {
                if let Some(limit) = account.limit.find(resource) {
                    left = left.min(limit - account.used(resource).at(When::Throughout));
                }
            }
            left.max(0)
        });
        room
    }
}

/// Those of its other tasks, or while it has none, its master's, or else its queue's default.
fn homes(world: &World, job: &Job) -> BTreeSet<PartitionId> {
    let live = job.groups.iter().filter(|group| !group.is_idle()).map(|group| &group.shape.needs);
    for is_master in [false, true] {
        let of_kind = live.clone().filter(|needs| needs.is_master == is_master);
        let homes = BTreeSet::from_iter(of_kind.map(|needs| needs.home));
        if !homes.is_empty() {
            return homes;
        }
    }
    world.partition_named(world.queues()[job.queue].default_partition()).into_iter().collect()
}
