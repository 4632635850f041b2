//! What a trust policy is asked and what it answers. The module `trust` exports these types.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use heddle_claims::Claims;
use heddle_grammar::Expr;

use super::policy::TestOf;
use super::{Error, Expressions, Time};
use crate::ids::{NodeId, RequestId};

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
        match self {
            Self::Unknown => "unknown",
            Self::Expired => "expired",
            Self::Untrusted => "untrusted",
            Self::Trusted => "trusted",
        }
    }
}

/// What a trust policy must see, and which work it keeps apart. The default is that of WIT 0.1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interests {
    /// Whether it is asked about nodes without evidence too, and again when a node's attributes change.
    pub labels: bool,
    /// Whether it sees the operator's data, and judges every node again when that changes.
    pub data: bool,
    /// A task is of the first class whose test it passes.
    pub apart: Vec<WorkClass>,
}

impl Interests {
    /// The most classes. Each is tried on every new job.
    const MAX_CLASSES: usize = 256;

    /// Refuses too many classes, and a test that is wrong.
    pub fn check(&self) -> Result<(), Error> {
        self.parse_tests().map(drop)
    }

    /// One for each class.
    pub(crate) fn parse_tests(&self) -> Result<Vec<Arc<Expr>>, Error> {
        if self.apart.len() > Self::MAX_CLASSES {
            let cause = format!("it is over the limit of {} classes of work", Self::MAX_CLASSES);
            return Err(Error::invalid("config", cause));
        }
        Expressions::default().parse_all(TestOf::Jobs, self.apart.iter().map(|class| &class.jobs))
    }
}

/// Work that never shares a node with the work of another class.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkClass {
    /// Classes of the same name are one.
    pub name: String,
    /// A test of jobs.
    pub jobs: String,
    /// Whether each user's tasks are a class of their own.
    pub per_user: bool,
}

impl WorkClass {
    /// One class for all the tasks that pass the test `jobs`.
    pub fn new(name: impl Into<String>, jobs: impl Into<String>) -> Self {
        Self { name: name.into(), jobs: jobs.into(), per_user: false }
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
    /// The evidence's time, from the Unix epoch.
    pub at: Time,
    /// Whether it has no evidence. `claims` is then empty, and `at` is the present.
    pub lacks_evidence: bool,
    /// The operator's data, sorted by key.
    pub data: Vec<(String, String)>,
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
