//! Finds the runs that a node's trust no longer supports.

use super::admissions::Case;
use super::apart::intruders;
use super::{AdmissionState, TrustKeeper};
use crate::api::Time;
use crate::evictions::Evictions;
use crate::ids::{NodeId, RunId, TrustId};
use crate::ledger::{Fitness, Ledger};
use crate::world::{World, tells_apart};

/// How long runs may stay on a node whose verdict has expired.
#[derive(Clone, Copy)]
struct Grace {
    ends: Time,
    /// The grace is only for work that this class, the expired verdict's, still allows.
    allowed_by: Option<TrustId>,
}

impl TrustKeeper {
    /// Has a node's runs judged again by its trust.
    pub(crate) fn review_later(&mut self, node: NodeId) {
        self.to_review.insert(node);
    }

    pub(crate) fn await_evidence(&mut self, until: Time) {
        self.awaits_evidence_until = until;
    }

    /// Gives or withdraws notice to the runs whose fitness has changed.
    pub(crate) fn review(&mut self, world: &World, ledger: &mut Ledger, evictions: &mut Evictions) {
        let awaits_evidence = world.now() < self.awaits_evidence_until;
        if !awaits_evidence {
            self.to_review.append(&mut self.awaited);
        }
        while self.has_policy
            && let Some(node) = self.to_review.pop_first()
        {
            let own = &self.verdicts.nodes[node];
            let shown = own.shown;
            if awaits_evidence && !own.has_been_judged_by_evidence {
                self.awaited.insert(node);
                continue;
            }
            if own.is_in_doubt() && shown != TrustId::EXPIRED {
                // Running work keeps its last verdict while the policy has no new one to give.
                continue;
            }
            let grace = self.grace_on(world, node);
            for run in ledger.node(node).runs.clone() {
                if let Some(fitness) = self.fitness(world, ledger, run, shown, grace) {
                    set_fitness(world, ledger, evictions, run, fitness);
                }
            }
            for run in intruders(ledger, node) {
                set_fitness(world, ledger, evictions, run, Fitness::Unfit);
            }
        }
    }

    fn grace_on(&self, world: &World, node: NodeId) -> Option<Grace> {
        let own = &self.verdicts.nodes[node];
        let expired_class = own.lingering?;
        Some(Grace {
            ends: self.verdicts.grace_end(world, own.judgement.as_ref()?.expires?),
            allowed_by: if own.doubt.is_none() { Some(expired_class) } else { None },
        })
    }

    /// `None` until `admit` answers, which then has the run's node reviewed again.
    fn fitness(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        run: RunId,
        shown: TrustId,
        grace: Option<Grace>,
    ) -> Option<Fitness> {
        if self.qualifies(world, ledger, run, shown)? {
            return Some(Fitness::Fit);
        }
        let Some(grace) = grace else { return Some(Fitness::Unfit) };
        if let Some(class) = grace.allowed_by
            && self.qualifies(world, ledger, run, class) == Some(false)
        {
            return Some(Fitness::Unfit);
        }
        Some(Fitness::Until(grace.ends))
    }

    /// For a node that has lost its verdict. This cannot wait for `admit`, since the next verdict may
    /// come first.
    pub(crate) fn disqualify_runs(
        &self,
        world: &World,
        ledger: &mut Ledger,
        evictions: &mut Evictions,
        node: NodeId,
    ) {
        for run in ledger.node(node).runs.clone() {
            let allocation = &ledger.run(run).allocation;
            let case = Case { class: TrustId::UNKNOWN, is_loan: allocation.is_loan() };
            if self.admissions.workloads[allocation.shape.workload].last_denied.contains(&case)
                || !self.meets_trust_clauses(world, ledger, run, TrustId::UNKNOWN)
            {
                set_fitness(world, ledger, evictions, run, Fitness::Unfit);
            }
        }
    }

    /// Whether a run may be on a node of `class`. `None` while `admit` has yet to answer.
    fn qualifies(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        run: RunId,
        class: TrustId,
    ) -> Option<bool> {
        if !self.meets_trust_clauses(world, ledger, run, class) {
            return Some(false);
        }
        let allocation = &ledger.run(run).allocation;
        let known = &mut self.admissions.workloads[allocation.shape.workload];
        let case = Case { class, is_loan: allocation.is_loan() };
        if let Some(AdmissionState::Awaited(_, nodes)) = known.answers.get_mut(&case) {
            nodes.insert(allocation.node);
            return None;
        }
        Some(!known.last_denied.contains(&case))
    }

    /// False if, on a node of `class`, a clause of `require` would fail in which a test of `trust.*`
    /// has turned since the run's placement. Other changes evict nothing by themselves.
    fn meets_trust_clauses(
        &self,
        world: &World,
        ledger: &mut Ledger,
        id: RunId,
        class: TrustId,
    ) -> bool {
        if ledger.run(id).placed_under.is_none() {
            return true;
        }
        // As at its placement, a `count` leaves the task itself out.
        let mut txn = ledger.begin(world);
        txn.suppose_run_uncounted(id);
        let run = txn.run(id);
        let shape = &run.allocation.shape;
        let trust = &self.classes[class].trust;
        let required = shape.needs.require.iter().flat_map(|expr| expr.clauses());
        required.zip(&shape.clauses).all(|(expr, clause)| {
            let has_turned = run
                .placed_under
                .as_ref()
                .is_some_and(|then| tells_apart(expr, world.attributes(), then, trust));
            !has_turned || txn.would_pass(world, &clause.condition, run.allocation.node, trust)
        })
    }
}

fn set_fitness(
    world: &World,
    ledger: &mut Ledger,
    evictions: &mut Evictions,
    run: RunId,
    fitness: Fitness,
) {
    let before = ledger.run(run).fitness;
    if before == fitness || before == Fitness::Unfit {
        return;
    }
    ledger.set_fitness(run, fitness);
    if fitness == Fitness::Unfit {
        // That the driver would not evict it for another reason is no cause to wait.
        ledger.stop_sparing(run);
    }
    evictions.update_recall(world, ledger, run);
}
