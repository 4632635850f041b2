//! Every tally that an allocation counts in, and the one function that enters it in all of them.

use std::collections::{BTreeMap, BTreeSet};

use super::counters::Counters;
use super::jobs::Jobs;
use super::tally::{Column, Direction, Tally};
use super::{Accounts, Allocation, Cover, ReservedRoom, Room};
use crate::amounts::Amounts;
use crate::bitmap::NodeStack;
use crate::ids::{HoldId, JobId, NodeId, OccupantId, PartitionId, QueueId, ResourceId, RunId};
use crate::world::World;

#[derive(Default)]
pub(crate) struct NodeBooks {
    pub(crate) room: Room,
    /// The part of the room's use that is on loan.
    pub(crate) lent: Tally,
    /// How many runs that is.
    pub(crate) loans: i64,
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
    /// What the loans use, by the grant that covers them.
    pub(super) by_grant: Vec<Amounts>,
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

    pub(crate) fn used_under_grant(&self, grant: u32, resource: ResourceId) -> i64 {
        self.by_grant.get(grant as usize).map_or(0, |used| used.get(resource))
    }

    pub(super) fn charge_grant(&mut self, cover: Cover, request: &Amounts, direction: Direction) {
        let Cover::Grant(index) = cover else { return };
        let index = index as usize;
        if self.by_grant.len() <= index {
            self.by_grant.resize(index + 1, Amounts::default());
        }
        self.by_grant[index].add_times(request, direction.signed(1));
    }

    fn book_loan(&mut self, allocation: &Allocation, cover: Cover, direction: Direction) {
        let needs = &allocation.shape.needs;
        self.charge_grant(cover, &needs.request, direction);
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
        let request = allocation.request();
        self.mark_stale(world, allocation.node);
        self.counters.count(world, jobs, allocation, column, direction);
        let node = &mut self.nodes[allocation.node];
        let partition = &mut self.partitions[allocation.partition];
        node.room.book(column, request, &allocation.devices, direction);
        if column == Column::Leaving {
            partition.leaving += direction.signed(1);
        }
        let Some(loan) = allocation.loan else {
            self.accounts.book_at_home(allocation.account, column, request, direction);
            return;
        };
        debug_assert!(column != Column::Held, "room is held only at home");
        self.accounts.book_loan(allocation.account, column, request, direction);
        self.accounts.book_loan(allocation.shape.loan_account, column, request, direction);
        node.lent.book(column, request, direction);
        if column == Column::Running {
            node.loans += direction.signed(1);
            partition.book_loan(allocation, loan.cover, direction);
        }
    }

    /// Has the indexes look at a node again before the next search.
    pub(super) fn mark_stale(&mut self, world: &World, node: NodeId) {
        self.stale_nodes.push(node);
        self.partitions[world.node(node).partition].stale_nodes.push(node);
    }
}
