//! Who may share a node. A loan of a whole node shuts out other partitions' work, and a class of work
//! that the trust policy names shuts out the other classes.

use std::sync::Arc;

use super::books::Books;
use super::tally::{Columns, Direction};
use super::{Allocation, Column, Drain, Ledger, NodeBooks, When};
use crate::ids::{NodeId, PartitionId};
use crate::work::Shape;
use crate::world::World;

/// All of a task that bears on whom it may share a node with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tenant<'a> {
    pub(crate) home: PartitionId,
    pub(crate) class: Option<&'a Arc<str>>,
    /// Whether it is on a loan of a whole node.
    pub(crate) is_whole: bool,
}

impl<'a> Tenant<'a> {
    pub(crate) fn new(shape: &'a Shape, is_whole: bool) -> Self {
        Self { home: shape.needs.home, class: shape.needs.class.as_ref(), is_whole }
    }

    pub(crate) fn of(allocation: &'a Allocation) -> Self {
        Self::new(&allocation.shape, allocation.loan.is_some_and(|loan| loan.is_whole))
    }

    /// Whether the two may not share a node.
    pub(crate) fn is_stranger_to(self, other: Self) -> bool {
        self.is_of_another_class(other)
            || (self.home != other.home && (self.is_whole || other.is_whole))
    }

    pub(crate) fn is_of_another_class(self, other: Self) -> bool {
        matches!((self.class, other.class), (Some(own), Some(theirs)) if own != theirs)
    }
}

/// The tasks of one tenant on one node.
struct Tenancy {
    home: PartitionId,
    class: Option<Arc<str>>,
    is_whole: bool,
    tasks: Columns,
}

impl Tenancy {
    fn tenant(&self) -> Tenant<'_> {
        Tenant { home: self.home, class: self.class.as_ref(), is_whole: self.is_whole }
    }
}

/// A node's loans and its work that has a class. All else is the owner's, so most nodes list nothing.
#[derive(Default)]
pub(super) struct Tenants(Vec<Tenancy>);

impl Tenants {
    pub(super) fn listed(&self) -> impl Iterator<Item = (Tenant<'_>, Columns)> {
        self.0.iter().map(|tenancy| (tenancy.tenant(), tenancy.tasks))
    }

    fn book(&mut self, tenant: Tenant<'_>, column: Column, direction: Direction) {
        let position = self.0.iter().position(|it| it.tenant() == tenant).unwrap_or_else(|| {
            let Tenant { home, class, is_whole } = tenant;
            self.0.push(Tenancy {
                home,
                class: class.cloned(),
                is_whole,
                tasks: Columns::default(),
            });
            self.0.len() - 1
        });
        self.0[position].tasks.book(column, 1, direction);
        if self.0[position].tasks == Columns::default() {
            self.0.swap_remove(position);
        }
    }
}

impl NodeBooks {
    /// All who are on the node. Another scheduler's work is nobody's, since it may be on every node.
    pub(super) fn all_tenants(
        &self,
        owner: PartitionId,
    ) -> impl Iterator<Item = (Tenant<'_>, Columns)> {
        let mut others = self.room.tasks().without(Columns::running(self.occupants.len() as i64));
        for (_, tasks) in self.tenants.listed() {
            others = others.without(tasks);
        }
        let plain = (Tenant { home: owner, class: None, is_whole: false }, others);
        self.tenants.listed().chain((others != Columns::default()).then_some(plain))
    }
}

impl Books {
    #[inline]
    pub(super) fn book_tenant(
        &mut self,
        allocation: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        let tenant = Tenant::of(allocation);
        if !allocation.is_loan() && tenant.class.is_none() {
            return;
        }
        self.nodes[allocation.node].tenants.book(tenant, column, direction);
        if tenant.is_whole && matches!(column, Column::Running | Column::Held) {
            self.partitions[allocation.partition].whole_loans += direction.signed(1);
        }
    }
}

impl Ledger {
    /// How many tasks a tenant may not share a node with.
    #[inline]
    pub(crate) fn count_strangers(
        &self,
        world: &World,
        node: NodeId,
        tenant: Tenant<'_>,
        when: When,
    ) -> i64 {
        if !tenant.is_whole && self.node(node).tenants.0.is_empty() {
            return 0;
        }
        self.strangers(world, node, tenant, when).map(|(_, tasks)| tasks).sum()
    }

    /// The tenants that those tasks are, each with its number.
    pub(crate) fn strangers<'a>(
        &'a self,
        world: &World,
        node: NodeId,
        tenant: Tenant<'a>,
        when: When,
    ) -> impl Iterator<Item = (Tenant<'a>, i64)> + use<'a> {
        let all = self.node(node).all_tenants(world.node(node).partition);
        all.map(move |(other, tasks)| (other, tasks.at(when)))
            .filter(move |(other, tasks)| *tasks > 0 && tenant.is_stranger_to(*other))
    }

    /// Whether some stranger would still be on a node that a reservation has drained.
    pub(crate) fn keeps_a_stranger(
        &self,
        world: &World,
        node: NodeId,
        tenant: Tenant<'_>,
        drain: Drain,
    ) -> bool {
        if self.count_strangers(world, node, tenant, When::Now) == 0 {
            return false;
        }
        let is_owner = tenant.home == world.node(node).partition;
        self.node(node).runs.iter().map(|run| self.run(*run)).any(|run| {
            tenant.is_stranger_to(Tenant::of(&run.allocation)) && drain.leaves(run, is_owner)
        })
    }
}
