//! Drives the scheduler in virtual time.
//!
//! ```
//! use heddle_scenario::Scenario;
//! use heddle_sim::{Policies, Simulation};
//!
//! let text = "
//! nodes: [{name: a, resources: {cpu: 1}}]
//! jobs: [{name: j, tasks: [{count: 2, resources: {cpu: 1}, duration: 1m}]}]";
//! let scenario = Scenario::parse("example.yaml", text)?;
//! let policies = Policies::load(&scenario, &mut heddle_sandbox::Sandbox::new()?)?;
//! let summary = Simulation::new(&scenario, &policies).run(&mut ())?;
//! assert_eq!((summary.end, summary.total.tasks.finished), (120.0, 2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agenda;
mod asking;
mod event;
mod expect;
mod ledger;
mod policies;
mod simulation;
mod summary;
mod summing;
mod timeline;
mod tracking;
mod waits;

pub use event::{Event, Exchange, Observer};
pub use ledger::JobState;
pub use policies::{Policies, compile};
pub use simulation::Simulation;
pub use summary::{
    Loan, NeverRan, PolicyCounts, ResourceFigures, Row, Summary, TaskCounts, Waiting,
};
pub use timeline::{Measured, Timeline, TrustChange};
