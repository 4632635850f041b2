//! A policy as a file names it.

use std::path::{Path, PathBuf};

use heddle_core::Scheduler;
use heddle_core::policy::{Budget, Kind};
use heddle_core::sharing::Slot;

use crate::Diagnostic;
use crate::value::Value;

/// A policy and its config.
#[derive(Clone)]
#[non_exhaustive]
pub struct Policy {
    /// What it decides.
    pub kind: Kind,
    /// The partition whose own it is. `None` is the cluster's.
    pub partition: Option<String>,
    /// Whether it is the sharing policy under `policies.ceiling`.
    pub is_ceiling: bool,
    /// Its code.
    pub module: Module,
    /// JSON text.
    pub config: String,
    /// What each call may use.
    pub budget: Budget,
    /// The only component that may be loaded, as `sha256:` and its digest.
    pub digest: Option<String>,
    /// Each of these must be met: the scenario's for every slot, and its own.
    pub signed_by: Vec<SignedBy>,
    pub(crate) source: Option<Value>,
}

impl Policy {
    /// A policy for the whole cluster that no file names.
    pub fn new(kind: Kind, module: Module, config: String) -> Self {
        Self {
            kind,
            partition: None,
            is_ceiling: false,
            module,
            config,
            budget: Budget::default(),
            digest: None,
            signed_by: Vec::new(),
            source: None,
        }
    }

    /// Refuses a component that is not the pinned one.
    pub fn check_digest(&self, digest: &str) -> Result<(), Diagnostic> {
        match self.digest.as_ref().filter(|pin| *pin != digest) {
            Some(_) => {
                Err(self.blame("digest", format!("{} has another digest, {digest}", self.module)))
            }
            None => Ok(()),
        }
    }

    /// Tells a scheduler of the scenario's cluster that this policy is in force, with the view of
    /// WIT 0.1 and no state.
    pub fn install(&self, scheduler: &mut Scheduler) -> Result<(), heddle_core::Error> {
        match self.kind {
            Kind::Sharing => scheduler.install_policy(self.slot(scheduler)?),
            Kind::Trust => scheduler.install_trust_policy(),
        }
        Ok(())
    }

    /// A sharing policy's slot in a scheduler of the scenario's cluster.
    pub fn slot(&self, scheduler: &Scheduler) -> Result<Slot, heddle_core::Error> {
        match &self.partition {
            Some(name) => scheduler.find_partition(name).map(Slot::Partition),
            None if self.is_ceiling => Ok(Slot::Ceiling),
            None => Ok(Slot::Cluster),
        }
    }

    /// An error about the policy, placed at the key or value `culprit` if it has one.
    pub fn blame(&self, culprit: &str, message: String) -> Diagnostic {
        match &self.source {
            Some(source) => source.blame(culprit, message),
            None => Diagnostic::new(message),
        }
    }
}

/// Files of public keys, one of which must have signed a component.
#[derive(Clone)]
#[non_exhaustive]
pub struct SignedBy {
    /// At least one.
    pub files: Vec<PathBuf>,
    pub(crate) source: Value,
}

impl SignedBy {
    /// An error about the file at `index`, placed at its name.
    pub fn blame(&self, index: usize, message: String) -> Diagnostic {
        self.source.items().get(index).unwrap_or(&self.source).error(message)
    }
}

/// Where a policy's code is.
///
/// This enum is closed: programs match it without a wildcard, so it never gains a variant.
/// [`Module::location`] also tells the newer sources of code apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Module {
    /// What follows `builtin:`.
    Builtin(String),
    /// A component's file, or an `oci://` reference.
    File(PathBuf),
}

/// What a [`Module`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location<'a> {
    /// What follows `builtin:`.
    Builtin(&'a str),
    /// A component's file.
    File(&'a Path),
    /// An artifact in a registry, with its `oci://`.
    Registry(&'a str),
}

impl Module {
    /// `builtin:NAME`, or else a path or a reference.
    pub fn new(name: &Path) -> Self {
        let builtin = name.to_str().and_then(|name| name.strip_prefix("builtin:"));
        builtin.map_or_else(|| Self::File(name.into()), |name| Self::Builtin(name.into()))
    }

    /// Where its code comes from.
    pub fn location(&self) -> Location<'_> {
        match self {
            Self::Builtin(name) => Location::Builtin(name),
            Self::File(path) => match path.to_str() {
                Some(text) if text.starts_with("oci://") => Location::Registry(text),
                _ => Location::File(path),
            },
        }
    }

    /// Its file, if it is one.
    pub fn file(&self) -> Option<&Path> {
        match self.location() {
            Location::File(path) => Some(path),
            Location::Builtin(_) | Location::Registry(_) => None,
        }
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.location() {
            Location::Builtin(name) => write!(f, "builtin:{name}"),
            Location::File(path) => path.display().fmt(f),
            Location::Registry(reference) => f.write_str(&without_login(reference)),
        }
    }
}

/// `oci://user:password@host/name` is refused, and the refusal must not repeat the password.
fn without_login(reference: &str) -> String {
    let is_before_host = |rest: &str| rest.contains('/') || !rest.starts_with("@sha");
    let last_at = reference.rmatch_indices('@').find(|(at, _)| is_before_host(&reference[*at..]));
    match last_at {
        Some((at, _)) => format!("oci://…{}", &reference[at..]),
        None => reference.to_owned(),
    }
}
