//! Whom a run has evicted to get its room, which keeps evictions from going round in circles.
//!
//! A party is one leaf queue at one home. A run remembers the parties that it has beaten, and those
//! that its victims had beaten. A party in that list once may not evict the run until there is new
//! input, and one in it twice may never. Each eviction among parties makes the list longer and no
//! party gets into it more than a few times, so room stops changing hands whatever else arrives.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Ledger;
use crate::ids::{AccountId, HoldId, JobId, PartitionId, RunId};
use crate::work::Shape;
use crate::world::World;

/// A party that has been beaten this often for some room has lost it for the life of the run.
const DECISIVE_DEFEATS: u32 = 2;

/// How often each party has been beaten.
#[derive(Clone, Default)]
pub(crate) struct Beaten(SmallVec<[(AccountId, u32); 1]>);

impl Beaten {
    fn defeats_of(&self, party: AccountId) -> u32 {
        self.0.iter().find(|(beaten, _)| *beaten == party).map_or(0, |(_, defeats)| *defeats)
    }

    fn raise(&mut self, party: AccountId, defeats: u32) {
        match self.0.iter_mut().find(|(beaten, _)| *beaten == party) {
            Some((_, known)) => *known = defeats.max(*known),
            None => self.0.push((party, defeats)),
        }
    }

    pub(crate) fn include(&mut self, other: &Self) {
        for &(party, defeats) in &other.0 {
            self.raise(party, defeats);
        }
    }
}

/// What the runs of one hold have won.
pub(crate) struct Victory {
    beaten: Beaten,
    /// The count of inputs when they planned it.
    planned_at: u64,
}

impl Ledger {
    fn party_of(&self, shape: &Shape) -> AccountId {
        self.accounts().of_queue(shape.home_account)
    }

    /// Records that a hold evicts `victim`.
    pub(crate) fn note_victory(&mut self, hold: HoldId, victim: RunId) {
        let run = self.run(victim);
        let mut beaten = run.victory.as_ref().map(|won| won.beaten.clone()).unwrap_or_default();
        let loser = self.party_of(&run.allocation.shape);
        if loser != self.party_of(&self.hold(hold).allocations[0].shape) {
            beaten.raise(loser, beaten.defeats_of(loser) + 1);
        }
        self.holds.all.get_mut(&hold).expect("the hold evicts").beaten.include(&beaten);
    }

    /// For a gang that has broken while it evicted to grow. If those evictions were forgotten, it could
    /// trade the same room with another party for ever.
    pub(crate) fn keep_victories_of(&mut self, id: JobId) {
        let job = &mut self.jobs[id];
        for hold in &job.holds {
            job.beaten.get_or_insert_default().include(&self.holds.all[hold].beaten);
        }
    }

    /// For a job's new hold.
    pub(crate) fn take_kept_victories(&mut self, id: JobId) -> Beaten {
        self.jobs[id].beaten.take().map(|beaten| *beaten).unwrap_or_default()
    }

    /// For the runs that start from a hold.
    pub(crate) fn victory_of(&self, hold: HoldId) -> Option<Arc<Victory>> {
        let hold = self.hold(hold);
        let victory = || Victory { beaten: hold.beaten.clone(), planned_at: hold.planned_at };
        (!hold.beaten.0.is_empty()).then(|| Arc::new(victory()))
    }

    /// Whether a run has beaten the party of `claimant` too lately or too often to give way to it.
    pub(crate) fn has_beaten(&self, run: RunId, claimant: &Shape) -> bool {
        let Some(victory) = &self.run(run).victory else { return false };
        match victory.beaten.defeats_of(self.party_of(claimant)) {
            0 => false,
            DECISIVE_DEFEATS.. => true,
            _ => victory.planned_at == self.inputs,
        }
    }

    /// Whether some run has beaten anyone.
    pub(crate) fn has_any_victory(&self, world: &World) -> bool {
        world.effort().spend(self.runs.len());
        self.runs().any(|run| run.victory.is_some())
    }

    pub(crate) fn hold_has_beaten(&self, hold: HoldId, claimant: &Shape) -> bool {
        self.hold(hold).beaten.defeats_of(self.party_of(claimant)) > 0
    }

    /// For a lender whose policy has changed its ranks or weights, so that the contest is a new one.
    pub(crate) fn forget_victories_on(&mut self, lender: PartitionId) {
        for &run in &self.books.partitions[lender].loans {
            self.runs[run].victory = None;
        }
    }
}
