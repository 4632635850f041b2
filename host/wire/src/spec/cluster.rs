//! Partitions, queues and the scheduler's settings.

use indexmap::IndexMap;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Allowance, Duration, Policy, Quantity, Text, Wait};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Partition {
    /// A hint to the policy not to lend it. The default is true.
    pub exclusive: Option<bool>,
    /// Replaces the cluster's policy for this lender.
    pub sharing: Option<Policy>,
    /// Replaces `scheduler.reclaim` for its own work.
    pub reclaim: Option<Reclaim>,
    /// The lenders that its work accepts.
    pub borrow_from: Option<Vec<String>>,
    /// The shortest grace that it accepts.
    pub min_grace: Option<Duration>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Queue {
    /// What it can take back from other queues: a share, resources, or either by partition.
    pub guarantee: Option<Allowance>,
    /// The most that it may use, loans included.
    pub limit: Option<Allowance>,
    /// The most for one user.
    pub user_limit: Option<Allowance>,
    /// The most for the masters in a leaf.
    pub master_limit: Option<Allowance>,
    /// Its part among its siblings, beyond their guarantees.
    pub weight: Option<Quantity>,
    /// Those that its tasks may call home.
    pub partitions: Option<Vec<String>>,
    /// The home of a task that names none.
    pub default_partition: Option<String>,
    /// Of a leaf's jobs of equal priority.
    pub order: Option<Order>,
    /// Whether a job evicts those of lower priority in its leaf.
    pub preempt: Option<bool>,
    /// If false, its tasks never borrow and are never evicted to make room.
    pub preemptible: Option<bool>,
    /// How long its runs are safe from guarantees and priorities.
    pub min_runtime: Option<Duration>,
    /// For the whole subtree.
    pub max_running_jobs: Option<u32>,
    /// Who may submit. A group begins with `@`.
    pub users: Option<Vec<String>>,
    /// On YARN: who may kill and move others' applications in it and below it.
    pub admins: Option<Vec<String>>,
    /// A stopped queue takes no new jobs.
    pub state: Option<QueueState>,
    /// The lenders that its work accepts.
    pub borrow_from: Option<Vec<String>>,
    /// The shortest grace that it accepts.
    pub min_grace: Option<Duration>,
    /// Its children.
    #[schema(no_recursion)]
    pub queues: Option<IndexMap<String, Queue>>,
    /// For children that are made when a job first names them.
    #[schema(no_recursion)]
    pub template: Option<Box<Queue>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Mapping {
    /// Whose jobs it is for.
    pub user: Option<String>,
    /// A group that the user must be in.
    pub group: Option<String>,
    /// A leaf. A part may be `%user`, `%primary_group` or `%secondary_group`.
    pub queue: String,
    /// Whether it applies to a job that names a queue, too.
    pub r#override: Option<bool>,
    /// If false, it leads only to a queue that the files declare.
    pub create: Option<bool>,
    /// Whether the next mapping is tried if it leads to no leaf.
    pub fall_through: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Scheduler {
    /// Which of the nodes that fit takes a task.
    pub placement: Option<Placement>,
    /// How siblings divide their parent's.
    pub guarantees: Option<Guarantees>,
    /// With `last`, a task takes an idle loan before it evicts.
    pub reclaim: Option<Reclaim>,
    /// If false, guarantees and priorities never evict.
    pub preemption: Option<bool>,
    /// Before an eviction for a guarantee or priority.
    pub grace: Option<Duration>,
    /// Caps a grant's grace.
    pub max_grace: Option<Duration>,
    /// Before an eviction for a verdict that has expired.
    pub trust_grace: Option<Duration>,
    /// The least time between two plans of a policy.
    pub replan: Option<Duration>,
    /// When room is reserved for a task that others overtake.
    pub reserve_after: Option<Wait>,
    /// How long a reservation that comes no nearer keeps room idle.
    pub reserve_for: Option<Duration>,
    /// With one, past use counts in the order of queues and users.
    pub half_life: Option<Duration>,
    /// The share of a partition, and by default of a leaf's limit, that masters may use.
    pub master_limit: Option<Text>,
    /// How long a task waits for the nodes that it prefers.
    pub locality: Option<Delays>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Delays {
    /// Until it accepts their racks.
    pub rack_after: Option<Duration>,
    /// Until it accepts any node.
    pub any_after: Option<Duration>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceUnit {
    Bytes,
    Thousandths,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AttributeType {
    Bool,
    Number,
    Version,
    String,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Fifo,
    Fair,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum QueueState {
    Running,
    Stopped,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    Pack,
    Spread,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantees {
    Strict,
    Yarn,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reclaim {
    First,
    Last,
}
