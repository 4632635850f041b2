//! The questions to `admit`, and its answers. There is one for each workload and class of trust, at
//! home and on a loan.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::gates::Gate;
use super::{Admission, AdmissionRequest, Candidate, TrustKeeper, Workload};
use crate::api::{Decision, one_line};
use crate::change::{Change, Changes};
use crate::ids::{NodeId, RequestId, RequestIds, TrustId, WorkloadId};
use crate::world::World;

/// Where a workload would run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Case {
    pub(super) class: TrustId,
    pub(super) is_loan: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AdmissionState {
    /// With the nodes whose runs cannot be reviewed without the answer.
    Awaited(RequestId, BTreeSet<NodeId>),
    Allowed,
    Denied(String),
    Failed(String),
}

pub(super) struct KnownWorkload {
    workload: Arc<Workload>,
    /// How many shapes have it.
    pub(super) users: u32,
    /// One for each home that its tasks have had.
    pub(super) gates: SmallVec<[Gate; 1]>,
    /// Those of the present policy.
    pub(super) answers: FxHashMap<Case, AdmissionState>,
    /// Where the last answer of any policy was a denial. It stands in for a call that fails.
    pub(super) last_denied: FxHashSet<Case>,
}

impl KnownWorkload {
    pub(super) fn is_allowed(&self, case: Case) -> bool {
        self.answers.get(&case) == Some(&AdmissionState::Allowed)
    }
}

#[derive(Default)]
pub(super) struct Admissions {
    pub(super) workloads: Slab<KnownWorkload>,
    pub(super) ids: FxHashMap<Arc<Workload>, WorkloadId>,
    /// How many workloads no shape has.
    pub(super) idle: usize,
    /// Workloads and classes for which some answers may be missing.
    pub(super) new_workloads: BTreeSet<WorkloadId>,
    new_classes: BTreeSet<TrustId>,
    requests: FxHashMap<RequestId, (WorkloadId, Case)>,
}

impl Admissions {
    /// A workload that is new here is idle.
    pub(super) fn intern(&mut self, workload: Workload) -> WorkloadId {
        if let Some(&id) = self.ids.get(&workload) {
            return id;
        }
        let workload = Arc::new(workload);
        let id = WorkloadId::at(self.workloads.insert(KnownWorkload {
            workload: workload.clone(),
            users: 0,
            gates: SmallVec::new(),
            answers: FxHashMap::default(),
            last_denied: FxHashSet::default(),
        }));
        self.ids.insert(workload, id);
        self.idle += 1;
        id
    }

    pub(super) fn add_class(&mut self, class: TrustId) {
        self.new_classes.insert(class);
    }

    pub(super) fn forget_class(&mut self, class: TrustId) {
        self.new_classes.remove(&class);
        for (_, known) in &mut self.workloads {
            for is_loan in [false, true] {
                known.answers.remove(&Case { class, is_loan });
                known.last_denied.remove(&Case { class, is_loan });
            }
        }
    }
}

impl TrustKeeper {
    /// For a new policy. Every gate is shut until it has answered.
    pub(crate) fn forget_admissions(&mut self, world: &mut World) {
        self.has_policy = true;
        self.admissions.requests.clear();
        self.complete_admissions();
        for (_, known) in &mut self.admissions.workloads {
            known.answers.clear();
            for gate in &known.gates {
                world.selections_mut().close_gate(gate.nodes);
            }
        }
    }

    /// Has every question asked that has not been.
    pub(crate) fn complete_admissions(&mut self) {
        let all = self.admissions.workloads.iter().map(|(id, _)| WorkloadId::at(id));
        self.admissions.new_workloads.extend(all);
    }

    pub(crate) fn ask_for_admissions(
        &mut self,
        world: &World,
        requests: &mut RequestIds,
    ) -> Changes {
        let admissions = &mut self.admissions;
        let mut pairs = Vec::new();
        for id in std::mem::take(&mut admissions.new_workloads) {
            pairs.extend(self.classes.ids().map(|class| (id, class)));
        }
        for class in std::mem::take(&mut admissions.new_classes) {
            pairs.extend(admissions.workloads.iter().map(|(id, _)| (WorkloadId::at(id), class)));
        }
        let loan_cases: &[bool] =
            if world.partition_ids().len() > 1 { &[false, true] } else { &[false] };
        let mut changes = Changes::default();
        for (id, class) in pairs {
            let known = &mut admissions.workloads[id];
            for &is_loan in loan_cases {
                let case = Case { class, is_loan };
                if known.users == 0 || known.answers.contains_key(&case) {
                    continue;
                }
                let request = requests.next();
                known.answers.insert(case, AdmissionState::Awaited(request, BTreeSet::new()));
                admissions.requests.insert(request, (id, case));
                let candidate = Candidate {
                    workload: known.workload.clone(),
                    borrowed: is_loan,
                    trust: self.classes[class].trust.clone(),
                };
                changes.decide(Decision::Admit(AdmissionRequest { id: request, candidate }));
            }
        }
        changes
    }

    /// An answer to a request that is no longer open is dropped.
    pub(crate) fn answer_admission(
        &mut self,
        world: &mut World,
        request: RequestId,
        answer: Result<Admission, String>,
    ) -> Changes {
        let mut changes = Changes::default();
        let Some((id, case)) = self.admissions.requests.remove(&request) else { return changes };
        let Some(known) = self.admissions.workloads.get_mut(id.index()) else { return changes };
        match known.answers.get_mut(&case) {
            Some(AdmissionState::Awaited(awaited, nodes)) if *awaited == request => {
                self.to_review.append(nodes)
            }
            _ => return changes,
        }
        match answer {
            Ok(Admission::Allow) => {
                known.last_denied.remove(&case);
                known.answers.insert(case, AdmissionState::Allowed);
                for gate in known.gates.clone() {
                    self.open_gate(world, id, gate, case);
                }
                changes.push(Change::Admitted(id));
            }
            Ok(Admission::Deny(reason)) => {
                known.last_denied.insert(case);
                known.answers.insert(case, AdmissionState::Denied(one_line(&reason)));
            }
            Err(cause) => {
                known.answers.insert(case, AdmissionState::Failed(one_line(&cause)));
                changes.decide(Decision::TrustFault { node: None, cause });
            }
        }
        changes
    }

    /// The policy's answer, or `None` while there is none.
    pub(crate) fn admission(
        &self,
        workload: WorkloadId,
        class: TrustId,
        is_loan: bool,
    ) -> Option<&AdmissionState> {
        let state = self.admissions.workloads[workload].answers.get(&Case { class, is_loan });
        state.filter(|state| !matches!(state, AdmissionState::Awaited(..)))
    }

    /// A class of the node to which the workload is not admitted.
    pub(crate) fn barring_class(
        &self,
        workload: WorkloadId,
        node: NodeId,
        is_loan: bool,
    ) -> Option<TrustId> {
        let known = &self.admissions.workloads[workload];
        self.verdicts.nodes[node]
            .classes()
            .find(|&class| !known.is_allowed(Case { class, is_loan }))
    }
}
