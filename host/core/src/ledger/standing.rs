//! The order of sibling queues, of a queue's users, and of borrowers.

use super::past_use::Fading;
use super::{Account, Accounts, Allocation, Ledger, Scope, When};
use crate::amounts::{Amounts, ONE, ratio};
use crate::api::Guarantees;
use crate::api::sharing::Grant;
use crate::ids::{AccountId, PartitionId};
use crate::world::{ROOT, THOUSANDTHS, World};

/// Added to the share of an account that comes after all those under their guarantees.
const BEYOND_GUARANTEE: u128 = 1 << 120;

/// Keeps precision when a share is divided by a weight.
const WEIGHT_SCALE: u128 = 1024 * Grant::UNIT_WEIGHT as u128;

/// Of siblings, the lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Standing {
    pub(super) share: u128,
    /// Equals take turns.
    last_served: u64,
}

impl Accounts {
    /// Accounts under their guarantee go by how much of it they use, and the others by their dominant
    /// share for their weight. Under a half-life, past use is added to the present.
    pub(crate) fn standing(&self, world: &World, id: AccountId) -> Standing {
        Standing { share: share_of(world, &self[id]), last_served: self[id].last_served }
    }

    /// Sends the accounts of a task that starts, or has room held, behind their equals.
    pub(super) fn note_served(&mut self, allocation: &Allocation) {
        self.served += 1;
        if allocation.is_loan() {
            for account in allocation.shape.loan_accounts.both() {
                self.note_served_from(account);
            }
        } else {
            self.note_served_from(allocation.account);
        }
    }

    fn note_served_from(&mut self, lowest: AccountId) {
        let mut next = Some(lowest);
        while let Some(id) = next {
            self.all[id].last_served = self.served;
            next = self.all[id].parent;
        }
    }
}

fn share_of(world: &World, account: &Account) -> u128 {
    let present = |resource| account.ordering_tally().get(resource).at(When::Later);
    // A borrower's past is its policy's to weigh.
    let fading = Fading::of(world).filter(|_| account.queue != ROOT);
    let share_in = |whole: &Amounts| {
        let shares = whole.iter().map(|(resource, units)| {
            let past = fading.map_or(0, |fading| account.past_share(fading, resource, units));
            ratio(present(resource), units).saturating_add(past)
        });
        u128::from(shares.max().unwrap_or(0))
    };

    let is_yarn = world.settings().guarantees == Guarantees::Yarn;
    if !account.guarantee.is_empty() && (is_yarn || account.guarantee.dominant_share(present) < ONE)
    {
        return share_in(&account.guarantee);
    }
    let capacity = match account.partition() {
        Some(partition) => &world.partition(partition).capacity,
        None => world.capacity(),
    };
    let weight = match account.borrower_weight {
        Some(weight) => weight,
        None if is_yarn || account.user.is_some() => Grant::UNIT_WEIGHT,
        None => {
            let thousandths = world.queues()[account.queue].weight.unsigned_abs();
            thousandths * (Grant::UNIT_WEIGHT / u64::from(THOUSANDTHS))
        }
    };
    BEYOND_GUARANTEE + share_in(capacity) * WEIGHT_SCALE / u128::from(weight)
}

impl Ledger {
    /// Whether a partition's work stands in line for loans as one, by its weight.
    pub(crate) fn has_borrower_weight(&self, borrower: PartitionId) -> bool {
        let account = self.accounts().of_borrower(borrower);
        account.is_some_and(|id| self.accounts()[id].borrower_weight.is_some())
    }

    /// Returns whether the weight is new.
    pub(crate) fn set_borrower_weight(
        &mut self,
        world: &World,
        borrower: PartitionId,
        weight: Option<u64>,
    ) -> bool {
        let accounts = &mut self.books.accounts;
        let id = accounts.open_for_queue(world, Scope::LoansOf(borrower), ROOT);
        std::mem::replace(&mut accounts.all[id].borrower_weight, weight) != weight
    }
}
