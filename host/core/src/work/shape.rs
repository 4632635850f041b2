//! Tasks that need the same share one shape, which is compiled once.

use std::sync::Arc;

use heddle_grammar::{Expr, Namespace};
use rustc_hash::FxHashMap;

use crate::constraint::{CountTest, Subject, Test};
use crate::ids::{AccountId, JobId, PartitionId, QueueId, ShapeId, WorkloadId};
use crate::resources::Amounts;
use crate::trust::PREFIX;
use crate::{Borrowing, JobSpec, Locality, Places, Scheduler};

/// Everything about a task that bears on where it can run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Needs {
    pub(crate) queue: QueueId,
    pub(crate) user: String,
    pub(crate) priority: i32,
    /// Whether its priority may evict.
    pub(crate) preempts: bool,
    pub(crate) home: PartitionId,
    /// Without zeros.
    pub(crate) request: Amounts,
    pub(crate) is_in_gang: bool,
    pub(crate) may_borrow: bool,
    pub(crate) is_preemptible: bool,
    /// Both sorted.
    pub(crate) tags: Vec<String>,
    pub(crate) job_tags: Vec<String>,
    pub(crate) require: Option<Arc<Expr>>,
    pub(crate) prefer: Vec<Arc<Expr>>,
    pub(crate) locality: Locality,
    pub(crate) avoid: Places,
}

impl Needs {
    /// Whether the same text means something else in another job.
    fn depends_on_job(&self) -> bool {
        let mut tests = self.require.iter().chain(&self.prefer).flat_map(|expr| expr.tests());
        tests.any(|test| matches!(test, Expr::Count(count) if count.namespace != Namespace::All))
    }
}

pub(crate) struct Shape {
    pub(crate) id: ShapeId,
    pub(crate) needs: Arc<Needs>,
    /// What every node of the task must pass, in the order in which `explain` lists it.
    pub(crate) clauses: Vec<Clause>,
    pub(crate) prefer: Vec<Test>,
    /// Each `count` in its clauses.
    pub(crate) counts: Vec<CountTest>,
    pub(crate) home_account: AccountId,
    /// Its queue's loans everywhere.
    pub(crate) loan_account: AccountId,
    pub(crate) borrowing: Borrowing,
    pub(crate) workload: WorkloadId,
    job: Option<JobId>,
}

pub(crate) struct Clause {
    pub(crate) origin: Origin,
    pub(crate) test: Test,
    /// Whether it tests `trust.*`, and so binds the task while it runs too.
    pub(crate) reads_trust: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An index into the clauses of `require`.
    Require(usize),
    Avoid,
    Locality,
    /// The nodes on which the trust policy admits the task.
    Gate,
}

impl Shape {
    pub(crate) fn has_counts(&self) -> bool {
        !self.counts.is_empty()
    }

    /// The clauses that the task itself asks for, which are all but its gate.
    pub(crate) fn own_tests(&self) -> impl Iterator<Item = &Test> {
        self.clauses.iter().filter(|it| it.origin != Origin::Gate).map(|clause| &clause.test)
    }

    /// The clauses that no other task can change.
    pub(crate) fn fixed_tests(&self) -> impl Iterator<Item = &Test> {
        self.clauses.iter().map(|clause| &clause.test).filter(|test| matches!(test, Test::Fixed(_)))
    }
}

/// With the number of groups that have each.
pub(crate) type Shapes = FxHashMap<(Arc<Needs>, Option<JobId>), (Arc<Shape>, u32)>;

impl Scheduler {
    pub(super) fn acquire_shape(&mut self, needs: Needs, id: JobId, job: &JobSpec) -> Arc<Shape> {
        let owner = needs.depends_on_job().then_some(id);
        let key = (Arc::new(needs), owner);
        if let Some((shape, users)) = self.shapes.get_mut(&key) {
            *users += 1;
            return shape.clone();
        }
        let needs = &key.0;
        let subject = Subject { id, job, tags: &needs.tags };
        let mut clauses = Vec::new();
        let mut add = |origin, expr: &Expr| {
            let values = expr.tests().into_iter().filter(|it| !matches!(it, Expr::Count(_)));
            let reads_trust = values.filter_map(Expr::key).any(|key| key.starts_with(PREFIX));
            clauses.push(Clause { origin, test: self.compile(expr, &subject, true), reads_trust })
        };
        for (index, clause) in needs.require.iter().flat_map(|expr| expr.clauses()).enumerate() {
            add(Origin::Require(index), clause);
        }
        if !needs.avoid.is_empty() {
            add(Origin::Avoid, &!needs.avoid.to_expr());
        }
        if needs.locality.hard && !needs.locality.places.is_empty() {
            add(Origin::Locality, &needs.locality.places.to_expr());
        }
        let (workload, gate) = self.acquire_gate(needs);
        clauses.push(Clause { origin: Origin::Gate, test: Test::Fixed(gate), reads_trust: false });
        let shape = Arc::new(Shape {
            workload,
            id: ShapeId(self.serial()),
            counts: clauses
                .iter()
                .flat_map(|clause| clause.test.leaves())
                .filter_map(Test::as_count)
                .collect(),
            clauses,
            prefer: needs.prefer.iter().map(|expr| self.compile(expr, &subject, true)).collect(),
            home_account: self.task_account(needs.home, needs.queue, &needs.user),
            loan_account: self.queue_account(None, needs.queue),
            borrowing: self.queues[needs.queue]
                .config
                .borrowing
                .and(&self.partitions[needs.home].config.borrowing),
            needs: needs.clone(),
            job: owner,
        });
        self.shapes.insert(key, (shape.clone(), 1));
        shape
    }

    pub(super) fn release_shape(&mut self, shape: &Shape) {
        let key = (shape.needs.clone(), shape.job);
        let std::collections::hash_map::Entry::Occupied(mut entry) = self.shapes.entry(key) else {
            return;
        };
        entry.get_mut().1 -= 1;
        if entry.get().1 == 0 {
            entry.remove();
            shape.own_tests().chain(&shape.prefer).for_each(|test| self.release_test(test));
            self.release_gate(shape.workload);
        }
    }
}
