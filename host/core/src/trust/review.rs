//! Finds the runs that a node's trust no longer supports.

use super::Answer;
use super::verdicts::{Doubt, Standing};
use crate::ids::{NodeId, RunId, TrustId};
use crate::work::Run;
use crate::{Scheduler, Time};

/// Whether a run still qualifies for its node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fitness {
    Fit,
    /// Its node's verdict has expired, and `trust-grace` ends then.
    Until(Time),
    /// It has run where it may not, which no later verdict undoes.
    Unfit,
}

/// What a node's runs are judged by.
struct Terms {
    shown: TrustId,
    grace_ends: Option<Time>,
    /// The grace is only for work that this class, the expired verdict's, still allows.
    last: Option<TrustId>,
}

impl Fitness {
    /// When the run must be evicted.
    pub(crate) fn ends(self, now: Time) -> Option<Time> {
        match self {
            Self::Fit => None,
            Self::Until(time) => Some(time.max(now)),
            Self::Unfit => Some(now),
        }
    }
}

impl Scheduler {
    /// `None` while running work keeps its last verdict, because the policy has no new one to give.
    fn terms_of_review(&self, node: NodeId) -> Option<Terms> {
        let Standing { judgement, doubt, shown, lingering, .. } = &self.verdicts.nodes[node];
        if *shown == TrustId::EXPIRED {
            let expires =
                judgement.as_ref().and_then(|it| it.expires).filter(|_| lingering.is_some());
            let grace_ends = expires.map(|time| self.grace_end(time));
            return Some(Terms {
                shown: *shown,
                grace_ends,
                last: lingering.filter(|_| doubt.is_none()),
            });
        }
        let is_in_doubt = lingering.is_some() || matches!(doubt, Some(Doubt::NewPolicy));
        (!is_in_doubt).then_some(Terms { shown: *shown, grace_ends: None, last: None })
    }

    pub(super) fn review_runs(&mut self, node: NodeId) {
        let Some(Terms { shown, grace_ends, last }) = self.terms_of_review(node) else { return };
        for run in self.nodes[node].runs.clone() {
            let Some(qualifies) = self.qualifies(run, shown) else { continue };
            let fitness = match grace_ends {
                _ if qualifies => Fitness::Fit,
                Some(time) if last.and_then(|it| self.qualifies(run, it)) != Some(false) => {
                    Fitness::Until(time)
                }
                _ => Fitness::Unfit,
            };
            self.set_fitness(run, fitness);
        }
    }

    /// For a node that has lost its verdict. It cannot wait for `admit`, since the next verdict may
    /// come first.
    pub(super) fn disqualify_runs(&mut self, node: NodeId) {
        for run in self.nodes[node].runs.clone() {
            let seat = &self.runs[run].seat;
            let denials = &self.admissions.applicants[seat.shape.workload].last_denied;
            if denials.contains(&(TrustId::UNKNOWN, seat.is_loan()))
                || !self.meets_trust_clauses(run, TrustId::UNKNOWN)
            {
                self.set_fitness(run, Fitness::Unfit);
            }
        }
    }

    /// `None` until `admit` answers, which then has the run's node reviewed again.
    fn qualifies(&mut self, run: RunId, class: TrustId) -> Option<bool> {
        if !self.meets_trust_clauses(run, class) {
            return Some(false);
        }
        let seat = &self.runs[run].seat;
        let (applicant, case) =
            (&mut self.admissions.applicants[seat.shape.workload], (class, seat.is_loan()));
        if let Some(Answer::Awaited(_, nodes)) = applicant.answers.get_mut(&case) {
            nodes.insert(seat.node);
            return None;
        }
        Some(!applicant.last_denied.contains(&case))
    }

    /// False if, on a node of `class`, a clause of `require` would fail in which a test of `trust.*`
    /// has turned since the run's placement. Other changes evict nothing by themselves.
    fn meets_trust_clauses(&mut self, run: RunId, class: TrustId) -> bool {
        let Run { seat, placed_under: Some(then), .. } = &self.runs[run] else { return true };
        let (shape, node, now) =
            (seat.shape.clone(), seat.node, self.trust_classes[class].trust.clone());
        let exprs = shape.needs.require.iter().flat_map(|it| it.clauses());
        let turned =
            exprs.zip(&shape.clauses).filter(|(expr, _)| self.tells_apart(expr, then, &now));
        let turned = Vec::from_iter(turned.map(|(_, clause)| &clause.test));
        // As at its placement, a `count` leaves the task itself out.
        self.uncount_run(run);
        let holds = turned.iter().all(|test| self.would_pass(test, node, &now));
        self.recount_run(run);
        holds
    }

    fn set_fitness(&mut self, id: RunId, fitness: Fitness) {
        let run = &mut self.runs[id];
        if run.fitness != fitness && run.fitness != Fitness::Unfit {
            run.fitness = fitness;
            // That the driver would not evict it for another reason is no cause to wait.
            run.is_spared &= fitness != Fitness::Unfit;
            self.update_own_notice(id);
        }
    }
}
