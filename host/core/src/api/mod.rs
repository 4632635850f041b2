//! The plain data that passes between the scheduler and its driver. It holds no state.

pub(crate) mod config;
pub(crate) mod decision;
pub(crate) mod error;
mod expressions;
mod plan_validity;
pub mod policy;
pub(crate) mod resources;
pub(crate) mod resumed;
pub mod sharing;
pub(crate) mod spec;
pub(crate) mod time;
pub(crate) mod trust;
mod verdict_validity;

pub(crate) use self::config::{
    AttributeType, Borrowing, Config, Guarantees, Order, Part, PartitionConfig, Placement, Portion,
    QueueConfig, QueueMapping, Reclaim, Settings,
};
pub(crate) use self::decision::{Decision, EvictionReason, Outcome, Placed};
pub(crate) use self::error::{Error, one_line};
use self::expressions::Expressions;
pub(crate) use self::expressions::{TAG, reads_user};
pub(crate) use self::plan_validity::{GrantTests, PlanScope, ValidGrant};
pub(crate) use self::resources::{ResourceUnit, Resources, scale_of};
pub(crate) use self::resumed::{PastUse, Reconciled, ResumedRun, TaskStatus};
pub(crate) use self::spec::{JobSpec, Locality, NodeSpec, Places, TaskSpec};
pub(crate) use self::time::Time;

/// The partition and the queue of whatever names none.
pub const DEFAULT: &str = "default";

/// The most nodes.
pub const MAX_NODES: usize = 1_000_000;

/// The most tasks in one job.
pub const MAX_TASKS: usize = 10_000_000;
