//! The effective queue tree, and whether its guarantees add up.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_units::{Quantity, Share};

use crate::amounts::Amounts;
use crate::api::{Error, Guarantees, Order, Portion, Resources};
use crate::ids::{PartitionId, QueueId};
use crate::ledger::Ledger;
use crate::world::{ROOT, World};

/// A queue, with what it inherits filled in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueReport {
    /// Its dotted path.
    pub path: String,
    /// Whether it takes jobs.
    pub is_leaf: bool,
    /// Its weight among its siblings.
    pub weight: Quantity,
    /// The order of its jobs.
    pub order: Order,
    /// Whether priority evicts in it.
    pub preempt: bool,
    /// Whether its tasks can be evicted to make room.
    pub preemptible: bool,
    /// How long its runs are safe from guarantees and priorities.
    pub min_runtime: Duration,
    /// Whether it refuses jobs, because it or a queue above it is stopped.
    pub stopped: bool,
    /// Its own cap on running jobs.
    pub max_running_jobs: Option<u32>,
    /// Its own list of who may submit.
    pub users: Option<Vec<String>>,
    /// Its own list of who may end and move others' jobs.
    pub admins: Vec<String>,
    /// Whether children are made for it from a template.
    pub has_template: bool,
    /// Whether it has been made from a template, and so is reported only while it has jobs.
    pub is_made: bool,
    /// The partitions that it may call home. `None` is all.
    pub partitions: Option<Vec<String>>,
    /// The home of a task that names none.
    pub default_partition: String,
    /// One entry for each partition in which it has a guarantee or a limit of its own.
    pub bounds: Vec<QueueBounds>,
}

/// A queue's guarantee and limits in one partition, given the nodes that are up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueBounds {
    /// The partition.
    pub partition: String,
    /// A resource left out is not guaranteed.
    pub guarantee: Resources,
    /// A resource left out is unlimited.
    pub limit: Resources,
    /// The limit of each user of a leaf.
    pub user_limit: Resources,
}

/// Every queue, parents before their children.
pub(crate) fn report_queues(world: &World, ledger: &mut Ledger) -> Vec<QueueReport> {
    let queues = world.queues();
    let in_use = queues.ids().filter(|id| *id != ROOT && !queues[*id].is_idle());
    in_use.map(|id| report_queue(world, ledger, id)).collect()
}

pub(crate) fn report_queue(world: &World, ledger: &mut Ledger, id: QueueId) -> QueueReport {
    let queues = world.queues();
    let queue = &queues[id];
    QueueReport {
        path: queue.path.clone(),
        is_leaf: queue.is_leaf(),
        weight: queue.config.weight,
        order: queue.config.order.unwrap_or_default(),
        preempt: queue.preempts(),
        preemptible: queue.is_preemptible(),
        min_runtime: queue.min_runtime(),
        stopped: queues.chain(id).any(|above| queues[above].config.stopped),
        max_running_jobs: queue.config.max_running_jobs,
        users: queue.config.users.clone(),
        admins: queue.config.admins.clone(),
        has_template: queue.has_template(),
        is_made: !queue.is_declared(),
        partitions: queue.config.partitions.clone(),
        default_partition: queue.default_partition().to_owned(),
        bounds: world
            .partition_ids()
            .filter_map(|partition| bounds(world, ledger, id, partition))
            .collect(),
    }
}

/// The paths of queues, each with a resource that it is bounded in and that no node has.
pub(crate) fn idle_bounds(world: &World) -> Vec<(String, String)> {
    let mut found = BTreeSet::new();
    for id in world.queues().ids() {
        let queue = &world.queues()[id];
        for portion in queue.config.allowances().flat_map(|(_, allowance)| allowance.portions()) {
            let names = match portion {
                Portion::Resources(resources) => Vec::from_iter(resources.keys()),
                Portion::Parts(parts) => Vec::from_iter(parts.keys()),
                _ => Vec::new(),
            };
            let absent = names.into_iter().filter(|name| !world.has_resource(name));
            found.extend(absent.map(|name| (queue.path.clone(), name.clone())));
        }
    }
    found.into_iter().collect()
}

/// `None` if the queue has no guarantee or limit of its own in the partition.
fn bounds(
    world: &World,
    ledger: &mut Ledger,
    id: QueueId,
    partition: PartitionId,
) -> Option<QueueBounds> {
    let name = world.partition_name(partition);
    let queue = &world.queues()[id];
    let config = &queue.config;
    let mut allowances = [&config.guarantee, &config.limit].into_iter().chain(&config.user_limit);
    if allowances.all(|allowance| allowance.in_partition(name).is_none()) {
        return None;
    }
    let of_user = ledger.task_account(world, partition, id, "");
    let accounts = ledger.accounts();
    let of_queue = accounts.of_queue(of_user);
    let limit_of = |account| {
        world.resources().to_resources(&accounts.within_limits(account, &accounts[account].limit))
    };
    let bounds = QueueBounds {
        partition: name.to_owned(),
        guarantee: world.resources().to_resources(&accounts[of_queue].guarantee),
        limit: limit_of(of_queue),
        user_limit: if queue.is_leaf() && of_user != of_queue {
            limit_of(of_user)
        } else {
            Resources::new()
        },
    };
    let is_unbounded =
        bounds.guarantee.is_empty() && bounds.limit.is_empty() && bounds.user_limit.is_empty();
    if is_unbounded { None } else { Some(bounds) }
}

/// How much of the guarantees to check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scrutiny {
    /// What no further node could mend.
    Shares,
    /// Also the amounts, given the nodes that are up.
    Amounts,
}

/// Refuses guarantees that cannot all be kept.
pub(crate) fn check_guarantees(
    world: &World,
    ledger: &mut Ledger,
    scrutiny: Scrutiny,
) -> Result<(), Error> {
    for parent in world.queues().ids() {
        for partition in world.partition_ids() {
            let mut level = Level { parent, partition, shares: None, amounts: Amounts::default() };
            for &child in &world.queues()[parent].children {
                if let Err(cause) = level.add(world, ledger, child, scrutiny) {
                    let path = &world.queues()[child].path;
                    let partition = world.partition_name(partition);
                    return Err(Error::invalid(
                        path,
                        format!("the guarantee of `{path}` in `{partition}` {cause}"),
                    ));
                }
            }
        }
    }
    Ok(())
}

/// The sum so far of the guarantees of one queue's children in one partition.
struct Level {
    parent: QueueId,
    partition: PartitionId,
    shares: Option<Share>,
    amounts: Amounts,
}

impl Level {
    fn add(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        child: QueueId,
        scrutiny: Scrutiny,
    ) -> Result<(), String> {
        let name = world.partition_name(self.partition);
        let queue = &world.queues()[child];
        let Some(portion) = queue.config.guarantee.in_partition(name) else { return Ok(()) };
        if queue.config.guarantee.by_partition.contains_key(name) && !queue.may_call_home(name) {
            return Err("is of no use, since the queue may not call that partition home".into());
        }
        if world.settings().guarantees == Guarantees::Yarn {
            // These divide what there is, so they always add up.
            return Ok(());
        }
        if let Portion::Share(share) = *portion
            && queue.may_call_home(name)
        {
            let sum = self.shares.map_or(Some(share), |sum| sum.checked_add(share));
            self.shares = Some(sum.ok_or("brings the shares of that level to more than 100%")?);
        }
        let own = ledger.queue_account(world, self.partition, child);
        let above = ledger.queue_account(world, self.partition, self.parent);
        if scrutiny == Scrutiny::Shares {
            return Ok(());
        }

        let (whole, owner) = if self.parent == ROOT {
            (&world.partition(self.partition).capacity, "the partition has".to_owned())
        } else {
            (
                &ledger.accounts()[above].guarantee,
                format!("`{}` is guaranteed", world.queues()[self.parent].path),
            )
        };
        let own = &ledger.accounts()[own];
        self.amounts.add_all(&own.guarantee);
        for (resource, units) in own.guarantee.iter() {
            let describe = |units| world.resources().describe(resource, units);
            if self.amounts.get(resource) > whole.get(resource) {
                let sum = describe(self.amounts.get(resource));
                return Err(format!(
                    "brings that level to {sum}, but {owner} {}",
                    describe(whole.get(resource))
                ));
            }
            if let Some(limit) = own.limit.find(resource).filter(|limit| units > *limit) {
                return Err(format!(
                    "is {}, above its limit of {}",
                    describe(units),
                    describe(limit)
                ));
            }
        }
        Ok(())
    }
}
