//! One policy's grant while it is in force, and the tasks and nodes that it is for.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_grammar::Expr;

use super::partition_set::PartitionSet;
use super::precedence::Precedence;
use crate::amounts::{Amounts, MAX_UNITS};
use crate::api::{GrantTests, Time, ValidGrant};
use crate::bitmap::NodeSet;
use crate::ids::{NodeId, QueueId, ResourceId, SelectionId};
use crate::ledger::{GrantPart, Layer};
use crate::work::Shape;
use crate::world::{ROOT, World};

/// Who may use a grant, and how.
#[derive(PartialEq, Eq)]
pub(super) struct Terms {
    pub(super) borrowers: PartitionSet,
    /// Empty means all.
    queues: BTreeSet<QueueId>,
    pub(super) tests: GrantTests,
    pub(super) is_whole: bool,
    pub(super) wait: Duration,
    pub(super) grace: Duration,
}

pub(super) struct ActiveGrant {
    pub(super) name: Box<str>,
    pub(super) terms: Terms,
    pub(super) limit: Amounts,
    pub(super) precedence: Precedence,
    pub(super) group: u32,
    /// The nodes that pass its test.
    pub(super) selection: Option<SelectionId>,
    /// The first clause of its `when` that the data fails.
    unmet_clause: Option<usize>,
}

/// Why a task cannot use a grant that names its home, from the farthest miss to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoanRefusal {
    /// The lender has no plan in force.
    Closed,
    OtherQueues(Layer),
    /// The task fails this clause of the grant's `jobs`.
    OtherJobs(GrantPart, usize),
    /// The data fails this clause of the grant's `when`.
    NotNow(GrantPart, usize),
    LenderNotAccepted,
    GraceTooShort(Duration),
    NotBefore(Time),
    Full(Layer, ResourceId),
}

impl ActiveGrant {
    /// It keeps a selection until [`Self::release`].
    pub(super) fn new(world: &mut World, ValidGrant { grant, tests }: ValidGrant<'_>) -> Self {
        let mut limit = Amounts::default();
        for &(resource, units) in &grant.limit {
            limit.add(ResourceId(resource), units.min(MAX_UNITS as u64) as i64);
        }
        // The root stands for a queue that cannot be made, and matches no leaf.
        let queues =
            grant.queues.iter().map(|path| world.make_queue(path).unwrap_or(ROOT)).collect();
        let mut active = Self {
            name: grant.name.as_str().into(),
            selection: tests.nodes.as_ref().map(|expr| world.select(expr)),
            terms: Terms {
                borrowers: PartitionSet::new(&grant.borrowers),
                queues,
                tests,
                is_whole: grant.whole_nodes,
                wait: grant.wait,
                grace: grant.grace.min(world.settings().max_grace),
            },
            limit,
            precedence: Precedence::new(grant),
            group: grant.group,
            unmet_clause: None,
        };
        active.follow_data(world);
        active
    }

    pub(super) fn release(self, world: &mut World) {
        if let Some(selection) = self.selection {
            world.selections_mut().release(selection);
        }
    }

    /// Returns whether the grant has begun or ceased to hold.
    pub(super) fn follow_data(&mut self, world: &World) -> bool {
        let had_held = self.holds_now();
        self.unmet_clause =
            first_failing(self.terms.tests.when.as_deref(), |it| world.data_passes(it));
        self.holds_now() != had_held
    }

    pub(super) fn holds_now(&self) -> bool {
        self.unmet_clause.is_none()
    }

    /// Whether a change to a node or a job can take a loan out from under it.
    pub(super) fn tests_nodes_or_jobs(&self) -> bool {
        self.terms.tests.nodes.is_some() || self.terms.tests.jobs.is_some()
    }

    /// `None` is all of the lender's.
    pub(super) fn nodes<'w>(&self, world: &'w World) -> Option<&'w NodeSet> {
        Some(world.selections().nodes(self.selection?))
    }

    pub(super) fn lends(&self, world: &World, node: NodeId) -> bool {
        self.nodes(world).is_none_or(|nodes| nodes.contains(node))
    }

    /// The first clause of its `nodes` that a node fails.
    pub(super) fn clause_against(&self, world: &World, node: NodeId) -> Option<usize> {
        if self.lends(world, node) {
            return None;
        }
        first_failing(self.terms.tests.nodes.as_deref(), |clause| world.node_passes(node, clause))
    }

    /// Succeeds if the grant, which is `id`, holds now and is for such a task, and the task accepts it.
    pub(super) fn check_terms(
        &self,
        world: &World,
        id: GrantPart,
        shape: &Shape,
    ) -> Result<(), LoanRefusal> {
        let Terms { borrowers, queues, tests, grace, .. } = &self.terms;
        let mut own_queues = world.queues().chain(shape.needs.queue);
        if !borrowers.contains(shape.needs.home)
            || (!queues.is_empty() && !own_queues.any(|queue| queues.contains(&queue)))
        {
            return Err(LoanRefusal::OtherQueues(id.layer));
        }
        if let Some(clause) =
            first_failing(tests.jobs.as_deref(), |it| shape.needs.passes(world, it))
        {
            return Err(LoanRefusal::OtherJobs(id, clause));
        }
        if let Some(clause) = self.unmet_clause {
            return Err(LoanRefusal::NotNow(id, clause));
        }
        // A loan has the grace of its lender's grant.
        if id.layer == Layer::Ceiling {
            return Ok(());
        }
        if !shape.borrowing.accepts(world.partition_name(id.lender)) {
            return Err(LoanRefusal::LenderNotAccepted);
        }
        if *grace < shape.borrowing.min_grace {
            return Err(LoanRefusal::GraceTooShort(*grace));
        }
        Ok(())
    }

    /// A resource in which the limit has no room for `request` beside what is `used`.
    pub(super) fn lacks_room(
        &self,
        request: &Amounts,
        used: impl Fn(ResourceId) -> i64,
    ) -> Option<ResourceId> {
        let is_over = |&(resource, limit): &(ResourceId, i64)| {
            request.find(resource).is_some_and(|units| used(resource) + units > limit)
        };
        self.limit.iter().find(is_over).map(|(resource, _)| resource)
    }
}

fn first_failing(test: Option<&Expr>, passes: impl Fn(&Expr) -> bool) -> Option<usize> {
    test?.clauses().iter().position(|clause| !passes(clause))
}
