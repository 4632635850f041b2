//! Tests, measures, replays and compares policies. Everything here runs them in the production
//! sandbox, and judges their answers by the scheduler's own checks.

mod bench;
mod compare;
mod diff;
mod inputs;
mod junit;
mod needs;
mod probe;
mod record;
mod report;
mod suite;

pub use bench::{Cost, cost, standard_inputs};
pub use compare::Difference;
pub use diff::{Change, Diff, Divergence, Figures, diff};
pub use junit::junit;
pub use probe::{Flaw, flaw};
#[doc(hidden)]
pub use record::recorded_lines;
pub use record::{Replay, Replayed, record, replay};
pub use report::{diff_report, report};
pub use suite::{Outcome, Suite};

type Json = serde_json::Value;
