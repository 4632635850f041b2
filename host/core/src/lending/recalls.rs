//! Calls a recall off once other loans have ended, where no new plan would do so.
//!
//! A policy that sees the loans is asked when one ends, and its plan matches them again. One that does
//! not see them would say the same as before, so the host matches without asking.

use std::collections::BTreeSet;

use super::Lending;
use crate::api::Time;
use crate::ids::PartitionId;
use crate::world::World;

#[derive(Default)]
pub(super) struct Recalls {
    /// Those that have a loan without a grant, and a policy that does not see the loans.
    lenders: BTreeSet<PartitionId>,
    /// [`Lending::version`] when they were last matched.
    version: u64,
    not_before: Time,
}

impl Recalls {
    pub(super) fn due(&self, version: u64) -> Option<Time> {
        (!self.lenders.is_empty() && self.version != version).then_some(self.not_before)
    }
}

impl Lending {
    /// For a lender whose loans have just been matched.
    pub(super) fn note_recalls(&mut self, lender: PartitionId) {
        if self.lenders[lender].has_unmatched_loans && !self.follows_loans(lender) {
            self.recalls.lenders.insert(lender);
        } else {
            self.recalls.lenders.remove(&lender);
        }
    }

    /// At most once per `replan`, as a plan would be.
    pub(super) fn review_recalls(&mut self, world: &World) {
        if self.recalls.due(self.version).is_none_or(|time| time > world.now()) {
            return;
        }
        self.recalls.version = self.version;
        self.recalls.not_before = world.now() + world.settings().replan;
        for lender in self.recalls.lenders.clone() {
            // Its policy may have been replaced by one that sees the loans.
            if !self.follows_loans(lender) {
                self.match_again(lender);
            }
        }
    }
}
