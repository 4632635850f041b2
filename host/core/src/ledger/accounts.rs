//! What each queue, and some users of a queue, have in each partition and on loans.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use rustc_hash::FxHashMap;

use super::bounds::Division;
use super::past_use::PastUse;
use super::tally::{Column, Columns, Direction, Tally, When};
use super::{Allocation, Evictable, ReservedShare};
use crate::amounts::{Amounts, ResourceSet, ratio};
use crate::ids::{AccountId, PartitionId, QueueId, ResourceId, RunId};
use crate::world::{ROOT, World};

/// Which of a queue's work an account sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// What runs in one partition, at home or on loans.
    In(PartitionId),
    /// Its loans from all lenders. These accounts order borrowers that have no weight.
    Loans,
    /// The same for one home. These accounts order a borrower that has a weight, and their root stands
    /// in line beside the top queues of [`Self::Loans`].
    LoansOf(PartitionId),
}

pub(crate) struct Account {
    pub(crate) scope: Scope,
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
    /// The same for a leaf's loans, which are always listed.
    pub(crate) loans: BTreeSet<Evictable>,
    /// Room under the limit that is reserved for classes.
    pub(crate) reserved: Vec<ReservedShare>,
    /// What ran under the limit when a reservation last lapsed for lack of room there. Some have ended.
    pub(super) lasting: Vec<RunId>,
    /// What no eviction could give to others: its pinned tasks, and the guarantees below it.
    pub(super) promised: Amounts,
    pub(super) past: PastUse,
    /// The number of the last start or hold that it had.
    pub(super) last_served: u64,
    /// For the root of a borrower: the weight that its grants give it, if any.
    pub(super) borrower_weight: Option<u64>,
    pub(super) division: Option<Box<Division>>,
    /// Whether it is in [`Accounts::changed`].
    has_changed: bool,
}

impl Account {
    /// `None` for an account of loans from all lenders.
    pub(crate) fn partition(&self) -> Option<PartitionId> {
        match self.scope {
            Scope::In(partition) => Some(partition),
            Scope::Loans | Scope::LoansOf(_) => None,
        }
    }

    pub(crate) fn used(&self, resource: ResourceId) -> Columns {
        self.home.get(resource).plus(self.borrowed.get(resource))
    }

    /// Whether it is that of a leaf queue, and not of a user or an inner queue.
    pub(crate) fn is_of_leaf(&self, world: &World) -> bool {
        self.user.is_none() && world.queues()[self.queue].is_leaf()
    }

    /// The resources in which a task that uses `request` is judged against the guarantee: those that
    /// are `short`, or if the guarantee has none of them, all that it guarantees of the request.
    pub(crate) fn measured(
        &self,
        request: &Amounts,
        short: ResourceSet,
    ) -> impl Iterator<Item = (ResourceId, i64)> {
        let requested = self
            .guarantee
            .iter()
            .filter(|(resource, _)| request.is_empty() || request.get(*resource) > 0);
        let is_any_short = requested.clone().any(|(resource, _)| short.contains(resource));
        requested.filter(move |(resource, _)| !is_any_short || short.contains(*resource))
    }

    /// Whether the guarantee does not protect a task of this queue that uses `request`.
    pub(crate) fn is_above_guarantee(
        &self,
        request: &Amounts,
        short: ResourceSet,
        when: When,
    ) -> bool {
        let mut measured = self.measured(request, short).peekable();
        measured.peek().is_none()
            || measured.any(|(resource, units)| self.home.get(resource).at(when) > units)
    }

    /// Whether the guarantee could fail to protect some task, given what the partition has.
    pub(crate) fn may_be_above_guarantee(&self, capacity: &Amounts) -> bool {
        let is_used_without_guarantee =
            |(id, _)| self.guarantee.find(id).is_none() && self.home.get(id).at(When::Settled) > 0;
        self.is_above_guarantee(&self.guarantee, ResourceSet::default(), When::Settled)
            || capacity.iter().any(is_used_without_guarantee)
    }

    /// A leaf's runs at home or its loans, in the order of eviction.
    pub(crate) fn evictable(&self, on_loans: bool) -> &BTreeSet<Evictable> {
        if on_loans { &self.loans } else { &self.runs }
    }

    pub(crate) fn guarantees_some_of(&self, request: &Amounts) -> bool {
        self.guarantee.iter().any(|(resource, _)| request.get(resource) > 0)
    }

    /// The guaranteed resources in which `more` would take the account beyond its guarantee.
    pub(crate) fn beyond_guarantee(&self, more: &Amounts) -> impl Iterator<Item = ResourceId> {
        let beyond = self.guarantee.iter().filter(|(resource, guaranteed)| {
            self.home.get(*resource).at(When::Later) + more.get(*resource) > *guaranteed
        });
        beyond.map(|(resource, _)| resource)
    }
}

/// An account is opened when it is first needed, after its parent's. Only users' accounts are closed.
#[derive(Default)]
pub(crate) struct Accounts {
    pub(super) all: Vec<Account>,
    of_queues: FxHashMap<(Scope, QueueId), AccountId>,
    of_leaves: FxHashMap<PartitionId, BTreeMap<QueueId, AccountId>>,
    of_users: FxHashMap<AccountId, FxHashMap<String, AccountId>>,
    /// How many of those there are.
    user_count: usize,
    /// Closed accounts, by their parent. An id is used again only under the same parent, so whatever
    /// still lists it has it in the right tree.
    vacant: FxHashMap<AccountId, Vec<AccountId>>,
    /// Those whose use or bounds have changed since the excess index last asked.
    changed: Vec<AccountId>,
    /// By partition: the root of its [`Scope::LoansOf`].
    borrowers: Vec<Option<AccountId>>,
    /// How many starts and holds there have been.
    pub(super) served: u64,
}

impl std::ops::Index<AccountId> for Accounts {
    type Output = Account;

    fn index(&self, id: AccountId) -> &Account {
        &self.all[id]
    }
}

impl Accounts {
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = AccountId> + use<> {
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

    /// Whether one of those would be within its guarantee if it used `more`, in the resource of which
    /// `more` is the largest part of that guarantee.
    pub(crate) fn has_guaranteed_room(&self, account: AccountId, more: &Amounts) -> bool {
        self.guaranteeing(account, more).any(|id| {
            let part = |(resource, units): &(ResourceId, i64)| ratio(more.get(*resource), *units);
            let dominant = self[id].guarantee.iter().max_by_key(part).map(|(resource, _)| resource);
            self[id].beyond_guarantee(more).all(|resource| Some(resource) != dominant)
        })
    }

    /// The account of all that a partition's work has borrowed, once it has had a job or a weight.
    pub(crate) fn of_borrower(&self, borrower: PartitionId) -> Option<AccountId> {
        *self.borrowers.get(borrower.index())?
    }

    /// The account of all that runs in a partition, once something has been tried there.
    pub(crate) fn of_partition(&self, partition: PartitionId) -> Option<AccountId> {
        self.of_queues.get(&(Scope::In(partition), ROOT)).copied()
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
        scope: Scope,
        queue: QueueId,
    ) -> AccountId {
        if let Some(&id) = self.of_queues.get(&(scope, queue)) {
            return id;
        }
        let parent = match (world.queues()[queue].parent, scope) {
            (Some(above), _) => Some(self.open_for_queue(world, scope, above)),
            (None, Scope::LoansOf(_)) => Some(self.open_for_queue(world, Scope::Loans, ROOT)),
            (None, Scope::In(_) | Scope::Loans) => None,
        };
        let id = self.open(world, scope, queue, None, parent);
        self.of_queues.insert((scope, queue), id);
        match scope {
            Scope::In(partition) if world.queues()[queue].is_leaf() => {
                self.of_leaves.entry(partition).or_default().insert(queue, id);
            }
            Scope::LoansOf(borrower) if queue == ROOT => {
                self.borrowers.resize(self.borrowers.len().max(borrower.index() + 1), None);
                self.borrowers[borrower] = Some(id);
            }
            _ => {}
        }
        id
    }

    /// A user has an account only where it has a limit, or a place in line of its own.
    pub(super) fn open_for_user(
        &mut self,
        world: &World,
        scope: Scope,
        queue: QueueId,
        user: &str,
    ) -> AccountId {
        let parent = self.open_for_queue(world, scope, queue);
        let has_limit =
            matches!(scope, Scope::In(_)) && world.queues()[queue].config.user_limit.is_some();
        if !has_limit && !world.orders_by_user(queue) {
            return parent;
        }
        if let Some(&id) = self.of_users.get(&parent).and_then(|users| users.get(user)) {
            return id;
        }
        let id = match self.vacant.get_mut(&parent).and_then(Vec::pop) {
            Some(id) => {
                self.all[id].user = Some(user.to_owned());
                id
            }
            None => self.open(world, scope, queue, Some(user.to_owned()), Some(parent)),
        };
        self.user_count += 1;
        self.of_users.entry(parent).or_default().insert(user.to_owned(), id);
        id
    }

    /// How many users' accounts are open.
    pub(crate) fn user_count(&self) -> usize {
        self.user_count
    }

    /// The open accounts of users, in no order.
    pub(super) fn of_users(&self) -> impl Iterator<Item = AccountId> {
        self.of_users.values().flat_map(FxHashMap::values).copied()
    }

    /// For the account of a user who has no job in its queue. Its bounds stay, since they are the same
    /// for the next user.
    pub(super) fn close(&mut self, id: AccountId) {
        let account = &mut self.all[id];
        let (Some(user), Some(parent)) = (&mut account.user, account.parent) else {
            unreachable!("only a user's account is closed");
        };
        debug_assert!(account.reserved.is_empty(), "a reservation ends with its job");
        self.of_users.entry(parent).or_default().remove(&std::mem::take(user));
        account.past.forget();
        account.lasting = Vec::new();
        account.last_served = 0;
        self.vacant.entry(parent).or_default().push(id);
        self.user_count -= 1;
    }

    /// The leaf queues' accounts in one partition, in the order of the queues.
    pub(crate) fn leaves_in(&self, partition: PartitionId) -> impl Iterator<Item = &Account> {
        self.of_leaves.get(&partition).into_iter().flat_map(BTreeMap::values).map(|id| &self[*id])
    }

    fn open(
        &mut self,
        world: &World,
        scope: Scope,
        queue: QueueId,
        user: Option<String>,
        parent: Option<AccountId>,
    ) -> AccountId {
        let id = AccountId::at(self.all.len());
        self.all.push(Account {
            scope,
            queue,
            user,
            parent,
            home: Tally::default(),
            borrowed: Tally::default(),
            limit: Amounts::default(),
            guarantee: Amounts::default(),
            runs: BTreeSet::new(),
            loans: BTreeSet::new(),
            reserved: Vec::new(),
            lasting: Vec::new(),
            promised: Amounts::default(),
            past: PastUse::default(),
            last_served: 0,
            borrower_weight: None,
            division: None,
            has_changed: false,
        });
        self.set_bounds(world, id);
        id
    }
}
