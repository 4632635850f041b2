//! What each queue, and each limited user of a queue, has in each partition.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::iter;

use rustc_hash::FxHashMap;

use super::division::Division;
use super::{ROOT, UNIT_WEIGHT};
use crate::ids::{AccountId, ClassId, PartitionId, QueueId, ResourceId, RunId};
use crate::pending::Line;
use crate::resources::{Amounts, ONE};
use crate::tally::{Cell, Column, Tally, When};
use crate::{Guarantees, Scheduler};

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
    pub(super) division: Option<Box<Division>>,
    /// A leaf's runs at home, in the order of eviction. Kept only if something can evict them.
    pub(crate) runs: BTreeSet<(i32, Reverse<RunId>)>,
    /// Room under the limit that is reserved for classes.
    pub(crate) earmarks: Vec<(ClassId, Amounts)>,
    pub(crate) line: Line,
    /// Whether it is in [`Accounts::changed`].
    has_changed: bool,
}

impl Account {
    pub(crate) fn used(&self, resource: ResourceId) -> Cell {
        self.home.get(resource).plus(self.borrowed.get(resource))
    }

    /// Whether the guarantee does not protect a task of this queue that uses `request`.
    pub(crate) fn is_above_guarantee(&self, request: &Amounts, when: When) -> bool {
        self.guarantee.iter().any(|(resource, units)| self.home.get(resource).at(when) > units)
            || self.guarantee.is_empty()
            || !(request.is_empty() || self.guarantees_some_of(request))
    }

    /// Whether the guarantee could fail to protect some task, given what the partition has.
    pub(crate) fn may_be_above_guarantee(&self, capacity: &Amounts) -> bool {
        let is_unguaranteed =
            |(id, _)| self.guarantee.find(id).is_none() && self.home.get(id).at(When::Settled) > 0;
        self.is_above_guarantee(&self.guarantee, When::Settled)
            || capacity.iter().any(is_unguaranteed)
    }

    pub(crate) fn guarantees_some_of(&self, request: &Amounts) -> bool {
        self.guarantee.iter().any(|(resource, _)| request.get(resource) > 0)
    }
}

#[derive(Default)]
pub(crate) struct Accounts {
    pub(crate) all: Vec<Account>,
    of_queues: FxHashMap<(Option<PartitionId>, QueueId), AccountId>,
    of_users: FxHashMap<AccountId, FxHashMap<String, AccountId>>,
    /// Those whose use or bounds have changed since the eviction planner last asked.
    changed: Vec<AccountId>,
}

impl std::ops::Index<AccountId> for Accounts {
    type Output = Account;

    fn index(&self, id: AccountId) -> &Account {
        &self.all[id]
    }
}

impl Accounts {
    /// The account, then those above it.
    pub(crate) fn chain(&self, account: AccountId) -> impl Iterator<Item = AccountId> + Clone {
        iter::successors(Some(account), |account| self[*account].parent)
    }

    /// The account itself, or for a user's, the queue's.
    pub(crate) fn of_queue(&self, account: AccountId) -> AccountId {
        self[account].parent.filter(|_| self[account].user.is_some()).unwrap_or(account)
    }

    fn note_change(&mut self, id: AccountId) {
        if !std::mem::replace(&mut self.all[id].has_changed, true) {
            self.changed.push(id);
        }
    }

    pub(crate) fn next_changed(&mut self) -> Option<AccountId> {
        self.changed.pop().inspect(|id| self.all[*id].has_changed = false)
    }

    pub(crate) fn book(
        &mut self,
        id: AccountId,
        is_loan: bool,
        column: Column,
        request: &Amounts,
        sign: i64,
    ) {
        let mut next = Some(id);
        while let Some(id) = next {
            self.note_change(id);
            let account = &mut self.all[id];
            if is_loan { &mut account.borrowed } else { &mut account.home }
                .add(column, request, sign);
            next = account.parent;
        }
    }
}

impl Scheduler {
    pub(crate) fn queue_account(
        &mut self,
        partition: Option<PartitionId>,
        queue: QueueId,
    ) -> AccountId {
        if let Some(&id) = self.accounts.of_queues.get(&(partition, queue)) {
            return id;
        }
        let parent = self.queues[queue].parent.map(|parent| self.queue_account(partition, parent));
        let id = self.open_account(partition, queue, None, parent);
        self.accounts.of_queues.insert((partition, queue), id);
        id
    }

    /// The lowest account that a task is charged to in `partition`.
    pub(crate) fn task_account(
        &mut self,
        partition: PartitionId,
        queue: QueueId,
        user: &str,
    ) -> AccountId {
        let parent = self.queue_account(Some(partition), queue);
        if self.queues[queue].config.user_limit.is_none() {
            return parent;
        }
        if let Some(&id) = self.accounts.of_users.get(&parent).and_then(|users| users.get(user)) {
            return id;
        }
        let id = self.open_account(Some(partition), queue, Some(user.to_owned()), Some(parent));
        self.accounts.of_users.entry(parent).or_default().insert(user.to_owned(), id);
        id
    }

    fn open_account(
        &mut self,
        partition: Option<PartitionId>,
        queue: QueueId,
        user: Option<String>,
        parent: Option<AccountId>,
    ) -> AccountId {
        let id = AccountId::at(self.accounts.all.len());
        let (home, borrowed, limit, guarantee, runs, earmarks, line) = Default::default();
        let account = Account {
            partition,
            queue,
            user,
            parent,
            home,
            borrowed,
            limit,
            guarantee,
            runs,
            earmarks,
            division: None,
            has_changed: false,
            line,
        };
        self.accounts.all.push(account);
        if let Some(partition) = partition {
            self.partitions[partition].accounts.push(id);
        }
        self.set_bounds(id);
        id
    }

    /// Works out the limit and the guarantee from the parent's, which must be up to date.
    pub(crate) fn set_bounds(&mut self, id: AccountId) {
        let account = &self.accounts[id];
        let (Some(partition), Some(parent)) = (account.partition, account.parent) else { return };
        let (own, name) = (account.queue, &self.partitions[partition].config.name);
        let (queue, capacity) =
            (&self.queues[own], self.partitions[partition].capacity.clone().without_zeros());

        let limits = || self.accounts.chain(parent).map(|above| &self.accounts[above].limit);
        let tightest = |(id, all)| (id, limits().filter_map(|it| it.find(id)).fold(all, i64::min));
        let parents_limit: Amounts = capacity.iter().map(tightest).collect();
        let parents_guarantee = match &self.accounts[parent] {
            parent if parent.queue == ROOT => capacity.clone(),
            parent => parent.guarantee.clone(),
        };
        let (limit, guarantee) = match (&account.user, &queue.config) {
            (Some(_), config) => {
                (config.user_limit.as_ref().and_then(|it| it.in_partition(name)), None)
            }
            (None, config) => {
                let applies = queue.may_call_home(name) && !capacity.is_empty();
                (
                    config.limit.in_partition(name),
                    config.guarantee.in_partition(name).filter(|_| applies),
                )
            }
        };
        let limit = self.resolve(limit, &parents_limit, &parents_guarantee);
        let guarantee = if guarantee.is_some() && self.queues.rule == Guarantees::Yarn {
            let within_limit = |(id, units): (_, i64)| {
                (id, units.min(limit.find(id).unwrap_or(parents_limit.get(id))))
            };
            self.divided(parent, own, partition, &parents_guarantee)
                .iter()
                .map(within_limit)
                .collect()
        } else {
            self.resolve(guarantee, &parents_guarantee, &parents_guarantee)
        };
        let bounds = (limit, guarantee.without_zeros());

        let account = &mut self.accounts.all[id];
        (account.limit, account.guarantee) = bounds;
        self.accounts.note_change(id);
    }

    /// Of siblings, the lowest goes first: those under their guarantee by how much of it they use,
    /// then the others by their dominant share for their weight.
    pub(crate) fn standing(&self, id: AccountId) -> u128 {
        let account = &self.accounts[id];
        let (capacity, tally) = match account.partition {
            Some(partition) => (&self.partitions[partition].capacity, &account.home),
            None => (&self.capacity, &account.borrowed),
        };
        let used = |resource| tally.get(resource).at(When::Later);
        match account.guarantee.dominant_share(used) {
            share if self.queues.rule == Guarantees::Yarn => match account.guarantee.is_empty() {
                false => share.into(),
                true => u128::from(u64::MAX) + 1 + u128::from(capacity.dominant_share(used)),
            },
            share if share < ONE && !account.guarantee.is_empty() => share.into(),
            _ => {
                let share = capacity.dominant_share(used).saturating_mul(UNIT_WEIGHT as u64 * 1024);
                u128::from(ONE)
                    + u128::from(share / self.queues[account.queue].weight.unsigned_abs())
            }
        }
    }
}
