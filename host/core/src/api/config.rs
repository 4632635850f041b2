//! What the operator decides before any node or job arrives.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_units::{Quantity, Share};

use super::{ResourceUnit, Resources, Time};

/// Partitions, queues and settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// `default` exists even if it is left out, and a node that names another makes it.
    pub partitions: Vec<PartitionConfig>,
    /// The top-level queues. If there are none, there is one queue, `default`.
    pub queues: Vec<QueueConfig>,
    /// For top-level queues that are made on demand, as [`QueueConfig::template`] is for a queue's children.
    pub queue_template: Option<Box<QueueConfig>>,
    /// Keys whose values are compared as a type, whatever the literal looks like.
    pub attribute_types: BTreeMap<String, AttributeType>,
    /// The units of resources, where the name would suggest another.
    pub units: BTreeMap<String, ResourceUnit>,
    /// How the loop behaves.
    pub settings: Settings,
    /// Each user's groups, the primary one first.
    pub groups: BTreeMap<String, Vec<String>>,
    /// The rules of [`Scheduler::queue_for`](crate::Scheduler::queue_for), in order.
    pub mappings: Vec<QueueMapping>,
    /// The Unix time of the scheduler's [`Time::ZERO`]. Policies see every time shifted by it.
    pub start: Time,
}

/// A rule that picks the queue of some users' jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueMapping {
    /// `None` is any.
    pub user: Option<String>,
    /// A group that the user must be in.
    pub group: Option<String>,
    /// A leaf's path, or the end of one. A part may be `%user`, `%primary_group` or `%secondary_group`.
    pub queue: String,
    /// Whether it applies to a job that names another queue than `default`, too.
    pub overrides: bool,
    /// Whether it may lead to a queue that is made from a template.
    pub creates: bool,
    /// Whether the next mapping is tried if it leads to no leaf. Otherwise the job goes to `default`.
    pub falls_through: bool,
}

impl QueueMapping {
    /// For every user's jobs in `default`.
    pub fn new(queue: impl Into<String>) -> Self {
        Self {
            user: None,
            group: None,
            queue: queue.into(),
            overrides: false,
            creates: true,
            falls_through: false,
        }
    }
}

/// How siblings come by their guarantees, and by what is beyond them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantees {
    /// Each is as it is written, and they must add up. What is beyond goes by weight.
    #[default]
    Strict,
    /// They divide the parent's as in Hadoop YARN. What is beyond goes in proportion to them.
    Yarn,
}

/// The declared type of an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttributeType {
    /// `true` or `false`.
    Bool,
    /// A quantity.
    Number,
    /// Whole numbers joined by dots.
    Version,
    /// Text, which has no order.
    String,
}

/// How the loop behaves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Which of the nodes that fit takes a task.
    pub placement: Placement,
    /// How siblings come by their guarantees.
    pub guarantees: Guarantees,
    /// Whether a task evicts before it borrows, where its home does not say.
    pub reclaim: Reclaim,
    /// Whether guarantees and priorities may evict. Loans and trust evict either way.
    pub preemption: bool,
    /// The notice before an eviction for a guarantee or for priority.
    pub grace: Duration,
    /// The longest grace that a grant can give.
    pub max_grace: Duration,
    /// How long work that needs trust stays on a node whose verdict has expired.
    pub trust_grace: Duration,
    /// The shortest time between two plans of one policy.
    pub replan: Duration,
    /// How long a task may be overtaken before room is reserved for it. `None` is for ever.
    pub reserve_after: Option<Duration>,
    /// How long a reservation that comes no nearer may keep room idle.
    pub reserve_for: Duration,
    /// How long a task waits for its preferred nodes before it accepts their racks.
    pub rack_after: Duration,
    /// How long it waits before it accepts any node.
    pub any_after: Duration,
    /// The time in which past use comes to count for half in the order of queues, and of the users of
    /// a `fair` queue. With `None` only the present counts.
    pub half_life: Option<Duration>,
    /// The share of a partition that all masters together may use. It is also the
    /// [`QueueConfig::master_limit`] of a leaf that has none.
    pub master_limit: Share,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            placement: Placement::Pack,
            guarantees: Guarantees::Strict,
            reclaim: Reclaim::First,
            preemption: true,
            grace: Duration::from_secs(15),
            max_grace: Duration::from_secs(600),
            trust_grace: Duration::ZERO,
            replan: Duration::from_secs(1),
            reserve_after: Some(Duration::from_secs(300)),
            reserve_for: Duration::from_secs(3600),
            rack_after: Duration::from_secs(3),
            any_after: Duration::from_secs(6),
            half_life: None,
            master_limit: "50%".parse().expect("it is a share"),
        }
    }
}

/// Which of the nodes that fit takes a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// A full one, of a kind that few tasks need, on which it strands the fewest GPUs.
    Pack,
    /// The one that is least used for its size.
    Spread,
}

/// What a task that finds no free room at home tries next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reclaim {
    /// Eviction at home, and then a loan.
    First,
    /// A loan that it can have at once, and then eviction at home.
    Last,
}

/// A set of nodes that is lent as one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionConfig {
    /// Its name.
    pub name: String,
    /// A hint for the sharing policy.
    pub exclusive: bool,
    /// The terms on which its own work borrows.
    pub borrowing: Borrowing,
    /// For its own work, in place of [`Settings::reclaim`].
    pub reclaim: Option<Reclaim>,
}

impl PartitionConfig {
    /// An exclusive partition whose work accepts any loan.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), exclusive: true, borrowing: Borrowing::default(), reclaim: None }
    }
}

/// A borrower's terms. A task is bound by those of its home, its queue and every queue above.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Borrowing {
    /// The lenders that it accepts. `None` is all.
    pub from: Option<Vec<String>>,
    /// The shortest grace that it accepts.
    pub min_grace: Duration,
}

impl Borrowing {
    pub(crate) fn accepts(&self, lender: &str) -> bool {
        self.from.as_ref().is_none_or(|from| from.iter().any(|name| name == lender))
    }

    /// The terms that satisfy both.
    pub(crate) fn and(&self, other: &Self) -> Self {
        let mut from = self.from.clone().or_else(|| other.from.clone());
        if let Some(lenders) = &mut from {
            lenders.retain(|lender| other.accepts(lender));
        }
        Self { from, min_grace: self.min_grace.max(other.min_grace) }
    }
}

/// A queue and its subtree. Where a field is `None`, the parent's value holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueConfig {
    /// Its own name, without its parents'.
    pub name: String,
    /// What it can take back from other queues. Shares are of the parent's guarantee.
    pub guarantee: Allowance,
    /// The most that it may use, loans included. Shares are of the parent's limit.
    pub limit: Allowance,
    /// The most that one user may use in a leaf. Shares are of the leaf's limit.
    pub user_limit: Option<Allowance>,
    /// The most that the masters in a leaf may use, though one can always run. Shares are of the
    /// leaf's limit.
    pub master_limit: Option<Allowance>,
    /// Its part, among its siblings, of what is beyond their guarantees.
    pub weight: Quantity,
    /// The partitions that its tasks may call home.
    pub partitions: Option<Vec<String>>,
    /// The home of a task that names none.
    pub default_partition: Option<String>,
    /// The order of jobs of equal priority in a leaf.
    pub order: Option<Order>,
    /// Whether a job evicts those of lower priority in its leaf.
    pub preempt: Option<bool>,
    /// If false, its tasks never borrow and are never evicted to make room.
    pub preemptible: Option<bool>,
    /// How long its runs are safe from guarantees and priorities. It never binds a lender.
    pub min_runtime: Option<Duration>,
    /// The most jobs that run at once in the subtree.
    pub max_running_jobs: Option<u32>,
    /// Who may submit: users, and groups after `@`. A user must be on every list from the leaf up.
    pub users: Option<Vec<String>>,
    /// Who may end and move others' jobs in the subtree, written as `users` is. It is for a driver whose
    /// cluster asks this, and the scheduler only reports it.
    pub admins: Vec<String>,
    /// Whether the subtree refuses new jobs.
    pub stopped: bool,
    /// The terms on which its tasks borrow.
    pub borrowing: Borrowing,
    /// Its children. Only a queue with no children and no template takes jobs.
    pub queues: Vec<QueueConfig>,
    /// The settings of a child that is made when a job first names it. The template's name is not used.
    pub template: Option<Box<QueueConfig>>,
}

impl QueueConfig {
    /// A leaf with no guarantee and no limit.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            guarantee: Allowance::default(),
            limit: Allowance::default(),
            user_limit: None,
            master_limit: None,
            weight: 1.into(),
            partitions: None,
            default_partition: None,
            order: None,
            preempt: None,
            preemptible: None,
            min_runtime: None,
            max_running_jobs: None,
            users: None,
            admins: Vec::new(),
            stopped: false,
            borrowing: Borrowing::default(),
            queues: Vec::new(),
            template: None,
        }
    }

    /// Its guarantee and its limits, each with its key in a file.
    pub(crate) fn allowances(&self) -> impl Iterator<Item = (&'static str, &Allowance)> {
        let all = [
            ("guarantee", Some(&self.guarantee)),
            ("limit", Some(&self.limit)),
            ("user-limit", self.user_limit.as_ref()),
            ("master-limit", self.master_limit.as_ref()),
        ];
        all.into_iter().filter_map(|(key, allowance)| Some((key, allowance?)))
    }
}

/// The order of jobs of equal priority in a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The oldest first.
    #[default]
    Fifo,
    /// The one with the least dominant share first.
    Fair,
}

/// A guarantee or a limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// The value for each partition that `by_partition` leaves out.
    pub everywhere: Option<Portion>,
    /// Values by partition name.
    pub by_partition: BTreeMap<String, Portion>,
}

impl Allowance {
    pub(crate) fn in_partition(&self, name: &str) -> Option<&Portion> {
        self.by_partition.get(name).or(self.everywhere.as_ref())
    }

    pub(crate) fn portions(&self) -> impl Iterator<Item = &Portion> {
        self.everywhere.iter().chain(self.by_partition.values())
    }
}

/// Part of one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Portion {
    /// The same share of every resource.
    Share(Share),
    /// Amounts of some resources. It says nothing of the others.
    Resources(Resources),
    /// For a guarantee: its part, among the siblings that have a weight, of what the others leave.
    Weight(Quantity),
    /// Something of its own for each of some resources.
    Parts(BTreeMap<String, Part>),
    /// For a user's limit: so many times the queue's guarantee. Where that is nothing, there is no limit.
    Times(Quantity),
}

/// Part of one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// So much.
    Amount(Quantity),
    /// As in [`Portion::Share`].
    Share(Share),
    /// As in [`Portion::Weight`].
    Weight(Quantity),
}
