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

mod cluster;
mod config;
mod constraint;
mod decision;
mod error;
mod evict;
mod explain;
mod ids;
mod pack;
mod pending;
mod place;
pub mod policy;
mod queue;
mod resources;
mod scheduler;
pub mod sharing;
mod spec;
mod tally;
mod time;
pub mod trust;
mod work;

pub use config::{
    Allowance, AttributeType, Borrowing, Config, Guarantees, Order, Part, PartitionConfig,
    Placement, Portion, QueueConfig, QueueMapping, Reclaim, Settings,
};
pub use decision::{Decision, EvictionReason, Outcome, Placed};
pub use error::Error;
pub use explain::{Explanation, PartitionReport, Reason, Remedy, Step, TaskReport, VerdictReport};
pub use ids::{JobId, NodeId, OccupantId, PartitionId, RequestId, RunId, TaskId};
pub use queue::{QueueBounds, QueueReport};
pub use resources::{Resources, is_in_bytes, scale_of};
pub use scheduler::Scheduler;
pub use spec::{JobSpec, Locality, NodeSpec, Places, TaskSpec};
pub use time::Time;
pub use work::{Recovery, ResumedRun};

/// The partition and the queue of whatever names none.
pub const DEFAULT: &str = "default";

/// The most nodes.
pub const MAX_NODES: usize = 1_000_000;

/// The most tasks in one job.
pub const MAX_TASKS: usize = 10_000_000;
