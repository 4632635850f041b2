//! The effective queue tree, and whether its guarantees add up.

use heddle_units::{Quantity, Share};

use crate::ids::{AccountId, PartitionId, QueueId};
use crate::resources::Amounts;
use crate::{Error, Order, Portion, Resources, Scheduler};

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
    /// Whether it refuses jobs, because it or a queue above it is stopped.
    pub stopped: bool,
    /// Its own cap on running jobs.
    pub max_running_jobs: Option<u32>,
    /// Its own list of who may submit.
    pub users: Option<Vec<String>>,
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

impl Scheduler {
    /// Every queue, parents before their children.
    pub fn queues(&mut self) -> Vec<QueueReport> {
        self.apply_new_topology();
        (1..self.queues.all.len()).map(|id| self.report_queue(QueueId::at(id))).collect()
    }

    fn report_queue(&mut self, id: QueueId) -> QueueReport {
        let mut bounds = Vec::new();
        let is_leaf = self.queues[id].children.is_empty();
        for partition in (0..self.partitions.len()).map(PartitionId::at) {
            let (name, config) =
                (self.partition_name(partition).to_owned(), &self.queues[id].config);
            let allowances =
                [Some(&config.guarantee), Some(&config.limit), config.user_limit.as_ref()];
            if allowances
                .into_iter()
                .flatten()
                .all(|allowance| allowance.in_partition(&name).is_none())
            {
                continue;
            }
            let user = self.task_account(partition, id, "");
            let own = self.accounts.of_queue(user);
            let user_limit = (is_leaf && user != own).then(|| self.effective_limit(user));
            let entry = QueueBounds {
                partition: name,
                guarantee: self.kinds.to_resources(&self.accounts[own].guarantee),
                limit: self.kinds.to_resources(&self.effective_limit(own)),
                user_limit: user_limit.map(|it| self.kinds.to_resources(&it)).unwrap_or_default(),
            };
            if [&entry.guarantee, &entry.limit, &entry.user_limit].iter().any(|it| !it.is_empty()) {
                bounds.push(entry);
            }
        }
        let queue = &self.queues[id];
        QueueReport {
            path: queue.path.clone(),
            is_leaf,
            weight: queue.config.weight,
            order: queue.config.order.unwrap_or_default(),
            preempt: queue.preempts(),
            preemptible: queue.config.preemptible != Some(false),
            stopped: self.queues.chain(id).any(|above| self.queues[above].config.stopped),
            max_running_jobs: queue.config.max_running_jobs,
            users: queue.config.users.clone(),
            partitions: queue.config.partitions.clone(),
            default_partition: queue.default_partition().to_owned(),
            bounds,
        }
    }

    /// The account's own limit, where none above it is tighter.
    fn effective_limit(&self, account: AccountId) -> Amounts {
        let above = |resource| {
            self.accounts
                .chain(account)
                .filter_map(move |id| self.accounts[id].limit.find(resource))
        };
        self.accounts[account]
            .limit
            .iter()
            .map(|(id, own)| (id, above(id).fold(own, i64::min)))
            .collect()
    }

    /// Refuses guarantees that cannot all be kept, given the nodes that are up. The error's culprit
    /// is the path of the queue whose guarantee is one too many.
    pub fn check_guarantees(&mut self) -> Result<(), Error> {
        self.check_levels(true)
    }

    /// The part of [`Self::check_guarantees`] that no further node could mend.
    pub fn check_guaranteed_shares(&mut self) -> Result<(), Error> {
        self.check_levels(false)
    }

    fn check_levels(&mut self, with_amounts: bool) -> Result<(), Error> {
        self.apply_new_topology();
        for parent in (0..self.queues.all.len()).map(QueueId::at) {
            for partition in (0..self.partitions.len()).map(PartitionId::at) {
                self.check_children(parent, partition, with_amounts)?;
            }
        }
        Ok(())
    }

    fn check_children(
        &mut self,
        parent: QueueId,
        partition: PartitionId,
        with_amounts: bool,
    ) -> Result<(), Error> {
        let name = self.partition_name(partition).to_owned();
        let (mut sum, mut shares) = (Amounts::default(), None::<Share>);
        for child in self.queues[parent].children.clone() {
            let queue = &self.queues[child];
            let path = queue.path.clone();
            let refuse = |cause| {
                Err(Error::invalid(&path, format!("the guarantee of `{path}` in `{name}` {cause}")))
            };
            match queue.config.guarantee.in_partition(&name) {
                Some(_)
                    if queue.config.guarantee.by_partition.contains_key(&name)
                        && !queue.may_call_home(&name) =>
                {
                    return refuse(
                        "is of no use, since the queue may not call that partition home".into(),
                    );
                }
                // They divide what there is, so they always add up.
                _ if self.queues.rule == crate::Guarantees::Yarn => continue,
                Some(Portion::Share(share)) if queue.may_call_home(&name) => {
                    shares = shares.map_or(Some(*share), |sum| sum.checked_add(*share));
                    if shares.is_none() {
                        return refuse("brings the shares of that level to more than 100%".into());
                    }
                }
                Some(_) => {}
                None => continue,
            }
            let (own, above) = (
                self.queue_account(Some(partition), child),
                self.queue_account(Some(partition), parent),
            );
            let (whole, owner) = match self.queues[parent].parent {
                None => (&self.partitions[partition].capacity, "the partition has".to_owned()),
                Some(_) => (
                    &self.accounts[above].guarantee,
                    format!("`{}` is guaranteed", self.queues[parent].path),
                ),
            };
            let own = &self.accounts[own];
            sum.add_times(&own.guarantee, 1);
            for (id, units) in own.guarantee.iter().filter(|_| with_amounts) {
                let show =
                    |units| format!("{} {}", self.kinds.quantity(id, units), self.kinds.name(id));
                if sum.get(id) > whole.get(id) {
                    let (sum, whole) = (show(sum.get(id)), show(whole.get(id)));
                    return refuse(format!("brings that level to {sum}, but {owner} {whole}"));
                }
                if let Some(limit) = own.limit.find(id).filter(|limit| units > *limit) {
                    return refuse(format!(
                        "is {}, above its limit of {}",
                        show(units),
                        show(limit)
                    ));
                }
            }
        }
        Ok(())
    }
}
