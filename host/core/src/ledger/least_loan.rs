//! A bound on what reclaiming any of a node's loans would lose, which lets a search pass the node over
//! without a look at its runs.

use std::time::Duration;

use super::Run;
use crate::amounts::Amounts;
use crate::api::Time;

/// A loan that is as young as the youngest on its node, and as small in each resource as the smallest.
#[derive(Clone)]
pub(crate) struct LeastLoan {
    started: Time,
    pub(crate) request: Amounts,
}

impl LeastLoan {
    /// `None` if there are no loans, or if a notice or a checkpoint makes one lose less than its age says.
    pub(super) fn of(loans: &[&Run]) -> Option<Self> {
        let first = loans.first()?;
        let mut least =
            Self { started: first.started, request: first.allocation.request().clone() };
        for run in loans {
            if run.notice.is_some() || run.allocation.shape.needs.checkpoint.is_some() {
                return None;
            }
            least.started = least.started.max(run.started);
            least
                .request
                .update(|resource, units| units.min(run.allocation.request().get(resource)));
        }
        Some(least)
    }

    pub(crate) fn age(&self, now: Time) -> Duration {
        now - self.started
    }
}
