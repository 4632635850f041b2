//! A constraint after it has been compiled.
//!
//! A part that reads only attributes is one of the world's selections. A `count` reads one of the
//! ledger's counters.

use std::sync::Arc;

use heddle_grammar::{Comparison, Expr};

use crate::ids::{CounterId, JobId, SelectionId};

pub(crate) fn has_count(expr: &Expr) -> bool {
    expr.tests().iter().any(|test| matches!(test, Expr::Count(_)))
}

#[derive(Clone)]
pub(crate) enum Condition {
    Selected(SelectionId),
    Count(CountCondition),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    /// Its selections and counts.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.leaves(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = CountCondition> {
        self.leaves().into_iter().filter_map(|leaf| match leaf {
            Self::Count(count) => Some(*count),
            _ => None,
        })
    }

    /// Whether it asks for neighbours that have another tag than the task's own.
    pub(crate) fn wants_company(&self) -> bool {
        self.as_selection().is_none()
            && self.counts().any(|count| count.wants_more && !count.sees_all_domains())
    }

    /// If all that it asks is that one count be low enough: the counter, and its highest count that passes.
    pub(crate) fn as_cap(&self) -> Option<(CounterId, i64)> {
        let (count, wanted) = match self {
            Self::Count(count) => (count, true),
            Self::Not(inner) => match &**inner {
                Self::Count(count) => (count, false),
                _ => return None,
            },
            _ => return None,
        };
        if !count.wants_fewer || count.wants_more || count.own_counter.is_some() {
            return None;
        }
        let bound = i64::from(count.bound);
        Some((count.counter, if count.accepts(bound) == wanted { bound } else { bound - 1 }))
    }

    /// The selection that is all of this condition, if no task can change it.
    pub(crate) fn as_selection(&self) -> Option<SelectionId> {
        match self {
            Self::Selected(selection) => Some(*selection),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct CountCondition {
    pub(crate) counter: CounterId,
    /// For `not-self/`: the counter of the job's own tasks, which `counter` includes.
    pub(crate) own_counter: Option<CounterId>,
    pub(crate) comparison: Comparison,
    pub(crate) bound: u32,
    /// The result while nothing is counted, for a task that asks to be beside its own tag. Without
    /// it the first such task could never start.
    pub(crate) result_for_the_first: Option<bool>,
    /// For a skew: the fewest domains with which the lowest count is subtracted.
    pub(crate) skew_domains: Option<u32>,
    /// Whether a rise in the count can turn the whole constraint true.
    pub(crate) wants_more: bool,
    /// Whether a fall can.
    pub(crate) wants_fewer: bool,
}

impl CountCondition {
    pub(crate) fn accepts(&self, count: i64) -> bool {
        self.comparison.accepts(count.cmp(&self.bound.into()))
    }

    /// Whether tasks outside a node's own domain bear on the result there.
    pub(crate) fn sees_all_domains(&self) -> bool {
        self.result_for_the_first.is_some() || self.skew_domains.is_some()
    }

    /// Whether a fall in the count can help. After a fall to zero, a task is the first again.
    pub(crate) fn gains_by_a_fall(&self) -> bool {
        self.wants_fewer || self.result_for_the_first.is_some()
    }
}

/// Whose tasks a `count` counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum JobSelector {
    All,
    One(JobId),
    Named(Arc<str>),
    Tagged(Arc<str>),
}
