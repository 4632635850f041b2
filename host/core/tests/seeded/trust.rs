//! The model's side of trust: what each node should show, and which runs may and must go.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::trust::{Interests, State, Trust, Workload};
use heddle_core::{RequestId, Time};
use heddle_grammar::Expr;

use crate::generate::QUEUES;
use crate::model::{Allocation, Model, Run};
use crate::plain::{self, Tenant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    NewPolicy,
    Fault,
}

#[derive(Default)]
pub(crate) struct NodeTrust {
    pub(crate) evidence: Option<(Arc<Claims>, Time)>,
    pub(crate) asked: Option<RequestId>,
    /// With the time at which it expires.
    pub(crate) verdict: Option<(Trust, Option<Time>)>,
    /// Whether `verdict` is the present policy's, on the latest evidence.
    pub(crate) is_verdict_current: bool,
    pub(crate) doubt: Option<Doubt>,
}

/// A workload, a class of trust, and whether it is a loan.
pub(crate) type Question = (Workload, Trust, bool);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Awaited(RequestId),
    Allowed,
    Denied,
    Failed,
}

#[derive(Default)]
pub(crate) struct Admissions {
    pub(crate) has_policy: bool,
    pub(crate) reads_labels: bool,
    /// The present policy's.
    pub(crate) answers: BTreeMap<Question, Answer>,
    /// Whether the last answer of any policy was a denial.
    pub(crate) was_denied: BTreeMap<Question, bool>,
}

/// What trust allows and demands of one run. They differ for a clause that reads other things too,
/// and for an answer that the scheduler is free to have forgotten.
#[derive(Default)]
pub(crate) struct Distrust {
    pub(crate) may_go: bool,
    pub(crate) may_go_at: Option<Time>,
    pub(crate) must_go: bool,
    pub(crate) must_have_notice: bool,
    /// Its node has changed partition, which by itself evicts nothing.
    pub(crate) has_moved: bool,
}

pub(crate) fn plain_trust(state: State) -> Trust {
    let mut trust = Trust::default();
    trust.state = state;
    trust
}

fn attributes(trust: &Trust) -> impl Iterator<Item = (String, String)> {
    let own = [("level", trust.level.to_string()), ("state", trust.state.code().to_owned())];
    let more = trust.attributes.iter().map(|(key, value)| (key.as_str(), value.clone()));
    own.into_iter().chain(more).map(|(key, value)| (format!("trust.{key}"), value))
}

fn is_about_trust(expr: &Expr) -> bool {
    expr.tests().iter().all(|test| test.key().is_some_and(|key| key.starts_with("trust.")))
}

fn clauses(allocation: &Allocation) -> impl Iterator<Item = &Expr> {
    allocation.spec().require.iter().flat_map(|expr| expr.clauses())
}

/// The parts about trust in clauses such as `ssd || trust.level >= 1`.
fn alternatives(allocation: &Allocation) -> impl Iterator<Item = &Expr> {
    let parts = clauses(allocation).flat_map(|clause| match clause {
        Expr::Any(parts) => &parts[..],
        _ => &[],
    });
    parts.filter(|part| is_about_trust(part))
}

impl Model {
    pub(crate) fn shown(&self, node: usize) -> Trust {
        match &self.nodes[node].trust {
            NodeTrust { verdict: Some((_, Some(expires))), .. } if *expires <= self.now => {
                plain_trust(State::Expired)
            }
            NodeTrust { verdict: Some((trust, _)), doubt: None, .. } => trust.clone(),
            NodeTrust { verdict: Some((trust, None)), .. } => trust.clone(),
            _ => plain_trust(State::Unknown),
        }
    }

    /// Writes each node's trust among its attributes.
    pub(crate) fn show_trust(&mut self) {
        for node in 0..self.nodes.len() {
            let shown = self.shown(node);
            let before = self.nodes[node].attributes.clone();
            self.nodes[node].attributes.retain(|key, _| !key.starts_with("trust."));
            self.nodes[node].attributes.extend(attributes(&shown));
            if self.nodes[node].attributes != before {
                self.doubt_loans(|run| run.allocation.node == node);
            }
        }
    }

    pub(crate) fn trust_interests(&self) -> Interests {
        let mut interests = Interests::default();
        (interests.labels, interests.apart) = (self.admissions.reads_labels, self.classes.clone());
        interests
    }

    fn question(&self, allocation: &Allocation, trust: Trust) -> Question {
        let mut workload = Workload::default();
        (workload.queue, workload.user) =
            (QUEUES[allocation.queue].into(), allocation.job.user.clone());
        (workload.tags, workload.job_tags) =
            (vec![allocation.spec().name.clone()], allocation.job.tags.clone());
        (workload, trust, self.is_loan(allocation))
    }

    pub(crate) fn is_admitted(&self, allocation: &Allocation) -> bool {
        let is_allowed = |trust| {
            self.admissions.answers.get(&self.question(allocation, trust)) == Some(&Answer::Allowed)
        };
        !self.admissions.has_policy
            || (is_allowed(self.shown(allocation.node))
                && self.last_verdict(allocation.node).is_none_or(is_allowed))
    }

    /// The trust of a node's last verdict, while running work may still rest on it.
    fn last_verdict(&self, node: usize) -> Option<Trust> {
        let (trust, expires) = self.nodes[node].trust.verdict.as_ref()?;
        (self.trust_grace_end((*expires)?) > self.now).then(|| trust.clone())
    }

    fn trust_grace_end(&self, expires: Time) -> Time {
        (expires + self.config.settings.trust_grace).max(self.protected_until)
    }

    /// Whether the run may, and whether it must, fail on a node with this trust. `None` while the
    /// answer is awaited, unless `can_wait` is false.
    fn fails(&self, run: &Run, trust: &Trust, can_wait: bool) -> (bool, Option<bool>) {
        let (allocation, node) = (&run.allocation, attributes(trust).collect());
        let tenant = Tenant { job: &allocation.job, task: allocation.spec(), node: &node };
        let is_false = |expr: &Expr| !plain::holds(expr, tenant, Default::default());
        let question = self.question(allocation, trust.clone());
        let was_denied = self.admissions.was_denied.get(&question) == Some(&true);
        let is_remembered = trust.level == 0 && trust.attributes.is_empty();
        let is_denied = match self.admissions.answers.get(&question) {
            Some(Answer::Awaited(_)) if can_wait => None,
            Some(Answer::Denied) => Some(true),
            _ => Some(was_denied && is_remembered),
        };
        let fails_a_clause = clauses(allocation).filter(|it| is_about_trust(it)).any(is_false);
        let may = fails_a_clause
            || alternatives(allocation).any(is_false)
            || (was_denied && is_denied.is_some());
        (
            may,
            if fails_a_clause {
                Some(true)
            } else {
                is_denied.map(|it| it && !run.distrust.has_moved)
            },
        )
    }

    pub(crate) fn lose_evidence(&mut self, node: usize) {
        if self.nodes[node].trust.evidence.is_none() {
            return;
        }
        self.nodes[node].trust = NodeTrust::default();
        let runs = self.runs.iter().filter(|(_, run)| run.allocation.node == node);
        let unknown = plain_trust(State::Unknown);
        for (id, (may, must)) in
            Vec::from_iter(runs.map(|(id, run)| (*id, self.fails(run, &unknown, false))))
        {
            let distrust = &mut self.run(id).distrust;
            distrust.may_go |= may;
            distrust.must_go |= must == Some(true);
        }
    }

    /// Judges every run by the trust of this moment.
    pub(crate) fn review_trust(&mut self) {
        for id in Vec::from_iter(self.runs.keys().copied()) {
            let run = &self.runs[&id];
            let (NodeTrust { verdict, doubt, evidence, asked, .. }, shown) =
                (&self.nodes[run.allocation.node].trust, self.shown(run.allocation.node));
            let is_expired = shown.state == State::Expired;
            let keeps_verdict = doubt.is_some()
                && (evidence.is_none() || self.last_verdict(run.allocation.node).is_some());
            if !is_expired && (*doubt == Some(Doubt::NewPolicy) || keeps_verdict) {
                continue;
            }
            let grace_ends =
                verdict.as_ref().and_then(|(_, expires)| *expires).filter(|_| is_expired);
            let grace_ends =
                grace_ends.map(|it| self.trust_grace_end(it)).filter(|it| *it > self.now);
            let (may, must) = self.fails(run, &shown, true);
            // Work that has stayed through a fault on labels may also wait for the verdict on first evidence.
            let may_wait = self.admissions.reads_labels && doubt.is_some() && asked.is_some();
            let must = must.filter(|_| !may_wait);
            let (may_at_once, must_at_once) = match (verdict, grace_ends) {
                (Some(_), Some(_)) if doubt.is_some() => (false, Some(false)),
                (Some((trust, _)), Some(_)) => self.fails(run, trust, true),
                _ => (true, Some(true)),
            };
            let intrudes = self.intrudes(id);
            let distrust = &mut self.run(id).distrust;
            distrust.may_go |= intrudes || (may && may_at_once);
            distrust.must_go |= must == Some(true) && must_at_once == Some(true);
            distrust.must_have_notice = must == Some(true);
            if may || must.is_some() {
                distrust.may_go_at = grace_ends.filter(|_| may);
            }
        }
    }

    pub(crate) fn may_go_for_trust(&self, run: &Run) -> bool {
        run.distrust.may_go || run.distrust.may_go_at.is_some_and(|time| time <= self.now)
    }
}
