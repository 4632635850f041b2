//! What the two kinds of policy have in common, for the crates that load, run and test them.
//!
//! [`Kind`], [`Question`] and [`Answer`] are closed: programs match them without a wildcard, so they
//! never gain a variant. A new kind of call gets a new type beside them.

use std::fmt;

pub use super::expressions::TestOf;
use super::sharing::{Plan, View};
use super::trust::{Admission, Candidate, Subject, Verdict};

/// What a policy decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Who may borrow what.
    Sharing,
    /// Which nodes are trusted, and for which work.
    Trust,
}

impl Kind {
    /// Both kinds.
    pub const ALL: [Self; 2] = [Self::Sharing, Self::Trust];

    /// Its key under `policies`, which is also the name of its WIT interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sharing => "sharing",
            Self::Trust => "trust",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What one call may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// Roughly, wasm instructions. Unlike time, it runs out at the same point on every machine.
    pub fuel: u64,
    /// Bytes, over all of the instance's memories.
    pub memory: u64,
}

impl Budget {
    /// The least of either. Less is a slip, such as `500m`, which is half a unit, for `500M`.
    pub const MIN: u64 = 1000;

    /// The most that an operator can allow: minutes of work, and all that wasm can address.
    pub const MAX: Self = Self { fuel: 1_000_000_000_000, memory: 4 << 30 };
}

impl Default for Budget {
    fn default() -> Self {
        Self { fuel: 1_000_000_000, memory: 128 << 20 }
    }
}

/// The input of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// For a sharing policy.
    Plan(View),
    /// For a trust policy.
    Appraise(Subject),
    /// For a trust policy.
    Admit(Candidate),
}

impl Question {
    /// The name of the function that takes it.
    pub fn call(&self) -> &'static str {
        match self {
            Self::Plan(_) => "plan",
            Self::Appraise(_) => "appraise",
            Self::Admit(_) => "admit",
        }
    }

    /// The kind of policy that has that function.
    pub fn kind(&self) -> Kind {
        if matches!(self, Self::Plan(_)) { Kind::Sharing } else { Kind::Trust }
    }
}

/// The result of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Of `plan`.
    Plan(Plan),
    /// Of `appraise`.
    Verdict(Verdict),
    /// Of `admit`.
    Admission(Admission),
}
