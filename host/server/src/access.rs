//! Tokens, and what each role may do.

use std::sync::Arc;

use heddle_core::Time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::allowance::Allowance;
pub(crate) use crate::api::Role;
use crate::clock::millis;
use crate::error::{Error, Result};
use crate::model::SlotName;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    /// The secret has 256 random bits, so a fast hash is enough.
    pub(crate) hash: String,
    pub(crate) role: Role,
    #[serde(with = "millis")]
    pub(crate) created: Time,
    /// In milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) former: Option<FormerSecret>,
    /// For a job's token, the name of the token that has asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) maker: Option<String>,
}

/// A token's secret from before its last rotation, which works a little longer.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FormerSecret {
    pub(crate) hash: String,
    #[serde(with = "millis")]
    pub(crate) until: Time,
}

impl Token {
    pub(crate) fn expiry(&self) -> Option<Time> {
        self.expires.map(Time::from_millis)
    }

    /// The hash of each of its secrets, and when that ceases to work.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = (&String, Option<Time>)> {
        let former = self.former.iter().map(|former| (&former.hash, Some(former.until)));
        former.chain([(&self.hash, self.expiry())])
    }
}

pub(crate) fn new_secret() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Error::unavailable("there are no random numbers"))?;
    Ok(format!("heddle_{}", hex::encode(bytes)))
}

pub(crate) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// Who has sent a request.
#[derive(Clone)]
pub(crate) struct Caller {
    /// The token's.
    pub(crate) name: String,
    pub(crate) hash: String,
    pub(crate) role: Role,
    pub(crate) expires: Option<Time>,
    pub(crate) allowance: Arc<Allowance>,
}

/// What a request needs.
#[derive(Clone, Copy)]
pub(crate) enum Right<'a> {
    Administer,
    ReadAll,
    /// Of all partitions, or of [`Caller::partition`].
    ReadUse,
    /// Events, the ledger of use and the dashboard: all, or what is of [`Caller::user`] or
    /// [`Caller::partition`].
    ReadPast,
    /// Which jobs, the other rights say.
    HaveJobs,
    ListJobs,
    SubmitTo(&'a str),
    ReadJob {
        id: i64,
        user: Option<&'a str>,
    },
    ExplainJobOf(Option<&'a str>),
    ChangeJobOf(Option<&'a str>),
    ReadNode(&'a str),
    BeNode(&'a str),
    Vouch,
    ReadPolicy(&'a SlotName),
    ChangePolicy(&'a SlotName),
    Upload,
    /// All of it, as any policy can.
    ReadData,
    /// Which keys, `SetDatum` says.
    Feed,
    SetDatum(&'a str),
}

impl Caller {
    pub(crate) fn new(name: &str, role: Role) -> Self {
        Self {
            name: name.into(),
            hash: String::new(),
            role,
            expires: None,
            allowance: Arc::default(),
        }
    }

    /// Whether the cluster depends on its requests, which no other's may then crowd out.
    pub(crate) fn is_essential(&self) -> bool {
        matches!(self.role, Role::Admin {} | Role::Node { .. } | Role::Attestor {})
    }

    pub(crate) fn may(&self, right: Right<'_>) -> bool {
        use Right::*;
        match (&self.role, right) {
            (Role::Admin {}, _)
            | (
                Role::Viewer {},
                ReadAll
                | ReadUse
                | ReadPast
                | ListJobs
                | ReadJob { .. }
                | ExplainJobOf(_)
                | ReadNode(_)
                | ReadPolicy(_)
                | ReadData,
            )
            | (Role::Submitter { .. }, HaveJobs | ListJobs | ReadPast)
            | (Role::Owner { .. }, Upload | ReadUse | ReadPast | ReadData)
            | (Role::Feed { .. }, Feed)
            | (Role::Attestor {}, Vouch) => true,
            (Role::Submitter { queues, .. }, SubmitTo(queue)) => {
                queues.iter().any(|it| it == "*" || is_within(queue, it))
            }
            (
                Role::Submitter { user: own, .. },
                ReadJob { user, .. } | ExplainJobOf(user) | ChangeJobOf(user),
            ) => user == Some(own),
            (Role::Node { node: own }, ReadNode(node) | BeNode(node)) => own == node,
            (Role::Owner { partition }, ReadPolicy(slot) | ChangePolicy(slot)) => {
                slot.partition() == Some(partition)
            }
            (Role::Feed { keys }, SetDatum(key)) => keys.iter().any(|it| stands_for(it, key)),
            (Role::Job { id: own }, ReadJob { id, .. }) => *own == id,
            _ => false,
        }
    }

    pub(crate) fn require(&self, right: Right<'_>) -> Result<()> {
        self.may(right).then_some(()).ok_or_else(|| self.refusal())
    }

    /// Names what the token is good for, and so says nothing of what it was tried on.
    pub(crate) fn refusal(&self) -> Error {
        let scope = match &self.role {
            Role::Admin {} | Role::Viewer {} => "read the cluster".into(),
            Role::Submitter { user, queues } => {
                format!("handle the jobs of `{user}`, in {}", queues.join(", "))
            }
            Role::Node { node } => format!("act as the node `{node}`"),
            Role::Owner { partition } => {
                format!("watch the partition `{partition}`, and handle its policy")
            }
            Role::Attestor {} => "post claims".into(),
            Role::Feed { keys } => format!("set the data {}", keys.join(", ")),
            Role::Job { .. } => "read its own job".into(),
        };
        Error::forbidden(format!("the token `{}` may only {scope}", self.name))
    }

    /// For a caller with [`Right::ReadPast`]: whether it may know the jobs of this user and this home.
    pub(crate) fn sees_work_of(&self, user: Option<&str>, home: &str) -> bool {
        self.user().is_none_or(|own| user == Some(own))
            && self.partition().is_none_or(|own| home == own)
    }

    /// For the dashboard: whether it may know a partition's nodes.
    pub(crate) fn sees_nodes_of(&self, partition: &str) -> bool {
        self.may(Right::ReadAll) || self.partition() == Some(partition)
    }

    /// The user to whose jobs it is confined.
    pub(crate) fn user(&self) -> Option<&str> {
        match &self.role {
            Role::Submitter { user, .. } => Some(user),
            _ => None,
        }
    }

    /// The partition to which it is confined.
    pub(crate) fn partition(&self) -> Option<&str> {
        match &self.role {
            Role::Owner { partition } => Some(partition),
            _ => None,
        }
    }
}

fn stands_for(pattern: &str, key: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => key.starts_with(prefix),
        None => pattern == key,
    }
}

/// Whether a queue is `ancestor` or below it.
pub(crate) fn is_within(queue: &str, ancestor: &str) -> bool {
    queue.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
