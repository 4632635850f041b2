//! What a trust policy is asked and what it answers. `wit/` documents these types for guests.
//!
//! The scheduler asks with [`Decision::Appraise`](crate::Decision::Appraise) and
//! [`Decision::Admit`](crate::Decision::Admit), and takes the answers, however late, through
//! [`Scheduler::answer_appraisal`] and [`Scheduler::answer_admission`].

mod admission;
mod classes;
mod review;
mod validity;
mod verdicts;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use heddle_claims::Claims;

pub(crate) use self::admission::{Admissions, Answer};
pub(crate) use self::classes::Classes;
pub(crate) use self::review::Fitness;
pub(crate) use self::verdicts::Verdicts;
use crate::{NodeId, RequestId, Scheduler, Time};

/// How the attributes begin that only a verdict can set.
pub(crate) const PREFIX: &str = "trust.";

/// A node's trust, as constraints and `admit` see it. Nodes with equal trust form a class.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Trust {
    /// `trust.state`.
    pub state: State,
    /// `trust.level`, which is 0 unless the state is `Trusted`.
    pub level: u32,
    /// The verdict's attributes, without `trust.` before their keys.
    pub attributes: BTreeMap<String, String>,
}

impl Trust {
    /// Every attribute that it puts on a node.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (String, String)> {
        let keys = ["level", "state"].into_iter().chain(self.attributes.keys().map(String::as_str));
        keys.filter_map(|key| Some((format!("{PREFIX}{key}"), self.get(key)?)))
    }

    /// The value of `trust.KEY`.
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        match key {
            "level" => Some(self.level.to_string()),
            "state" => Some(self.state.code().to_owned()),
            _ => self.attributes.get(key).cloned(),
        }
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.state {
            State::Trusted => write!(f, "trusted at level {}", self.level),
            state => f.write_str(state.code()),
        }
    }
}

/// Where a node stands with the trust policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// It has no evidence, or the policy has not managed to judge it.
    #[default]
    Unknown,
    /// Its verdict has outlived its lifetime.
    Expired,
    /// Its verdict is level 0.
    Untrusted,
    /// Its verdict is a higher level.
    Trusted,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Unknown, Self::Expired, Self::Untrusted, Self::Trusted];

    /// The value of `trust.state`.
    pub fn code(self) -> &'static str {
        ["unknown", "expired", "untrusted", "trusted"][self as usize]
    }
}

/// A question for `appraise`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AppraisalRequest {
    /// What the answer must quote.
    pub id: RequestId,
    /// The node.
    pub node: NodeId,
    /// What to show the policy.
    pub subject: Subject,
}

/// A node, as `appraise` sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// Its name.
    pub name: String,
    /// What the operator has set, with `rack` and `partition`, sorted by key.
    pub attributes: Vec<(String, String)>,
    /// What it has proved.
    pub claims: Arc<Claims>,
    /// The evidence's time.
    pub at: Time,
}

/// The answer of `appraise`. Nothing in it is trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// 0 is none.
    pub level: u32,
    /// Each appears on the node with `trust.` before its key.
    pub attributes: Vec<(String, String)>,
    /// Counted from the evidence's time.
    pub lifetime: Duration,
    /// The policy's words, for `explain`.
    pub reason: String,
    /// Keys and values of further terms. None is known, so any makes the answer a fault.
    pub options: Vec<(String, String)>,
}

/// A question for `admit`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdmissionRequest {
    /// What the answer must quote.
    pub id: RequestId,
    /// What to show the policy.
    pub candidate: Candidate,
}

/// A class of workload and a class of trust, as `admit` sees them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The tasks.
    pub workload: Arc<Workload>,
    /// Whether they would run on a loan.
    pub borrowed: bool,
    /// The nodes.
    pub trust: Arc<Trust>,
}

/// All that a trust policy knows of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Workload {
    /// The dotted path of its queue.
    pub queue: String,
    /// Who submitted it.
    pub user: Option<String>,
    /// Its name and its tags, sorted.
    pub tags: Vec<String>,
    /// Its job's tags, sorted.
    pub job_tags: Vec<String>,
}

/// The answer of `admit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The workload may run on such nodes.
    Allow,
    /// It may not, for this reason.
    Deny(String),
}

impl Scheduler {
    /// Says that a new trust policy, or a new config, is in force. It judges all stored evidence
    /// again. No new work starts on its forerunner's word, and running work stays until it answers.
    pub fn install_trust_policy(&mut self) {
        self.forget_admissions();
        for node in (0..self.nodes.len()).map(NodeId::at) {
            self.doubt_verdict(node);
            self.unreserve_node(node);
        }
        self.note_new_topology();
    }

    /// Asks what must be asked, and applies what time and answers have changed. Returns true if
    /// there are new questions, whose answers should come before anything else is decided.
    pub(crate) fn tend_trust(&mut self) -> bool {
        if !self.admissions.has_policy() {
            return false;
        }
        // Evidence that arrives at the moment of expiry is in time.
        if self.ask_for_appraisals() {
            return true;
        }
        self.expire_verdicts();
        if self.ask_for_admissions() {
            return true;
        }
        while let Some(node) = self.verdicts.to_review.pop_first() {
            self.review_runs(node);
        }
        false
    }
}
