//! Compares two borrowers by what each has from all lenders, for its weight.

use crate::amounts::Amounts;
use crate::api::sharing::Grant;
use crate::ids::{PartitionId, ResourceId};
use crate::ledger::{Ledger, When};
use crate::world::World;

/// The borrower that would displace and the one that would give way, each with its weight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Contest {
    pub(super) own: (PartitionId, u64),
    pub(super) rival: (PartitionId, u64),
}

impl Contest {
    /// By how much the rival, less what is `lost`, would fall short of the claimant with `more`. It is
    /// zero if the claimant may displace.
    pub(super) fn gap(
        self,
        world: &World,
        ledger: &Ledger,
        more: &Amounts,
        lost: &Amounts,
        when: When,
    ) -> u128 {
        let (own, own_weight) = self.own;
        let (rival, rival_weight) = self.rival;
        // Its own loans count until they are gone: this very plan could have one of them reprieved.
        let has = borrowed_by(ledger, own, When::AtMost);
        let rival_has = borrowed_by(ledger, rival, when);
        let own_after = weighted(world, own_weight, |id| has(id) + more.get(id));
        let rival_after = weighted(world, rival_weight, |id| rival_has(id) - lost.get(id));
        // Where neither share would move, the rival could take the room back on the same grounds.
        let is_even = !more.is_empty()
            && own_after == rival_after
            && weighted(world, own_weight, has) == weighted(world, rival_weight, rival_has);
        own_after.saturating_sub(rival_after).max(is_even.into())
    }
}

/// What a partition's work has on loans, of each resource.
pub(super) fn borrowed_by(
    ledger: &Ledger,
    borrower: PartitionId,
    when: When,
) -> impl Fn(ResourceId) -> i64 + Copy {
    let account = ledger.accounts().of_borrower(borrower).map(|id| &ledger.accounts()[id]);
    move |resource| account.map_or(0, |account| account.borrowed.get(resource).at(when))
}

/// The dominant share of so many units, for a weight. Equal fractions give equal numbers.
pub(super) fn weighted(world: &World, weight: u64, units: impl Fn(ResourceId) -> i64) -> u128 {
    let size = world.size_of(units) * u128::from(Grant::UNIT_WEIGHT);
    if weight == Grant::UNIT_WEIGHT {
        // The usual weight needs no slow division.
        return size;
    }
    size * u128::from(Grant::UNIT_WEIGHT) / u128::from(weight)
}

/// A contest that the claimant has lost by `gap`.
#[derive(Clone, Copy)]
pub(crate) struct Shortfall {
    pub(crate) contest: Contest,
    pub(crate) gap: u128,
}

/// A shortfall, with what the two borrowers had then. It tells when another try could succeed.
pub(crate) struct Rivalry {
    shortfall: Shortfall,
    own_had: Amounts,
    rival_had: Amounts,
}

impl Rivalry {
    pub(crate) fn new(world: &World, ledger: &Ledger, shortfall: Shortfall) -> Self {
        let amounts = |(borrower, _), when| {
            let has = borrowed_by(ledger, borrower, when);
            world.resources().ids().map(|resource| (resource, has(resource))).collect()
        };
        Self {
            shortfall,
            own_had: amounts(shortfall.contest.own, When::AtMost),
            rival_had: amounts(shortfall.contest.rival, When::Settled),
        }
    }

    pub(crate) fn contest(&self) -> Contest {
        self.shortfall.contest
    }

    /// The least that can be left of the gap, given how far the two have moved since.
    pub(crate) fn gap(&self, world: &World, ledger: &Ledger) -> u128 {
        let (own, own_weight) = self.shortfall.contest.own;
        let (rival, rival_weight) = self.shortfall.contest.rival;
        let has = borrowed_by(ledger, own, When::AtMost);
        let rival_has = borrowed_by(ledger, rival, When::Settled);
        let fall = weighted(world, own_weight, |id| self.own_had.get(id) - has(id));
        let rise = weighted(world, rival_weight, |id| rival_has(id) - self.rival_had.get(id));
        if fall + rise == 0 {
            return self.shortfall.gap;
        }
        // Each of the four shares in a gap is rounded down, by less than 1.
        self.shortfall.gap.saturating_sub(fall + rise + 4)
    }
}
