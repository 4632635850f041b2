//! The partitions that a rule's names stand for.

use std::collections::{BTreeMap, BTreeSet};

use heddle_sdk::config::Names;
use heddle_sdk::{PartitionId, View};

/// Finds partitions by name, so that a rule need not compare each of its names with each partition.
pub(crate) struct Directory<'a>(BTreeMap<&'a str, PartitionId>);

impl<'a> Directory<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        Self(view.partitions.iter().map(|it| (it.name.as_str(), it.id)).collect())
    }

    /// Leaves out a name that no partition has.
    pub(crate) fn ids(&self, names: &Names) -> BTreeSet<PartitionId> {
        names.0.iter().filter_map(|name| self.0.get(name.as_str()).copied()).collect()
    }
}

/// The partitions to which a rule lends.
pub(crate) enum Borrowers {
    Everyone,
    Named(BTreeSet<PartitionId>),
}

impl Borrowers {
    pub(crate) fn contains(&self, borrower: PartitionId) -> bool {
        match self {
            Self::Everyone => true,
            Self::Named(ids) => ids.contains(&borrower),
        }
    }

    pub(crate) fn has_other_than(&self, lender: PartitionId, view: &View) -> bool {
        match self {
            Self::Everyone => view.partitions.len() > 1,
            Self::Named(ids) => ids.iter().any(|id| *id != lender),
        }
    }
}
