//! Who has what: jobs, runs, holds, reservations and every tally of them. Nothing else writes those.
//!
//! A planner tries things in a [`Txn`]. The ledger decides nothing and wakes nobody: what changes it
//! for good returns [`Changes`](crate::change::Changes).

mod accounts;
mod allocation;
mod audit;
mod backfill;
mod books;
mod bounds;
mod conditions;
mod counters;
mod evictable;
mod excess;
mod gangs;
mod headroom;
mod holds;
mod idle_users;
mod indexes;
mod jobs;
mod lapses;
mod least_loan;
mod masters;
mod moves;
mod nodes;
mod occupants;
mod open;
mod past_use;
mod priorities;
mod promises;
mod replace;
mod reservations;
mod room;
mod runs;
mod standing;
mod tally;
mod tenancy;
mod tenancy_index;
#[cfg(test)]
mod tests;
mod txn;
mod victory;

use std::collections::BTreeSet;

use slab::Slab;

pub(crate) use self::accounts::{Account, Accounts, Scope};
pub(crate) use self::allocation::{Allocation, Cover, GrantPart, Layer, Loan, Victim};
use self::books::Books;
pub(crate) use self::books::{NodeBooks, PartitionBooks};
pub(crate) use self::counters::Counter;
pub(crate) use self::evictable::Evictable;
pub(crate) use self::excess::Excess;
use self::excess::ExcessIndex;
pub(crate) use self::holds::Hold;
use self::holds::Holds;
use self::indexes::Indexes;
pub(crate) use self::indexes::RECLAIM_DEPTHS;
use self::jobs::Jobs;
pub(crate) use self::jobs::{Cap, Job, TaskState};
pub(crate) use self::lapses::Drain;
use self::least_loan::LeastLoan;
use self::occupants::Occupants;
use self::priorities::PriorityIndex;
pub(crate) use self::replace::{KeptHold, KeptRun};
use self::reservations::Reservations;
pub(crate) use self::reservations::{Limit, Reservation, ReservedRoom, ReservedShare, WantedRoom};
pub(crate) use self::room::{Devices, Room};
pub(crate) use self::runs::{Fitness, Launch, Run, Stage};
pub(crate) use self::standing::Standing;
pub(crate) use self::tally::{Column, When};
pub(crate) use self::tenancy::Tenant;
use self::txn::Step;
pub(crate) use self::txn::{Savepoint, Txn};
pub(crate) use self::victory::{Beaten, Victory};
use crate::api::Time;
use crate::change::LoanAccounts;
use crate::ids::{AccountId, CounterId, NodeId, PartitionId, QueueId, RunId};
use crate::work::Needs;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Ledger {
    // The entries, from which `audit` works out all else.
    jobs: Jobs,
    runs: Slab<Run>,
    last_run: u64,
    holds: Holds,
    occupants: Occupants,
    reservations: Reservations,
    /// How often work has arrived or ended, or a node has changed. Evictions do not count.
    inputs: u64,

    books: Books,
    indexes: Indexes,
    /// When each run reaches its time limit, unless it has been told to stop or is spared.
    time_limits: BTreeSet<(Time, RunId)>,
    excess: ExcessIndex,
    priorities: PriorityIndex,
    /// What the open transactions have done. It is empty between them.
    steps: Vec<Step>,
}

impl Ledger {
    /// For a world that has no nodes yet.
    pub(crate) fn new(world: &World) -> Self {
        let mut ledger = Self::default();
        for _ in world.partition_ids() {
            ledger.add_partition();
        }
        ledger
    }

    pub(crate) fn add_partition(&mut self) {
        self.books.partitions.push(PartitionBooks::default());
    }

    pub(crate) fn node(&self, id: NodeId) -> &NodeBooks {
        &self.books.nodes[id]
    }

    pub(crate) fn room(&self, id: NodeId) -> &Room {
        &self.books.nodes[id].room
    }

    pub(crate) fn partition(&self, id: PartitionId) -> &PartitionBooks {
        &self.books.partitions[id]
    }

    pub(crate) fn accounts(&self) -> &Accounts {
        &self.books.accounts
    }

    pub(crate) fn counter(&self, id: CounterId) -> &Counter {
        &self.books.counters[id]
    }

    pub(crate) fn queue_account(
        &mut self,
        world: &World,
        partition: PartitionId,
        queue: QueueId,
    ) -> AccountId {
        self.books.accounts.open_for_queue(world, Scope::In(partition), queue)
    }

    /// The lowest account that a user's task is charged to in `partition`.
    pub(crate) fn task_account(
        &mut self,
        world: &World,
        partition: PartitionId,
        queue: QueueId,
        user: &str,
    ) -> AccountId {
        self.books.accounts.open_for_user(world, Scope::In(partition), queue, user)
    }

    pub(crate) fn loan_accounts(&mut self, world: &World, needs: &Needs) -> LoanAccounts {
        let mut open =
            |scope| self.books.accounts.open_for_user(world, scope, needs.queue, &needs.user);
        LoanAccounts { by_queue: open(Scope::Loans), by_home: open(Scope::LoansOf(needs.home)) }
    }

    /// A number that rises whenever work arrives or ends, or a node changes.
    pub(crate) fn inputs(&self) -> u64 {
        self.inputs
    }

    pub(crate) fn count_input(&mut self) {
        self.inputs += 1;
    }
}
