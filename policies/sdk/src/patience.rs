use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Grant, Load, Plan, View};

/// Time for a few more plans, beyond the waits and graces.
const SLACK: u64 = 30_000;

/// Tells a policy when to stop recalling loans for others' sake.
///
/// A view shows sums, so a recall can free room that its beneficiary cannot use, and the next plan
/// can undo it. Once the work itself has not changed for long enough to try twice, the policy
/// should lend to whoever can run. This keeps its memory in the plan's `state`.
///
/// A policy of [0.2](crate::v0_2) needs none of this, since the host recalls only what can be used.
pub struct Patience {
    fingerprint: u64,
    since: u64,
    ends: u64,
    now: u64,
}

impl Patience {
    /// `grants` are what the policy offers before it sets any limit to make room.
    pub fn new<'a>(view: &View, grants: impl Iterator<Item = &'a Grant>) -> Self {
        let periods: Vec<_> =
            grants.map(|grant| grant.wait.saturating_add(grant.grace.saturating_mul(2))).collect();
        let fingerprint = fingerprint(view, periods.len());
        let since = match view.state.as_chunks() {
            ([known, since], []) if u64::from_le_bytes(*known) == fingerprint => {
                u64::from_le_bytes(*since)
            }
            _ => view.now,
        };
        let period = periods.into_iter().max().unwrap_or(0).saturating_add(SLACK);
        Self { fingerprint, since, ends: since.saturating_add(period), now: view.now }
    }

    /// Whether the time for recalls has run out.
    pub fn is_over(&self) -> bool {
        self.now >= self.ends
    }

    /// Writes the state, and if the plan `is_making_room`, asks to plan again when the time runs out.
    pub fn save(&self, is_making_room: bool, plan: &mut Plan) {
        plan.state = [self.fingerprint.to_le_bytes(), self.since.to_le_bytes()].concat();
        if is_making_room && !self.is_over() {
            plan.ask_again_at(self.ends);
        }
    }
}

/// Covers each partition's work wherever it is, so that placing or evicting it changes nothing.
fn fingerprint(view: &View, grants: usize) -> u64 {
    let mut work: Vec<_> = view.partitions.iter().map(|home| Load::new(0, &home.used)).collect();
    let mut hasher = DefaultHasher::new();
    for (index, partition) in view.partitions.iter().enumerate() {
        partition.capacity.hash(&mut hasher);
        partition.demand.iter().for_each(|demand| work[index].grow(0, &demand.amounts));
        for loan in &partition.loans {
            work[loan.borrower as usize].grow(0, &loan.amounts);
        }
    }
    work.iter().for_each(|load| load.amounts.hash(&mut hasher));
    grants.hash(&mut hasher);
    hasher.finish()
}
