//! What each queue, and each limited user of a queue, has in each partition.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use rustc_hash::FxHashMap;

use super::bounds::Division;
use super::tally::{Column, Columns, Direction, Tally, When};
use super::{Allocation, Evictable};
use crate::amounts::{Amounts, ONE};
use crate::api::Guarantees;
use crate::ids::{AccountId, ClassId, PartitionId, QueueId, ResourceId};
use crate::world::{THOUSANDTHS, World};

pub(crate) struct Account {
    /// `None` sums a queue's loans in every partition, which orders borrowers.
    pub(crate) partition: Option<PartitionId>,
    pub(crate) queue: QueueId,
    /// Set for a user's account, whose parent is the queue's.
    pub(crate) user: Option<String>,
    pub(crate) parent: Option<AccountId>,
    pub(crate) home: Tally,
    pub(crate) borrowed: Tally,
    /// A resource left out is unlimited.
    pub(crate) limit: Amounts,
    /// Without zeros.
    pub(crate) guarantee: Amounts,
    /// A leaf's preemptible runs at home, in the order of eviction. They are
    /// listed only if some queue can preempt.
    pub(crate) runs: BTreeSet<Evictable>,
    /// Room under the limit that is reserved for classes.
    pub(crate) reserved: Vec<(ClassId, Amounts)>,
    pub(super) division: Option<Box<Division>>,
    /// Whether it is in [`Accounts::changed`].
    has_changed: bool,
}

impl Account {
    pub(crate) fn used(&self, resource: ResourceId) -> Columns {
        self.home.get(resource).plus(self.borrowed.get(resource))
    }

    /// Whether it is that of a leaf queue, and not of a user or an inner queue.
    pub(crate) fn is_of_leaf(&self, world: &World) -> bool {
        self.user.is_none() && world.queues()[self.queue].is_leaf()
    }

    /// Whether the guarantee does not protect a task of this queue that uses `request`.
    pub(crate) fn is_above_guarantee(&self, request: &Amounts, when: When) -> bool {
        self.guarantee.iter().any(|(resource, units)| self.home.get(resource).at(when) > units)
            || self.guarantee.is_empty()
            || !(request.is_empty() || self.guarantees_some_of(request))
    }

    /// Whether the guarantee could fail to protect some task, given what the partition has.
    pub(crate) fn may_be_above_guarantee(&self, capacity: &Amounts) -> bool {
        let is_used_without_guarantee =
            |(id, _)| self.guarantee.find(id).is_none() && self.home.get(id).at(When::Settled) > 0;
        self.is_above_guarantee(&self.guarantee, When::Settled)
            || capacity.iter().any(is_used_without_guarantee)
    }

    pub(crate) fn guarantees_some_of(&self, request: &Amounts) -> bool {
        self.guarantee.iter().any(|(resource, _)| request.get(resource) > 0)
    }

    /// A guaranteed resource in which `more` would take the account beyond its guarantee.
    pub(crate) fn beyond_guarantee(&self, more: &Amounts) -> Option<ResourceId> {
        for (resource, guaranteed) in self.guarantee.iter() {
            if self.home.get(resource).at(When::Later) + more.get(resource) > guaranteed {
                return Some(resource);
            }
        }
        None
    }
}

/// An account is opened when it is first needed, after its parent's, and is never closed.
#[derive(Default)]
pub(crate) struct Accounts {
    pub(super) all: Vec<Account>,
    of_queues: FxHashMap<(Option<PartitionId>, QueueId), AccountId>,
    of_leaves: FxHashMap<PartitionId, BTreeMap<QueueId, AccountId>>,
    of_users: FxHashMap<AccountId, FxHashMap<String, AccountId>>,
    /// Those whose use or bounds have changed since the excess index last asked.
    changed: Vec<AccountId>,
}

impl std::ops::Index<AccountId> for Accounts {
    type Output = Account;

    fn index(&self, id: AccountId) -> &Account {
        &self.all[id]
    }
}

impl Accounts {
    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = AccountId> + use<> {
        (0..self.all.len()).map(AccountId::at)
    }

    /// The account, then those above it.
    pub(crate) fn chain(&self, account: AccountId) -> impl Iterator<Item = AccountId> + Clone {
        iter::successors(Some(account), |account| self[*account].parent)
    }

    pub(crate) fn is_under(&self, account: AccountId, above: AccountId) -> bool {
        self.chain(account).any(|id| id == above)
    }

    /// The account itself, or for a user's, the queue's.
    pub(crate) fn of_queue(&self, account: AccountId) -> AccountId {
        match &self[account] {
            Account { user: Some(_), parent: Some(queue), .. } => *queue,
            _ => account,
        }
    }

    /// The accounts above a task, the lowest first, that guarantee some of what it requests.
    pub(crate) fn guaranteeing(
        &self,
        account: AccountId,
        request: &Amounts,
    ) -> impl Iterator<Item = AccountId> {
        self.chain(account).filter(|id| self[*id].guarantees_some_of(request))
    }

    /// The lowest of those that would be within its guarantee if it used `more`.
    pub(crate) fn guarantor(
        &self,
        account: AccountId,
        request: &Amounts,
        more: &Amounts,
    ) -> Option<AccountId> {
        self.guaranteeing(account, request).find(|id| self[*id].beyond_guarantee(more).is_none())
    }

    /// The limits that are overstepped while `allocation` is booked, in the resources that it uses.
    pub(crate) fn overdrawn_limits(
        &self,
        allocation: &Allocation,
        when: When,
    ) -> impl Iterator<Item = (AccountId, ResourceId)> {
        self.chain(allocation.account).flat_map(move |id| {
            let account = &self[id];
            let overdrawn = account.limit.iter().filter(move |(resource, limit)| {
                allocation.request().get(*resource) > 0 && account.used(*resource).at(when) > *limit
            });
            overdrawn.map(move |(resource, _)| (id, resource))
        })
    }

    /// Of siblings, the lowest goes first: those under their guarantee by how much of it they use,
    /// then the others by their dominant share for their weight.
    pub(crate) fn standing(&self, world: &World, id: AccountId) -> u128 {
        let account = &self[id];
        let (capacity, tally) = match account.partition {
            Some(partition) => (&world.partition(partition).capacity, &account.home),
            None => (world.capacity(), &account.borrowed),
        };
        let used = |resource| tally.get(resource).at(When::Later);
        let is_yarn = world.settings().guarantees == Guarantees::Yarn;
        if !account.guarantee.is_empty() {
            let share = account.guarantee.dominant_share(used);
            if is_yarn || share < ONE {
                return share.into();
            }
        }
        let share = capacity.dominant_share(used);
        if is_yarn {
            // After every queue that has a guarantee, however far above it that is.
            return u128::from(u64::MAX) + 1 + u128::from(share);
        }
        let weight = world.queues()[account.queue].weight.unsigned_abs();
        u128::from(ONE) + u128::from(share.saturating_mul(u64::from(THOUSANDTHS) * 1024) / weight)
    }

    pub(super) fn book_at_home(
        &mut self,
        id: AccountId,
        column: Column,
        request: &Amounts,
        direction: Direction,
    ) {
        let mut next = Some(id);
        while let Some(id) = next {
            self.mark_changed(id);
            self.all[id].home.book(column, request, direction);
            next = self.all[id].parent;
        }
    }

    /// Loans bear on no guarantee, so the excess index need not hear of them.
    pub(super) fn book_loan(
        &mut self,
        id: AccountId,
        column: Column,
        request: &Amounts,
        direction: Direction,
    ) {
        let mut next = Some(id);
        while let Some(id) = next {
            self.all[id].borrowed.book(column, request, direction);
            next = self.all[id].parent;
        }
    }

    pub(super) fn mark_changed(&mut self, id: AccountId) {
        if !self.all[id].has_changed {
            self.all[id].has_changed = true;
            self.changed.push(id);
        }
    }

    pub(super) fn next_changed(&mut self) -> Option<AccountId> {
        let id = self.changed.pop()?;
        self.all[id].has_changed = false;
        Some(id)
    }

    pub(super) fn open_for_queue(
        &mut self,
        world: &World,
        partition: Option<PartitionId>,
        queue: QueueId,
    ) -> AccountId {
        if let Some(&id) = self.of_queues.get(&(partition, queue)) {
            return id;
        }
        let parent_queue = world.queues()[queue].parent;
        let parent = parent_queue.map(|above| self.open_for_queue(world, partition, above));
        let id = self.open(world, partition, queue, None, parent);
        self.of_queues.insert((partition, queue), id);
        if let Some(partition) = partition
            && world.queues()[queue].is_leaf()
        {
            self.of_leaves.entry(partition).or_default().insert(queue, id);
        }
        id
    }

    /// A user has an account only in a queue that has a `user-limit`.
    pub(super) fn open_for_user(
        &mut self,
        world: &World,
        partition: PartitionId,
        queue: QueueId,
        user: &str,
    ) -> AccountId {
        let parent = self.open_for_queue(world, Some(partition), queue);
        if world.queues()[queue].config.user_limit.is_none() {
            return parent;
        }
        if let Some(&id) = self.of_users.get(&parent).and_then(|users| users.get(user)) {
            return id;
        }
        let id = self.open(world, Some(partition), queue, Some(user.to_owned()), Some(parent));
        self.of_users.entry(parent).or_default().insert(user.to_owned(), id);
        id
    }

    /// The leaf queues' accounts in one partition, in the order of the queues.
    pub(crate) fn leaves_in(&self, partition: PartitionId) -> impl Iterator<Item = &Account> {
        self.of_leaves.get(&partition).into_iter().flat_map(BTreeMap::values).map(|id| &self[*id])
    }

    fn open(
        &mut self,
        world: &World,
        partition: Option<PartitionId>,
        queue: QueueId,
        user: Option<String>,
        parent: Option<AccountId>,
    ) -> AccountId {
        let id = AccountId::at(self.all.len());
        self.all.push(Account {
            partition,
            queue,
            user,
            parent,
            home: Tally::default(),
            borrowed: Tally::default(),
            limit: Amounts::default(),
            guarantee: Amounts::default(),
            runs: BTreeSet::new(),
            reserved: Vec::new(),
            division: None,
            has_changed: false,
        });
        self.set_bounds(world, id);
        id
    }
}
