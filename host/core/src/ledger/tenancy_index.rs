//! Bitmaps of the nodes by their tenants, so that a search need not try those that strangers have.
//!
//! They are made when a search first needs them, and then catch up with the index of free room.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Ledger, NodeBooks, Tenant, When};
use crate::bitmap::NodeSet;
use crate::ids::{NodeId, PartitionId};
use crate::world::World;

/// What a node has, whether it runs or has room held.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    AnyWork,
    /// The owner's work, apart from what is leaving.
    OwnersWork,
    WholeLoan,
    OnlyWholeLoansOf(PartitionId),
    OnlyWorkOf(PartitionId),
    AnyClass,
    OnlyClass(Arc<str>),
}

type Marks = SmallVec<[Mark; 4]>;

#[derive(Default)]
pub(super) struct TenancyIndex {
    nodes: FxHashMap<Mark, NodeSet>,
    by_node: Vec<Marks>,
}

impl TenancyIndex {
    pub(super) fn follow(&mut self, world: &World, id: NodeId, node: &NodeBooks) {
        if self.by_node.len() <= id.index() {
            self.by_node.resize(id.index() + 1, Marks::new());
        }
        let marks = marks_of(node, world.node(id).partition);
        if marks == self.by_node[id] {
            return;
        }
        for old in std::mem::replace(&mut self.by_node[id], marks) {
            let nodes = self.nodes.get_mut(&old).expect("each mark has its set");
            nodes.remove(id);
            if nodes.is_empty() {
                self.nodes.remove(&old);
            }
        }
        for new in &self.by_node[id] {
            self.nodes.entry(new.clone()).or_default().insert(id);
        }
    }

    /// Takes the nodes that have the mark `closed` out of `nodes`, unless they have the mark `unless`.
    fn close(&self, nodes: &mut NodeSet, closed: &Mark, unless: &Mark) {
        let Some(mut closed) = self.nodes.get(closed).cloned() else { return };
        if let Some(own) = self.nodes.get(unless) {
            closed.difference_with(own);
        }
        nodes.difference_with(&closed);
    }
}

fn marks_of(node: &NodeBooks, owner: PartitionId) -> Marks {
    let mut marks = Marks::new();
    let tenants = || node.all_tenants(owner).map(|(tenant, _)| tenant);
    let Some(first) = tenants().next() else { return marks };
    marks.push(Mark::AnyWork);
    if node.all_tenants(owner).any(|(it, tasks)| it.home == owner && tasks.at(When::Later) > 0) {
        marks.push(Mark::OwnersWork);
    }
    let mut whole_loans = tenants().filter(|tenant| tenant.is_whole);
    if let Some(loan) = whole_loans.next() {
        marks.push(Mark::WholeLoan);
        if whole_loans.all(|other| other.home == loan.home) {
            marks.push(Mark::OnlyWholeLoansOf(loan.home));
        }
    }
    if first.home != owner && tenants().all(|tenant| tenant.home == first.home) {
        marks.push(Mark::OnlyWorkOf(first.home));
    }
    let mut classes = tenants().filter_map(|tenant| tenant.class);
    if let Some(class) = classes.next() {
        marks.push(Mark::AnyClass);
        if classes.all(|other| other == class) {
            marks.push(Mark::OnlyClass(Arc::clone(class)));
        }
    }
    marks
}

impl Ledger {
    fn may_meet_strangers(&self, tenant: Tenant<'_>, partition: PartitionId) -> bool {
        tenant.is_whole || tenant.class.is_some() || self.partition(partition).whole_loans > 0
    }

    /// For the two queries below.
    pub(super) fn prepare_tenancy(
        &mut self,
        world: &World,
        tenant: Tenant<'_>,
        partition: PartitionId,
    ) {
        if !self.may_meet_strangers(tenant, partition) {
            return;
        }
        if self.indexes.tenancy.is_none() {
            let mut index = TenancyIndex::default();
            for node in world.node_slots() {
                index.follow(world, node, self.node(node));
            }
            self.indexes.tenancy = Some(index);
        }
        self.follow_stale_nodes(world);
    }

    /// The nodes of a partition on which a tenant would meet no stranger if it started now. `None` is all.
    pub(crate) fn nodes_without_strangers(
        &self,
        world: &World,
        tenant: Tenant<'_>,
        partition: PartitionId,
    ) -> Option<NodeSet> {
        let index =
            self.indexes.tenancy.as_ref().filter(|_| self.may_meet_strangers(tenant, partition))?;
        let mut nodes = world.partition(partition).nodes.clone();
        if tenant.is_whole {
            index.close(&mut nodes, &Mark::AnyWork, &Mark::OnlyWorkOf(tenant.home));
        } else {
            index.close(&mut nodes, &Mark::WholeLoan, &Mark::OnlyWholeLoansOf(tenant.home));
        }
        if let Some(class) = tenant.class {
            index.close(&mut nodes, &Mark::AnyClass, &Mark::OnlyClass(Arc::clone(class)));
        }
        Some(nodes)
    }

    /// The nodes that no eviction by a borrower could clear for a loan of a whole node.
    pub(crate) fn nodes_with_owners_work(&self) -> Option<&NodeSet> {
        self.indexes.tenancy.as_ref()?.nodes.get(&Mark::OwnersWork)
    }
}
