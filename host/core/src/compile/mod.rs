//! Turns what tasks need into shapes, and keeps each shape while some job has it.

mod audit;
mod conditions;
mod limits;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use heddle_grammar::Expr;
use rustc_hash::FxHashMap;

use self::conditions::Compiler;
pub(crate) use self::limits::{check_filter_effort, check_job_effort};
use crate::api::Error;
use crate::api::trust::PREFIX;
use crate::ids::{JobId, NodeId, ShapeId};
use crate::ledger::{Ledger, When};
use crate::trust::TrustKeeper;
use crate::work::{Clause, Condition, Needs, Origin, Shape, is_among_the_rest};
use crate::world::{World, check_types};

struct SharedShape {
    shape: Arc<Shape>,
    /// How many groups of tasks have it.
    users: u32,
}

#[derive(Default)]
pub(crate) struct Shapes {
    /// By needs and [`Shape::only_for`].
    all: FxHashMap<(Arc<Needs>, Option<JobId>), SharedShape>,
    last_id: u64,
    /// The resources that shapes ask for and no node has named, each with how many shapes do.
    absent: BTreeMap<String, u32>,
}

impl Shapes {
    /// In no order.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Shape> {
        self.all.values().map(|shared| &*shared.shape)
    }

    /// The resources that only jobs name.
    pub(crate) fn absent_resources(&self) -> impl Iterator<Item = &str> {
        self.absent.keys().map(String::as_str)
    }

    /// The shape for one group of a job, until [`Self::release`].
    pub(crate) fn acquire(
        &mut self,
        world: &mut World,
        ledger: &mut Ledger,
        trust: &mut TrustKeeper,
        job: JobId,
        job_name: &str,
        needs: Needs,
    ) -> Arc<Shape> {
        let only_for = if needs.depends_on_job() { Some(job) } else { None };
        let key = (Arc::new(needs), only_for);
        if let Some(shared) = self.all.get_mut(&key) {
            shared.users += 1;
            return shared.shape.clone();
        }
        let needs = key.0.clone();
        for name in needs.absent.keys() {
            *self.absent.entry(name.clone()).or_default() += 1;
        }
        world.expect_request(&needs.request);
        let mut compiler =
            Compiler { world, ledger, job, job_name, job_tags: &needs.job_tags, tags: &needs.tags };
        let mut clauses = own_clauses(&mut compiler, &needs);
        let (workload, gate) = trust.acquire_gate(compiler.world, &needs);
        clauses.push(Clause {
            origin: Origin::Gate,
            condition: Condition::Selected(gate),
            reads_trust: false,
        });
        let prefer = Vec::from_iter(needs.prefer.iter().map(|expr| compiler.compile(expr)));

        if needs.is_pinned {
            ledger.open_guaranteed_accounts(world, needs.home);
        }
        let queue_borrowing = &world.queues()[needs.queue].config.borrowing;
        self.last_id += 1;
        let shape = Arc::new(Shape {
            id: ShapeId(self.last_id),
            counts: clauses.iter().flat_map(|clause| clause.condition.counts()).collect(),
            preferred_counts: prefer.iter().flat_map(Condition::counts).collect(),
            clauses,
            prefer,
            home_account: ledger.task_account(world, needs.home, needs.queue, &needs.user),
            loan_accounts: ledger.loan_accounts(world, &needs),
            borrowing: queue_borrowing.and(&world.partition(needs.home).config.borrowing),
            workload,
            only_for,
            needs,
        });
        self.all.insert(key, SharedShape { shape: shape.clone(), users: 1 });
        shape
    }

    pub(crate) fn release(
        &mut self,
        world: &mut World,
        ledger: &mut Ledger,
        trust: &mut TrustKeeper,
        shape: &Shape,
    ) {
        let Entry::Occupied(mut shared) = self.all.entry((shape.needs.clone(), shape.only_for))
        else {
            panic!("a shape is released as often as it is acquired");
        };
        shared.get_mut().users -= 1;
        if shared.get().users == 0 {
            shared.remove();
            for name in shape.needs.absent.keys() {
                let shapes = self.absent.get_mut(name).expect("it is listed while a shape has it");
                *shapes -= 1;
                if *shapes == 0 {
                    self.absent.remove(name);
                }
            }
            for condition in shape.own_conditions().chain(&shape.prefer) {
                conditions::release(world, ledger, condition);
            }
            trust.release_gate(world, shape.workload);
        }
    }
}

fn own_clauses(compiler: &mut Compiler<'_>, needs: &Needs) -> Vec<Clause> {
    let mut clauses = Vec::new();
    let mut add = |origin, expr: &Expr| {
        let attribute_tests =
            expr.tests().into_iter().filter(|test| !matches!(test, Expr::Count(_)));
        let reads_trust = attribute_tests.filter_map(Expr::key).any(|key| key.starts_with(PREFIX));
        clauses.push(Clause { origin, condition: compiler.compile(expr), reads_trust });
    };
    let required = needs.require.as_deref().map_or(&[][..], Expr::clauses);
    let mut rest = Vec::new();
    for (index, clause) in required.iter().enumerate() {
        if is_among_the_rest(index, clause) {
            rest.push(clause.clone());
        } else {
            add(Origin::Require(index), clause);
        }
    }
    if !rest.is_empty() {
        add(Origin::RestOfRequire, &Expr::all(rest));
    }
    if !needs.avoid.is_empty() {
        add(Origin::Avoid, &!needs.avoid.to_expr());
    }
    if needs.locality.hard && !needs.locality.places.is_empty() {
        add(Origin::Locality, &needs.locality.places.to_expr());
    }
    clauses
}

/// The nodes, up or down, that satisfy `expr` for a task of a new job.
pub(crate) fn matching_nodes(
    world: &mut World,
    ledger: &mut Ledger,
    expr: &Expr,
) -> Result<Vec<NodeId>, Error> {
    check_types(world.attributes(), expr)?;
    let mut compiler =
        Compiler { world, ledger, job: JobId::UNUSED, job_name: "", job_tags: &[], tags: &[] };
    let condition = compiler.compile(expr);
    ledger.fill_new_counters(world);
    let passing = ledger.passing(world, &condition, When::Now);
    let nodes = world.node_ids().filter(|id| passing.contains(*id)).collect();
    conditions::release(world, ledger, &condition);
    Ok(nodes)
}
