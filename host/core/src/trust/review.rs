//! Finds the runs that a node's trust no longer supports.

use super::Answer;
use super::verdicts::{Doubt, Standing};
use crate::ids::{NodeId, RunId, TrustId};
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
    pub(super) fn review_runs(&mut self, node: NodeId) {
        let Standing { judgement, doubt, shown, .. } = &self.verdicts.nodes[node];
        let shown = *shown;
        // Running work keeps its last verdict while the policy has no new one to give.
        match doubt {
            Some(Doubt::NewPolicy) => return,
            Some(Doubt::Fault(_)) if judgement.is_some() && shown != TrustId::EXPIRED => return,
            _ => {}
        }
        let expired = judgement.as_ref().filter(|_| shown == TrustId::EXPIRED);
        let grace_ends = expired.and_then(|it| it.expires).map(|it| it + self.settings.trust_grace);
        let in_grace = expired.filter(|_| doubt.is_none()).map(|it| it.class);

        for run in self.nodes[node].runs.clone() {
            let fitness = match (self.qualifies(run, shown), grace_ends.filter(|it| *it > self.now))
            {
                (None, _) => continue,
                (Some(true), _) => Fitness::Fit,
                (Some(false), None) => Fitness::Unfit,
                // The grace is for work that the expired verdict would still allow.
                (Some(false), Some(time)) => {
                    match in_grace.and_then(|it| self.qualifies(run, it)) {
                        Some(false) => Fitness::Unfit,
                        _ => Fitness::Until(time),
                    }
                }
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

    /// Whether the clauses of `require` that read `trust.*` would hold if the node were of `class`.
    fn meets_trust_clauses(&mut self, run: RunId, class: TrustId) -> bool {
        let seat = &self.runs[run].seat;
        if !seat.shape.clauses.iter().any(|clause| clause.reads_trust) {
            return true;
        }
        let (shape, node) = (seat.shape.clone(), seat.node);
        // As at its placement, a `count` leaves the task itself out.
        self.uncount_run(run);
        let mut clauses = shape.clauses.iter().filter(|clause| clause.reads_trust);
        let holds =
            clauses.all(|it| self.would_pass(&it.test, node, &self.trust_classes[class].trust));
        self.recount_run(run);
        holds
    }

    fn set_fitness(&mut self, id: RunId, fitness: Fitness) {
        let run = &mut self.runs[id];
        if run.fitness != fitness && run.fitness != Fitness::Unfit {
            run.fitness = fitness;
            // That the driver would not evict it for another reason is no cause to wait.
            run.is_spared &= fitness != Fitness::Unfit;
            self.update_recall(id);
        }
    }
}
