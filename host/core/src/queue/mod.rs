//! The queue tree, with inherited settings filled in.

mod accounts;
mod division;
mod mapping;
mod report;

use std::collections::BTreeMap;
use std::iter;

use rustc_hash::FxHashMap;

pub(crate) use self::accounts::{Account, Accounts};
pub use self::report::{QueueBounds, QueueReport};
use crate::ids::QueueId;
use crate::resources::Kinds;
use crate::{Config, DEFAULT, Error, Guarantees, Order, QueueConfig, QueueMapping};

pub(crate) const ROOT: QueueId = QueueId(0);

/// The thousandths in a weight of 1.
pub(crate) const UNIT_WEIGHT: i64 = 1000;

pub(crate) struct Queue {
    pub(crate) path: String,
    pub(crate) parent: Option<QueueId>,
    pub(crate) children: Vec<QueueId>,
    /// With what it inherits, and without its `queues`.
    pub(crate) config: QueueConfig,
    pub(crate) weight: i64,
    /// Whether it or a queue above it caps the running jobs.
    pub(crate) is_capped: bool,
    /// Kept only under a cap.
    pub(crate) running_jobs: u32,
}

impl Queue {
    pub(crate) fn may_call_home(&self, partition: &str) -> bool {
        self.config.partitions.as_ref().is_none_or(|names| names.iter().any(|it| it == partition))
    }

    pub(crate) fn default_partition(&self) -> &str {
        let inherited = self.config.default_partition.as_deref().into_iter().chain([DEFAULT]);
        let listed = self.config.partitions.iter().flatten().map(String::as_str);
        inherited.chain(listed).find(|name| self.may_call_home(name)).unwrap_or(DEFAULT)
    }

    pub(crate) fn is_fair(&self) -> bool {
        self.config.order == Some(Order::Fair)
    }

    pub(crate) fn preempts(&self) -> bool {
        self.config.preempt == Some(true)
    }
}

pub(crate) struct Queues {
    /// Depth first, so a subtree is a range of ids.
    pub(crate) all: Vec<Queue>,
    by_path: FxHashMap<String, QueueId>,
    /// Whether any guarantee or `preempt` could ever evict work at home.
    pub(crate) can_claim: bool,
    rule: Guarantees,
    groups: BTreeMap<String, Vec<String>>,
    mappings: Vec<QueueMapping>,
}

impl std::ops::Index<QueueId> for Queues {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.all[id]
    }
}

impl Queues {
    pub(crate) fn new(config: &Config, kinds: &mut Kinds) -> Result<Self, Error> {
        let (mut root, top) = (QueueConfig::new(""), &config.queues);
        root.queues = if top.is_empty() { vec![QueueConfig::new(DEFAULT)] } else { top.to_vec() };
        let mut queues = Self {
            all: Vec::new(),
            by_path: FxHashMap::default(),
            can_claim: false,
            rule: config.settings.guarantees,
            groups: config.groups.clone(),
            mappings: config.mappings.clone(),
        };
        queues.add(root, None, kinds)?;
        Ok(queues)
    }

    fn add(
        &mut self,
        mut config: QueueConfig,
        parent: Option<QueueId>,
        kinds: &mut Kinds,
    ) -> Result<(), Error> {
        let id = QueueId::at(self.all.len());
        let path = match parent {
            None | Some(ROOT) => config.name.clone(),
            Some(parent) => format!("{}.{}", self[parent].path, config.name),
        };
        let refuse = |cause: &str| Error::invalid(&path, format!("the queue `{path}` {cause}"));
        let weight = config
            .weight
            .to_units(UNIT_WEIGHT as u32)
            .filter(|it| (1..=1_000_000_000).contains(it));
        let weight = weight.ok_or_else(|| refuse("needs a weight from 0.001 to 1000000"))?;
        let allowances = [&config.guarantee, &config.limit].into_iter().chain(&config.user_limit);
        for (key, allowance) in ["guarantee", "limit", "user-limit"].into_iter().zip(allowances) {
            for portion in allowance.portions() {
                if let Some(cause) = portion.misuse(key, self.rule) {
                    return Err(refuse(&format!("is wrong: its `{key}` {cause}")));
                }
                kinds
                    .intern(&portion.named())
                    .map_err(|error| refuse(&format!("is wrong: {error}")))?;
            }
        }
        let own_default = config.default_partition.clone();
        let mut is_capped = config.max_running_jobs.is_some();
        if let Some(parent) = parent {
            if config.name.is_empty() || config.name.contains('.') {
                return Err(refuse("needs a name without dots; nest queues under `queues`"));
            }
            if config.partitions.as_ref().is_some_and(Vec::is_empty) {
                return Err(refuse("lists no `partitions`, so its tasks would have no home"));
            }
            if self.by_path.insert(path.clone(), id).is_some() {
                return Err(refuse("is there twice"));
            }
            if let Some(name) =
                config.partitions.iter().flatten().find(|it| !self[parent].may_call_home(it))
            {
                return Err(refuse(&format!(
                    "lists the partition `{name}`, which its parent does not"
                )));
            }
            inherit(&mut config, &self[parent].config);
            is_capped |= self[parent].is_capped;
            self.all[parent].children.push(id);
        }
        self.can_claim |=
            config.preempt == Some(true) || config.guarantee.portions().next().is_some();

        let children = std::mem::take(&mut config.queues);
        let queue = Queue {
            path: path.clone(),
            parent,
            children: Vec::new(),
            config,
            weight,
            is_capped,
            running_jobs: 0,
        };
        if let Some(name) = own_default.filter(|name| !queue.may_call_home(name)) {
            return Err(refuse(&format!(
                "has the default partition `{name}`, which it may not call home"
            )));
        }
        self.all.push(queue);
        children.into_iter().try_for_each(|child| self.add(child, Some(id), kinds))
    }

    pub(crate) fn get(&self, path: &str) -> Option<QueueId> {
        self.by_path.get(path).copied()
    }

    pub(crate) fn find(&self, path: &str) -> Result<QueueId, Error> {
        self.get(path)
            .ok_or_else(|| Error::unknown("queue", path, self.all[1..].iter().map(|it| &*it.path)))
    }

    /// The queue, then those above it.
    pub(crate) fn chain(&self, queue: QueueId) -> impl Iterator<Item = QueueId> {
        iter::successors(Some(queue), |queue| self[*queue].parent)
    }

    /// A queue at or above `queue` that runs as many jobs as it may.
    pub(crate) fn full(&self, queue: QueueId) -> Option<QueueId> {
        let is_full =
            |it: &Queue| it.config.max_running_jobs.is_some_and(|max| it.running_jobs >= max);
        self.chain(queue).find(|queue| is_full(&self[*queue]))
    }

    fn groups_of(&self, user: &str) -> &[String] {
        self.groups.get(user).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn admit(&self, queue: QueueId, user: Option<&String>) -> Result<(), Error> {
        let groups = user.map_or(&[][..], |it| self.groups_of(it));
        let covers = |entry: &String| match entry.strip_prefix('@') {
            Some(group) => groups.iter().any(|it| it == group),
            None => entry == "*" || Some(entry) == user,
        };
        self.chain(queue).map(|queue| &self[queue]).try_for_each(|queue| {
            match &queue.config.users {
                _ if queue.config.stopped => Err(Error::QueueStopped(queue.path.clone())),
                Some(users) if !users.iter().any(covers) => {
                    Err(Error::UserNotAllowed(queue.path.clone()))
                }
                _ => Ok(()),
            }
        })
    }
}

fn inherit(config: &mut QueueConfig, parent: &QueueConfig) {
    fn or_parents<T: Clone>(own: &mut Option<T>, parents: &Option<T>) {
        *own = own.take().or_else(|| parents.clone());
    }
    or_parents(&mut config.user_limit, &parent.user_limit);
    or_parents(&mut config.partitions, &parent.partitions);
    or_parents(&mut config.default_partition, &parent.default_partition);
    or_parents(&mut config.order, &parent.order);
    or_parents(&mut config.preempt, &parent.preempt);
    or_parents(&mut config.preemptible, &parent.preemptible);
    config.borrowing = config.borrowing.and(&parent.borrowing);
}
