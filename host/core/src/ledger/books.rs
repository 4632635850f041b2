//! Every tally that an allocation counts in, and the one function that enters it in all of them.

use std::collections::{BTreeMap, BTreeSet};

use super::counters::Counters;
use super::jobs::Jobs;
use super::tally::{Column, Columns, Direction, Tally};
use super::tenancy::Tenants;
use super::{Accounts, Allocation, GrantPart, Layer, ReservedRoom, ReservedShare, Room};
use crate::amounts::Amounts;
use crate::bitmap::NodeStack;
use crate::effort;
use crate::ids::{HoldId, JobId, NodeId, OccupantId, PartitionId, QueueId, ResourceId, RunId};
use crate::world::World;

#[derive(Default)]
pub(crate) struct NodeBooks {
    pub(crate) room: Room,
    /// The part of the room's use that is on loan.
    pub(crate) lent: Tally,
    /// How many runs that is.
    pub(crate) loans: i64,
    pub(super) tenants: Tenants,
    pub(crate) runs: Vec<RunId>,
    pub(crate) occupants: Vec<OccupantId>,
    /// A gang's hold is listed once for each of its tasks here.
    pub(crate) holds: Vec<HoldId>,
    pub(crate) reserved: Vec<ReservedRoom>,
}

/// What one queue of a borrower runs on a lender.
#[derive(Default)]
pub(crate) struct Lent {
    /// A gang counts as one.
    pub(crate) tasks: i64,
    pub(crate) amounts: Amounts,
}

/// The loans under one grant.
#[derive(Clone, Default)]
pub(super) struct GrantBooks {
    pub(super) used: Tally,
    /// How many run.
    pub(super) loans: i64,
}

#[derive(Default)]
pub(crate) struct PartitionBooks {
    /// What its nodes' occupants use.
    pub(crate) occupied: Amounts,
    /// Other partitions' work that runs here, oldest first.
    pub(crate) loans: BTreeSet<RunId>,
    /// The same, by borrower and queue.
    pub(crate) lent: BTreeMap<(PartitionId, QueueId), Lent>,
    /// How many runs here are chosen for eviction.
    pub(crate) leaving: i64,
    /// The holds that have a loan here.
    pub(crate) loan_holds: BTreeSet<HoldId>,
    /// Room under its grants that is reserved for borrowers' classes.
    pub(super) reserved_loans: Vec<ReservedShare>,
    /// By [`Layer`], and then by the grant that covers the loans.
    pub(super) by_grant: [Vec<GrantBooks>; 2],
    /// How many loans run or have room held here on nodes that they have whole.
    pub(crate) whole_loans: i64,
    /// What its own pinned tasks use or have held.
    pub(super) pinned: Amounts,
    /// Whether the account of every queue with a guarantee here is open.
    pub(super) has_all_guarantees: bool,
    /// How many tasks each gang has on loans here, by their home.
    pub(super) gangs: BTreeMap<(JobId, PartitionId), i64>,
    /// Nodes whose entries in the reclaim index are out of date.
    pub(super) stale_nodes: NodeStack,
}

impl PartitionBooks {
    /// Whether a loan here may take tasks that are at home with it when it is evicted.
    pub(crate) fn lends_to_gangs(&self) -> bool {
        !self.gangs.is_empty()
    }

    pub(crate) fn lends_to_gang(&self, job: JobId) -> bool {
        let mut from_job = self.gangs.range((job, PartitionId(0))..);
        from_job.next().is_some_and(|((first, _), _)| *first == job)
    }

    /// For a grant of this lender.
    pub(crate) fn used_under_grant(&self, grant: GrantPart, resource: ResourceId) -> Columns {
        let books = self.by_grant[grant.layer as usize].get(grant.index as usize);
        books.map(|books| books.used.get(resource)).unwrap_or_default()
    }

    pub(crate) fn has_loans_under(&self, grant: u32) -> bool {
        self.by_grant[Layer::Own as usize].get(grant as usize).is_some_and(|books| books.loans > 0)
    }

    pub(super) fn charge_grants(
        &mut self,
        loan: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        for grant in loan.grant_parts() {
            let all = &mut self.by_grant[grant.layer as usize];
            let index = grant.index as usize;
            if all.len() <= index {
                all.resize(index + 1, GrantBooks::default());
            }
            if column == Column::Running {
                all[index].loans += direction.signed(1);
            }
            all[index].used.book(column, loan.request(), direction);
        }
    }

    fn book_loan(&mut self, allocation: &Allocation, direction: Direction) {
        let needs = &allocation.shape.needs;
        let mut tasks = direction.signed(1);
        if needs.is_in_gang {
            let gang = (allocation.task.job, needs.home);
            let members = self.gangs.entry(gang).or_default();
            let before = *members;
            *members += direction.signed(1);
            // Only the first member to come and the last to go change the number of tasks.
            tasks = members.signum() - before.signum();
            if *members == 0 {
                self.gangs.remove(&gang);
            }
        }
        let lent = self.lent.entry((needs.home, needs.queue)).or_default();
        lent.tasks += tasks;
        lent.amounts.add_times(&needs.request, direction.signed(1));
        if lent.tasks == 0 {
            self.lent.remove(&(needs.home, needs.queue));
        }
    }
}

#[derive(Default)]
pub(super) struct Books {
    pub(super) nodes: Vec<NodeBooks>,
    pub(super) partitions: Vec<PartitionBooks>,
    pub(super) accounts: Accounts,
    pub(super) counters: Counters,
    /// Nodes whose entries in the index of free room are out of date.
    pub(super) stale_nodes: NodeStack,
    /// The same for the index of priorities.
    pub(super) stale_priorities: NodeStack,
}

impl Books {
    /// Enters an allocation in one column of every tally that counts it, or takes it out.
    pub(super) fn book(
        &mut self,
        world: &World,
        jobs: &Jobs,
        allocation: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        world.effort().spend(effort::BOOKING);
        let request = allocation.request();
        if column == Column::Running && world.settings().half_life.is_some() {
            self.accrue_past_use(world, allocation);
        }
        self.mark_stale(world, allocation.node);
        self.counters.count(world, jobs, allocation, column, direction);
        self.book_tenant(allocation, column, direction);
        let node = &mut self.nodes[allocation.node];
        let partition = &mut self.partitions[allocation.partition];
        node.room.book(column, request, &allocation.devices, direction);
        if column == Column::Leaving {
            partition.leaving += direction.signed(1);
        }
        if !allocation.is_loan() {
            self.accounts.book_at_home(allocation.account, column, request, direction);
            if allocation.shape.needs.is_pinned && matches!(column, Column::Running | Column::Held)
            {
                partition.pinned.add_times(request, direction.signed(1));
                self.accounts.book_pinned(allocation, direction);
            }
            return;
        }
        self.accounts.book_loan(allocation.account, column, request, direction);
        for account in allocation.shape.loan_accounts.both() {
            self.accounts.book_loan(account, column, request, direction);
        }
        partition.charge_grants(allocation, column, direction);
        node.lent.book(column, request, direction);
        if column == Column::Running {
            node.loans += direction.signed(1);
            partition.book_loan(allocation, direction);
        }
    }

    fn accrue_past_use(&mut self, world: &World, allocation: &Allocation) {
        if allocation.is_loan() {
            for account in allocation.shape.loan_accounts.both() {
                self.accounts.accrue_past_use(world, account);
            }
        } else {
            self.accounts.accrue_past_use(world, allocation.account);
        }
    }

    /// Has the indexes look at a node again before the next search.
    pub(super) fn mark_stale(&mut self, world: &World, node: NodeId) {
        self.stale_nodes.push(node);
        self.stale_priorities.push(node);
        self.partitions[world.node(node).partition].stale_nodes.push(node);
    }
}
