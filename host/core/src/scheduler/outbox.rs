//! The decisions that the driver has yet to hear.

use super::MAX_BATCH;
use crate::api::Decision;

#[derive(Default)]
pub(super) struct Outbox {
    decisions: Vec<Decision>,
    /// Whether this call of `decide` has made a request that the driver may be able to answer at once.
    pub(super) awaits_driver: bool,
}

impl Outbox {
    #[inline]
    pub(super) fn push(&mut self, decision: Decision) {
        self.awaits_driver |= matches!(decision, Decision::Evict { .. } | Decision::Plan(_));
        self.decisions.push(decision);
    }

    pub(super) fn len(&self) -> usize {
        self.decisions.len()
    }

    pub(super) fn take(&mut self) -> Vec<Decision> {
        if self.decisions.is_empty() {
            return Vec::new();
        }
        // The next batch is often as long as this one, and growing it would copy every decision.
        let next = Vec::with_capacity(self.decisions.len().min(MAX_BATCH));
        std::mem::replace(&mut self.decisions, next)
    }
}
