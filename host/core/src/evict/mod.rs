//! One eviction planner for loans, guarantees and priority.
//!
//! A plan seats its whole unit in the future that the `Leaving` and `Held` columns describe. It then
//! becomes a hold, which keeps the room, and a notice for each victim, which times the grace.

mod candidates;
mod excess;
mod guard;
mod hold;
mod index;
mod notice;
mod plan;
mod rights;
mod subset;

use smallvec::SmallVec;

pub(crate) use self::excess::ExcessIndex;
pub(crate) use self::guard::HoldsByCount;
pub(crate) use self::hold::Hold;
pub(crate) use self::index::{ReclaimIndex, reclaimable};
pub(crate) use self::notice::Notices;
pub(crate) use self::rights::Claimant;
use crate::ids::RunId;
use crate::work::Stage;
use crate::{EvictionReason, Scheduler};

/// What is evicted whole: one run, or all the runs of a gang.
#[derive(Clone)]
pub(crate) struct Victim {
    /// The run for whose sake it is chosen.
    lead: RunId,
    runs: SmallVec<[RunId; 1]>,
    reason: EvictionReason,
}

impl Scheduler {
    pub(crate) fn stage_victim(&mut self, victim: &Victim, stage: Stage) {
        victim.runs.iter().for_each(|run| self.set_stage(*run, stage));
    }

    /// The runs that are evicted together with `run`, and `run` itself.
    fn companions(&self, run: RunId) -> SmallVec<[RunId; 1]> {
        let job = &self.jobs[&self.runs[run].seat.task.job];
        if job.is_gang { job.runs().collect() } else { SmallVec::from_buf([run]) }
    }
}
