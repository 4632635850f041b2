//! The coming eviction of one run or one gang.

use crate::api::{Decision, EvictionReason, Time};
use crate::ids::{HoldId, RunId, TaskId};

/// It can have four causes at once, and each can be called off by itself.
#[derive(Default)]
pub(super) struct Notice {
    pub(super) runs: Vec<RunId>,
    /// When the grace ends of a loan that no grant covers.
    pub(super) recall: Option<Time>,
    /// When the run must have left a node that lacks the trust that it needs.
    pub(super) distrust: Option<Time>,
    /// The deadline of its node's drain.
    pub(super) drain: Option<Time>,
    pub(super) claim: Option<Claim>,
    /// What the driver was last told.
    pub(super) announced: Option<Eviction>,
    /// The runs that have joined its gang since then, and so have been told nothing.
    pub(super) newcomers: Vec<RunId>,
}

/// A hold's need of the room.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) hold: HoldId,
    pub(super) eviction: Eviction,
}

/// When, why and for whom. Of several, the lowest is the one that the driver hears of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Eviction {
    pub(crate) due: Time,
    pub(crate) reason: EvictionReason,
    pub(crate) beneficiary: Option<TaskId>,
}

impl Eviction {
    pub(super) fn notice_to(self, run: RunId) -> Decision {
        Decision::Notice { run, due: self.due, reason: self.reason, beneficiary: self.beneficiary }
    }
}

/// The cause of a notice whose grace is over.
pub(crate) enum Due {
    /// The eviction is for nobody, and nothing can call it off any more.
    Outright(EvictionReason),
    /// The eviction is for a hold, whose need and right must be checked once more.
    Claimed { hold: HoldId, beneficiary: Option<TaskId> },
}

impl Notice {
    /// `None` if the notice is void.
    pub(super) fn eviction(&self) -> Option<Eviction> {
        if self.runs.is_empty() {
            return None;
        }
        let for_nobody =
            |due: Option<Time>, reason| Some(Eviction { due: due?, reason, beneficiary: None });
        let causes = [
            for_nobody(self.distrust, EvictionReason::Trust),
            for_nobody(self.recall, EvictionReason::Recall),
            for_nobody(self.drain, EvictionReason::Drain),
            self.claim.map(|claim| claim.eviction),
        ];
        causes.into_iter().flatten().min()
    }

    pub(super) fn due(&self, now: Time) -> Due {
        if self.distrust.is_some_and(|due| due <= now) {
            return Due::Outright(EvictionReason::Trust);
        }
        match self.claim {
            Some(Claim { hold, eviction }) if eviction.due <= now => {
                Due::Claimed { hold, beneficiary: eviction.beneficiary }
            }
            _ if self.recall.is_some_and(|due| due <= now) => Due::Outright(EvictionReason::Recall),
            _ => Due::Outright(EvictionReason::Drain),
        }
    }
}
