//! Tasks that need the same share one shape, which is compiled once.

use std::borrow::Cow;
use std::sync::Arc;

use heddle_grammar::Expr;

use super::{Condition, CountCondition, Needs, has_count};
use crate::amounts::Amounts;
use crate::api::Borrowing;
use crate::bitmap::{NodeSet, NodeSets, intersection};
use crate::change::LoanAccounts;
use crate::ids::{AccountId, JobId, NodeId, PartitionId, SelectionId, ShapeId, WorkloadId};
use crate::world::World;

const MAX_SEPARATE_CLAUSES: usize = 32;

#[derive(Clone)]
pub(crate) struct Shape {
    pub(crate) id: ShapeId,
    pub(crate) needs: Arc<Needs>,
    /// What every node of the task must pass, in the order in which `explain` lists it.
    pub(crate) clauses: Vec<Clause>,
    pub(crate) prefer: Vec<Condition>,
    /// Each `count` in its clauses.
    pub(crate) counts: Vec<CountCondition>,
    /// The same for its preferences.
    pub(crate) preferred_counts: Vec<CountCondition>,
    /// The account that a task is charged to at home.
    pub(crate) home_account: AccountId,
    pub(crate) loan_accounts: LoanAccounts,
    pub(crate) borrowing: Borrowing,
    pub(crate) workload: WorkloadId,
    /// Set if a `count` makes the same needs mean something else in another job.
    pub(crate) only_for: Option<JobId>,
}

#[derive(Clone)]
pub(crate) struct Clause {
    pub(crate) origin: Origin,
    pub(crate) condition: Condition,
    /// Whether it tests `trust.*`, and so binds the task while it runs too.
    pub(crate) reads_trust: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An index into the clauses of `require`.
    Require(usize),
    /// All the clauses of `require` that are [among the rest](is_among_the_rest).
    RestOfRequire,
    Avoid,
    Locality,
    /// The nodes on which the trust policy admits the task. Every shape has this clause, as its last.
    Gate,
}

/// Each clause costs every placement a look at its bitmap. So after the first few of a `require`, those
/// that read only attributes are compiled as one.
pub(crate) fn is_among_the_rest(index: usize, clause: &Expr) -> bool {
    index >= MAX_SEPARATE_CLAUSES && !has_count(clause)
}

impl Shape {
    pub(crate) fn request(&self) -> &Amounts {
        &self.needs.request
    }

    /// Whether a task of either shape is charged the same amounts in the same accounts and grants.
    pub(crate) fn is_charged_like(&self, other: &Self) -> bool {
        self.home_account == other.home_account
            && self.request() == other.request()
            && self.needs.is_pinned == other.needs.is_pinned
    }

    pub(crate) fn has_counts(&self) -> bool {
        !self.counts.is_empty()
    }

    /// Whether the start of another task can help it.
    pub(crate) fn wants_neighbours(&self) -> bool {
        self.counts.iter().any(|count| count.wants_more)
    }

    /// A copy, to search with, that lacks the clauses which the start of another task can help.
    pub(crate) fn without_neighbours(&self) -> Self {
        let mut copy = self.clone();
        copy.clauses.retain(|clause| !clause.condition.counts().any(|count| count.wants_more));
        copy.counts = copy.conditions().flat_map(Condition::counts).collect();
        copy
    }

    pub(crate) fn reads_trust(&self) -> bool {
        self.clauses.iter().any(|clause| clause.reads_trust)
    }

    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.clauses.iter().map(|clause| &clause.condition)
    }

    /// The conditions that the task itself asks for, which are all but its gate.
    pub(crate) fn own_conditions(&self) -> impl Iterator<Item = &Condition> {
        let own = self.clauses.iter().filter(|clause| clause.origin != Origin::Gate);
        own.map(|clause| &clause.condition)
    }

    /// The clauses that no other task can change.
    pub(crate) fn selections(&self) -> impl Iterator<Item = SelectionId> {
        self.conditions().filter_map(Condition::as_selection)
    }

    /// The nodes of each of [`Self::selections`].
    pub(crate) fn selected<'w>(&self, world: &'w World) -> impl Iterator<Item = Cow<'w, NodeSet>> {
        self.selections().map(|id| Cow::Borrowed(world.selections().nodes(id)))
    }

    /// Whether a node passes all of [`Self::selections`].
    pub(crate) fn selects(&self, world: &World, node: NodeId) -> bool {
        self.selections().all(|id| world.selections().nodes(id).contains(node))
    }

    /// The nodes that could hold the shape if they were empty: those that are up in `partition`, or
    /// with `None`, any.
    pub(crate) fn capable_nodes(&self, world: &World, partition: Option<PartitionId>) -> NodeSet {
        let mut sets = NodeSets::new();
        if let Some(partition) = partition {
            sets.push(Cow::Borrowed(&world.partition(partition).nodes));
        }
        sets.extend(self.selected(world));
        let mut nodes = intersection(&sets);
        world.capacities().retain_roomy(&mut nodes, self.request());
        nodes
    }

    /// The first `count` of the capable nodes in `partition`.
    pub(crate) fn some_capable_nodes(
        &self,
        world: &World,
        partition: PartitionId,
        count: usize,
    ) -> Vec<NodeId> {
        let mut sets = NodeSets::new();
        sets.push(Cow::Borrowed(&world.partition(partition).nodes));
        sets.extend(self.selected(world));
        world.capacities().first(&sets, self.request(), count)
    }

    /// The partitions besides its home that have a node which is in all of `passing`, and could hold
    /// the shape if it were empty.
    pub(crate) fn capable_elsewhere<'a>(
        &'a self,
        world: &'a World,
        passing: impl Iterator<Item = Cow<'a, NodeSet>>,
    ) -> impl Iterator<Item = PartitionId> {
        // The first set is each partition's nodes in turn.
        let mut sets = NodeSets::new();
        sets.push(Cow::default());
        sets.extend(passing);
        let others = world.partition_ids().filter(|id| *id != self.needs.home);
        others.filter(move |id| {
            sets[0] = Cow::Borrowed(&world.partition(*id).nodes);
            !world.capacities().first(&sets, self.request(), 1).is_empty()
        })
    }
}
