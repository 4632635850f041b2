//! What a trust policy is asked and what it answers. `wit/` documents these types for guests.
//!
//! The scheduler asks with [`Decision::Appraise`](crate::Decision::Appraise) and
//! [`Decision::Admit`](crate::Decision::Admit), and takes the answers, however late, through
//! [`Scheduler::answer_appraisal`](crate::Scheduler::answer_appraisal) and
//! [`Scheduler::answer_admission`](crate::Scheduler::answer_admission).

mod admissions;
mod apart;
mod classes;
mod gates;
mod review;
mod verdicts;

use std::collections::BTreeSet;

pub(crate) use self::admissions::AdmissionState;
use self::admissions::Admissions;
pub(crate) use self::apart::parse_classes;
use self::classes::TrustClasses;
use self::verdicts::Verdicts;
use crate::api::Time;
pub use crate::api::trust::{
    Admission, AdmissionRequest, AppraisalRequest, Candidate, Interests, State, Subject, Trust,
    Verdict, WorkClass, Workload,
};
use crate::ids::NodeId;

/// All that the trust policy has said, and what it has yet to be asked.
#[derive(Default)]
pub(crate) struct TrustKeeper {
    has_policy: bool,
    /// Whether the policy judges by labels, and so is asked about nodes without evidence too.
    reads_labels: bool,
    reads_data: bool,
    classes: TrustClasses,
    verdicts: Verdicts,
    admissions: Admissions,
    /// Nodes whose runs may have ceased to qualify, or have come to again.
    to_review: BTreeSet<NodeId>,
    /// Until then the runs on a node that has had no evidence are not reviewed.
    awaits_evidence_until: Time,
    /// The nodes whose review has been put off for that.
    awaited: BTreeSet<NodeId>,
}

impl TrustKeeper {
    pub(crate) fn has_policy(&self) -> bool {
        self.has_policy
    }

    pub(crate) fn set_interests(&mut self, interests: &Interests) {
        self.reads_labels = interests.labels;
        self.reads_data = interests.data;
    }
}
