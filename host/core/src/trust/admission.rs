//! The answers of `admit`, kept as bitmaps.
//!
//! Every shape has a *gate* among its clauses: the nodes on which its workload is admitted. So trust
//! binds whatever a constraint binds, which is placements, loans, plans and reservations alike.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::{Admission, AdmissionRequest, Candidate, Verdicts, Workload};
use crate::error::one_line;
use crate::ids::{NodeId, PartitionId, RequestId, SetId, TrustId, WorkloadId};
use crate::pending::Topic;
use crate::work::Needs;
use crate::{Decision, Scheduler};

/// Workloads without tasks keep their answers for the next job, until there are this many.
const MAX_IDLE: usize = 512;

/// A class of trust, and whether the task is on a loan.
pub(super) type Case = (TrustId, bool);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Answer {
    /// With the nodes whose runs cannot be reviewed without it.
    Awaited(RequestId, BTreeSet<NodeId>),
    Allowed,
    Denied(String),
    Failed(String),
}

pub(super) struct Applicant {
    workload: Arc<Workload>,
    /// The shapes that have it.
    users: u32,
    /// By home, which decides where its tasks are loans.
    gates: SmallVec<[(PartitionId, SetId); 1]>,
    /// Those of the present policy.
    pub(super) answers: FxHashMap<Case, Answer>,
    /// Where the last answer of any policy was a denial. It stands in for a call that fails.
    pub(super) last_denied: FxHashSet<Case>,
}

impl Applicant {
    fn is_allowed(&self, case: Case) -> bool {
        self.answers.get(&case) == Some(&Answer::Allowed)
    }

    fn is_admitted(&self, node: NodeId, is_loan: bool, verdicts: &Verdicts) -> bool {
        verdicts.classes(node).all(|class| self.is_allowed((class, is_loan)))
    }
}

#[derive(Default)]
pub(crate) struct Admissions {
    has_policy: bool,
    pub(super) applicants: Slab<Applicant>,
    ids: FxHashMap<Arc<Workload>, WorkloadId>,
    idle: usize,
    /// Each may lack answers.
    new_applicants: BTreeSet<WorkloadId>,
    pub(super) new_classes: BTreeSet<TrustId>,
    requests: FxHashMap<RequestId, (WorkloadId, Case)>,
}

impl Admissions {
    pub(crate) fn has_policy(&self) -> bool {
        self.has_policy
    }

    pub(crate) fn answer(&self, id: WorkloadId, class: TrustId, is_loan: bool) -> Option<&Answer> {
        self.applicants[id].answers.get(&(class, is_loan))
    }

    /// Has every question asked that has not been.
    pub(crate) fn complete_answers(&mut self) {
        self.new_applicants.extend(self.applicants.iter().map(|(id, _)| WorkloadId::at(id)));
    }

    pub(super) fn forget_class(&mut self, class: TrustId) {
        self.new_classes.remove(&class);
        for (_, applicant) in &mut self.applicants {
            for case in [(class, false), (class, true)] {
                applicant.answers.remove(&case);
                applicant.last_denied.remove(&case);
            }
        }
    }
}

impl Scheduler {
    /// Takes the policy's answer, or the cause of its failure. A policy is a pure function, so a
    /// question on which it fails is not put to it again.
    pub fn answer_admission(&mut self, request: RequestId, answer: Result<Admission, String>) {
        let Some((id, case)) = self.admissions.requests.remove(&request) else { return };
        let Some(applicant) = self.admissions.applicants.get_mut(id.index()) else { return };
        match applicant.answers.get_mut(&case) {
            Some(Answer::Awaited(own, nodes)) if *own == request => {
                self.verdicts.to_review.append(nodes)
            }
            _ => return,
        }
        let answer = match answer {
            Ok(Admission::Allow) => {
                applicant.last_denied.remove(&case);
                Answer::Allowed
            }
            Ok(Admission::Deny(reason)) => {
                applicant.last_denied.insert(case);
                Answer::Denied(one_line(&reason))
            }
            Err(cause) => {
                let answer = Answer::Failed(one_line(&cause));
                self.decisions.push(Decision::TrustFault { node: None, cause });
                answer
            }
        };
        applicant.answers.insert(case, answer);
        if applicant.is_allowed(case) {
            applicant.gates.clone().into_iter().for_each(|gate| self.open_gate(id, gate, case));
            self.sleepers.wake(Topic::Admitted(id));
        }
    }

    /// For a new shape: its workload, and the gate for its home.
    pub(crate) fn acquire_gate(&mut self, needs: &Needs) -> (WorkloadId, SetId) {
        let workload = Workload {
            queue: self.queues[needs.queue].path.clone(),
            user: Some(needs.user.clone()).filter(|user| !user.is_empty()),
            tags: needs.tags.clone(),
            job_tags: needs.job_tags.clone(),
        };
        let Admissions { has_policy, applicants, ids, idle, new_applicants, .. } =
            &mut self.admissions;
        let id = *ids.entry(Arc::new(workload)).or_insert_with_key(|workload| {
            let (workload, (gates, answers, last_denied)) = (workload.clone(), Default::default());
            *idle += 1;
            WorkloadId::at(applicants.insert(Applicant {
                workload,
                users: 0,
                gates,
                answers,
                last_denied,
            }))
        });
        let applicant = &mut applicants[id];
        if applicant.users == 0 {
            *idle -= 1;
            new_applicants.extend(has_policy.then_some(id));
        }
        applicant.users += 1;
        if let Some(&(_, set)) = applicant.gates.iter().find(|(home, _)| *home == needs.home) {
            return (id, set);
        }
        let gate = (needs.home, self.fixed.add_gate());
        applicant.gates.push(gate);
        if *has_policy {
            self.fixed.close_gate(gate.1);
            let allowed =
                applicant.answers.keys().copied().filter(|case| applicant.is_allowed(*case));
            Vec::from_iter(allowed).into_iter().for_each(|case| self.open_gate(id, gate, case));
        }
        (id, gate.1)
    }

    pub(crate) fn release_gate(&mut self, id: WorkloadId) {
        let Admissions { applicants, ids, idle, new_applicants, .. } = &mut self.admissions;
        applicants[id].users -= 1;
        *idle += usize::from(applicants[id].users == 0);
        if *idle > MAX_IDLE.max(applicants.len() / 2) {
            ids.retain(|_, id| applicants[*id].users > 0);
            new_applicants.retain(|id| applicants[*id].users > 0);
            let unused =
                applicants.iter().filter(|(_, it)| it.users == 0).flat_map(|(_, it)| &it.gates);
            unused.for_each(|(_, set)| self.fixed.remove_gate(*set));
            applicants.retain(|_, applicant| applicant.users > 0);
            *idle = 0;
        }
    }

    /// For a node that is new, or has changed its trust or its partition.
    pub(crate) fn patch_gates(&mut self, node: NodeId) {
        if !self.admissions.has_policy {
            return;
        }
        for (_, applicant) in &self.admissions.applicants {
            for &(home, set) in &applicant.gates {
                let is_loan = self.nodes[node].partition != home;
                self.fixed.set_gate(
                    set,
                    node,
                    applicant.is_admitted(node, is_loan, &self.verdicts),
                );
            }
        }
    }

    /// For the nodes of a case that has been allowed.
    fn open_gate(
        &mut self,
        id: WorkloadId,
        (home, set): (PartitionId, SetId),
        (class, is_loan): Case,
    ) {
        let applicant = &self.admissions.applicants[id];
        for node in self.trust_classes[class].nodes.nodes() {
            if (self.nodes[node].partition != home) == is_loan {
                self.fixed.set_gate(
                    set,
                    node,
                    applicant.is_admitted(node, is_loan, &self.verdicts),
                );
            }
        }
    }

    pub(super) fn forget_admissions(&mut self) {
        self.admissions.has_policy = true;
        self.admissions.requests.clear();
        self.admissions.complete_answers();
        for (_, applicant) in &mut self.admissions.applicants {
            applicant.answers.clear();
            applicant.gates.iter().for_each(|(_, set)| self.fixed.close_gate(*set));
        }
    }

    pub(super) fn ask_for_admissions(&mut self) -> bool {
        let Admissions { applicants, new_applicants, new_classes, .. } = &mut self.admissions;
        let mut pairs = Vec::new();
        for id in std::mem::take(new_applicants) {
            pairs.extend(self.trust_classes.ids().map(|class| (id, class)));
        }
        for class in std::mem::take(new_classes) {
            pairs.extend(applicants.iter().map(|(id, _)| (WorkloadId::at(id), class)));
        }
        let before = self.decisions.len();
        for (id, class) in pairs {
            self.ask_once(id, (class, false));
            if self.partitions.len() > 1 {
                self.ask_once(id, (class, true));
            }
        }
        self.decisions.len() > before
    }

    fn ask_once(&mut self, id: WorkloadId, case @ (class, borrowed): Case) {
        let applicant = &self.admissions.applicants[id];
        if applicant.users == 0 || applicant.answers.contains_key(&case) {
            return;
        }
        let (workload, trust) =
            (applicant.workload.clone(), self.trust_classes[class].trust.clone());
        let request = RequestId(self.serial());
        self.admissions.applicants[id]
            .answers
            .insert(case, Answer::Awaited(request, BTreeSet::new()));
        self.admissions.requests.insert(request, (id, case));
        let candidate = Candidate { workload, borrowed, trust };
        self.decisions.push(Decision::Admit(AdmissionRequest { id: request, candidate }));
    }
}
