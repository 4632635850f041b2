//! Lets the grants of a 0.2 plan share their borrowers and weights, through their `options`.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use crate::v0_2::{Grant, Plan, Weight};
use crate::{Entry, PartitionId};

const SET_PREFIX: &str = "set:";
const BORROWERS_IN: &str = "borrowers-in";
const EXCEPT_IN: &str = "except-in";
const WEIGHTS_OF: &str = "weights-of";

/// A set of partitions that one plan has defined. It keeps the plan small when many lenders have
/// the same borrowers.
///
/// ```
/// use heddle_sdk::v0_2::{Grant, Plan};
///
/// let mut plan = Plan::default();
/// let everyone = plan.define_set(0..4);
/// plan.grants.extend((0..4).map(|lender| Grant::to_set(lender, everyone)));
/// assert_eq!(plan.borrowers_of(&plan.grants[1]), [0, 2, 3]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetId(usize);

/// The set's name in the plan.
impl fmt::Display for SetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Grant {
    /// Like [`Grant::new`], for the members of `set` other than the lender. There must be one.
    pub fn to_set(lender: PartitionId, set: SetId) -> Self {
        Self { options: vec![entry(BORROWERS_IN, set)], ..Self::new(lender, []) }
    }

    /// The same grant from [`Grant::to_set`], without the members of one other set.
    #[must_use]
    pub fn except(mut self, set: SetId) -> Self {
        self.options.push(entry(EXCEPT_IN, set));
        self
    }
}

impl Plan {
    /// Defines a set for this plan's grants to name.
    pub fn define_set(&mut self, members: impl IntoIterator<Item = PartitionId>) -> SetId {
        let set = SetId(self.options.len());
        let mut value = String::new();
        for member in members {
            write!(value, "{member} ").expect("a string takes any text");
        }
        self.options.push(Entry { key: format!("{SET_PREFIX}{set}"), value });
        set
    }

    /// Gives `weights` to every grant, and lists them only in the first. Call it once, when the
    /// grants are complete and in their order.
    pub fn weigh_all_grants(&mut self, weights: Vec<Weight>) {
        let Some((first, others)) = self.grants.split_first_mut() else { return };
        for grant in others {
            if weights.is_empty() {
                grant.weights = Some(Vec::new());
            } else {
                grant.options.push(entry(WEIGHTS_OF, 0));
            }
        }
        first.weights = Some(weights);
    }

    /// All the borrowers of one of its grants, as the host reads them. It is slow, and meant for tests.
    pub fn borrowers_of(&self, grant: &Grant) -> Vec<PartitionId> {
        let members = self.set_named_by(grant, BORROWERS_IN);
        let excepted = self.set_named_by(grant, EXCEPT_IN);
        let mut borrowers = grant.borrowers.clone();
        borrowers.extend(members.difference(&excepted).filter(|id| **id != grant.lender));
        borrowers
    }

    /// Empty if the grant lacks the option.
    fn set_named_by(&self, grant: &Grant, option: &str) -> BTreeSet<PartitionId> {
        let Some(name) = value_of(&grant.options, option) else { return BTreeSet::new() };
        let members = value_of(&self.options, &format!("{SET_PREFIX}{name}"))
            .expect("a grant's set is defined in its plan");
        members.split_ascii_whitespace().map(|id| id.parse().expect("a set has ids")).collect()
    }
}

fn entry(key: &str, value: impl ToString) -> Entry {
    Entry { key: key.to_owned(), value: value.to_string() }
}

fn value_of<'a>(options: &'a [Entry], key: &str) -> Option<&'a str> {
    let option = options.iter().find(|option| option.key == key)?;
    Some(&option.value)
}
