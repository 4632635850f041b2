//! What a guarantee lets a task take. Claimant and victim are each measured in the resources that are
//! short, so that a queue's use of memory which nobody wants has no bearing on its GPUs.

use smallvec::SmallVec;

use super::rights::Rights;
use crate::amounts::{Amounts, ResourceSet};
use crate::ids::AccountId;
use crate::ledger::{Account, Excess, Ledger, Run, When};
use crate::work::Shape;
use crate::world::World;

/// The queues above a task that guarantee some of its request, the lowest first. Each comes with the
/// resources in which the task's unit would take it beyond that guarantee.
pub(super) struct Entitlement(SmallVec<[(AccountId, ResourceSet); 2]>);

impl Entitlement {
    /// `more` is what the task's unit would add to its queues' use.
    pub(super) fn of(world: &World, ledger: &Ledger, shape: &Shape, more: &Amounts) -> Self {
        let mut queues = SmallVec::new();
        if world.settings().preemption {
            for id in ledger.accounts().guaranteeing(shape.home_account, shape.request()) {
                queues.push((id, ledger.accounts()[id].beyond_guarantee(more).collect()));
            }
        }
        Self(queues)
    }

    /// The lowest queue that stays within its guarantee in all that is `short`.
    pub(super) fn guarantor(
        &self,
        ledger: &Ledger,
        request: &Amounts,
        short: ResourceSet,
    ) -> Option<AccountId> {
        let is_within = |(id, beyond): &&(AccountId, ResourceSet)| {
            let mut measured = ledger.accounts()[*id].measured(request, short);
            measured.all(|(resource, _)| !beyond.contains(resource))
        };
        self.0.iter().find(is_within).map(|(id, _)| *id)
    }

    /// The lowest queue that could be the guarantor on some node.
    pub(super) fn possible_guarantor(
        &self,
        ledger: &Ledger,
        request: &Amounts,
    ) -> Option<AccountId> {
        let could_be_within = |(id, beyond): &&(AccountId, ResourceSet)| {
            let mut requested = ledger.accounts()[*id].measured(request, ResourceSet::default());
            requested.any(|(resource, _)| !beyond.contains(resource))
        };
        self.0.iter().find(could_be_within).map(|(id, _)| *id)
    }

    /// The part of `request` that is beyond every one of the guarantees. It has to be free already.
    pub(super) fn beyond_all(&self, request: &Amounts) -> Amounts {
        let is_beyond_all = |resource| self.0.iter().all(|(_, beyond)| beyond.contains(resource));
        request.iter().filter(|(resource, _)| is_beyond_all(*resource)).collect()
    }
}

impl Rights<'_> {
    /// Whether all the run's queues that the guarantor is not in are above their guarantees.
    pub(super) fn is_above_guarantees(&self, ledger: &Ledger, run: &Run, when: When) -> bool {
        let request = run.allocation.request();
        self.all_rivals(ledger, run.allocation.account, |rival| {
            rival.is_above_guarantee(request, self.short, when)
        })
    }

    /// Whether those queues keep their whole guarantees without the runs that are booked as leaving.
    pub(super) fn is_all_excess(&self, ledger: &Ledger, run: &Run) -> bool {
        self.all_rivals(ledger, run.allocation.account, |rival| {
            let mut measured = rival.measured(run.allocation.request(), self.short);
            measured.all(|(resource, units)| rival.home.get(resource).at(When::Settled) >= units)
        })
    }

    /// Whether `test` holds for each queue from `account` up that the guarantor is not in. False if
    /// there is no guarantor, or `account` is under it: a guarantee is no right against its own work.
    fn all_rivals(
        &self,
        ledger: &Ledger,
        account: AccountId,
        test: impl Fn(&Account) -> bool,
    ) -> bool {
        let accounts = ledger.accounts();
        let Some(guarantor) = self.guarantor else { return false };
        if accounts.is_under(account, guarantor) {
            return false;
        }
        let rivals = accounts
            .chain(accounts.of_queue(account))
            .take_while(|id| !accounts.is_under(guarantor, *id));
        rivals.map(|id| &accounts[id]).all(test)
    }

    /// The leaves after `last` whose tasks the guarantee might take, the farthest above its own first.
    pub(super) fn rival_leaves(
        self,
        ledger: &Ledger,
        last: Option<Excess>,
    ) -> impl Iterator<Item = Excess> {
        let home = self.shape.needs.home;
        let capacity = &self.world.partition(home).capacity;
        let leaves =
            ledger.leaves_in_excess(home, last).take_while(move |_| self.guarantor.is_some());
        leaves.filter(move |excess| {
            !ledger.accounts()[excess.leaf].runs.is_empty()
                && self
                    .all_rivals(ledger, excess.leaf, |rival| rival.may_be_above_guarantee(capacity))
        })
    }
}
