//! Heddle's model and allocation loop: events in, decisions out.
//!
//! The core has no I/O, clock or wasm. A driver tells a [`Scheduler`] what has happened, calls
//! [`Scheduler::decide`] until it returns nothing, and comes back at [`Scheduler::next_wake`].
//!
//! ```
//! use heddle_core::{Config, Decision, JobSpec, NodeSpec, Scheduler, TaskSpec};
//!
//! let mut scheduler = Scheduler::new(&Config::default())?;
//! let mut node = NodeSpec::new("a");
//! node.resources.insert("cpu".into(), 4.into());
//! scheduler.add_node(&node)?;
//!
//! let mut task = TaskSpec::new("worker", 3);
//! task.resources.insert("cpu".into(), 2.into());
//! scheduler.submit(&JobSpec::new("train", vec![task]))?;
//!
//! let decisions = scheduler.decide();
//! assert!(matches!(decisions[..], [Decision::Placed(_), Decision::Placed(_)]));
//! # Ok::<(), heddle_core::Error>(())
//! ```

// Each module imports only those above it in this list, which `tests/layers.rs` checks.
// `docs/architecture.md` says what each is for.
mod ids;

mod api;

mod amounts;

mod effort;

mod bitmap;

mod min_tree;

mod change;

mod world;

mod work;

mod ledger;

mod evictions;

mod lending;

pub mod trust;

mod compile;

mod fit;

mod plan;

mod backlog;

mod explain;

mod scheduler;

#[cfg(test)]
mod testing;

pub use api::config::{
    Allowance, AttributeType, Borrowing, Config, Guarantees, Order, Part, PartitionConfig,
    Placement, Portion, QueueConfig, QueueMapping, Reclaim, Settings,
};
pub use api::decision::{Decision, EvictionReason, Outcome, Placed};
pub use api::error::Error;
pub use api::resources::{ResourceUnit, Resources, is_in_bytes, scale_of};
pub use api::resumed::{PastUse, Reconciled, ResumedRun, TaskStatus};
pub use api::spec::{JobSpec, Locality, NodeSpec, Places, TaskSpec};
pub use api::time::Time;
pub use api::{DEFAULT, MAX_NODES, MAX_TASKS, policy, sharing};
pub use explain::{
    EvictionReport, Explanation, PartitionReport, QueueBounds, QueueReport, Reason, Remedy, Step,
    TaskReport, VerdictReport,
};
pub use ids::{JobId, NodeId, OccupantId, PartitionId, RequestId, RunId, TaskId};
pub use scheduler::{OpenJob, Recovery, Requested, Scheduler};
