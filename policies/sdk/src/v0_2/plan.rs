//! Conveniences on what a sharing policy answers.

use std::fmt::{self, Display};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Cap, Grant, GrantOrder, PartitionSet, Plan, Refusal, Value, Weight};
use crate::config::{self, Duration};

impl Grant {
    /// Lends all idle room to every other partition, with a grace of 15s and no wait or rebalancing.
    pub fn new(lender: &str) -> Self {
        Self {
            name: String::new(),
            lender: lender.to_owned(),
            borrowers: vec!["*".to_owned()],
            excluded: Vec::new(),
            queues: Vec::new(),
            nodes: None,
            jobs: None,
            when: None,
            whole_nodes: false,
            limit: Vec::new(),
            wait: "0s".to_owned(),
            grace: "15s".to_owned(),
            rank: 0,
            displaces: true,
            weights: None,
            rebalance: "never".to_owned(),
            options: Vec::new(),
        }
    }
}

impl Cap {
    /// `most` is a number, a quantity such as `"64Gi"`, or a share such as `"50%"`.
    pub fn new(resource: &str, most: impl Display) -> Self {
        Self { resource: resource.to_owned(), most: most.to_string() }
    }
}

impl Weight {
    /// From its two fields.
    pub fn new(borrower: &str, value: f64) -> Self {
        Self { borrower: borrower.to_owned(), value }
    }
}

impl Plan {
    /// Records why `lender` does not lend to whoever has no grant.
    pub fn refuse(&mut self, lender: &str, reason: &str) {
        self.refusals.push(Refusal {
            lender: lender.to_owned(),
            borrower: None,
            reason: reason.to_owned(),
        });
    }

    /// Asks to be called again after `delay`, unless an earlier call is already asked for.
    pub fn ask_again_in(&mut self, delay: Duration) {
        let earlier =
            self.ask_again.as_deref().and_then(|it| heddle_units::parse_duration(it).ok());
        if earlier.is_none_or(|earlier| delay.0 < earlier) {
            self.ask_again = Some(delay.to_string());
        }
    }

    /// Defines a set of partitions, and returns the name by which grants can refer to it.
    pub fn define_set(&mut self, members: Vec<String>) -> String {
        let name = format!("@{}", self.sets.len());
        self.sets.push(PartitionSet { name: name.clone(), members });
        name
    }

    /// Keeps a value, as JSON, for the next call's [`View::kept_state`](super::View::kept_state).
    ///
    /// # Panics
    /// If it has a map whose keys JSON cannot hold.
    pub fn keep_state(&mut self, state: &impl Serialize) {
        self.state = serde_json::to_vec(state).expect("the state can be written as JSON");
    }
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            grants: Vec::new(),
            order: GrantOrder::AsListed,
            weights: None,
            sets: Vec::new(),
            refusals: Vec::new(),
            ask_again: None,
            state: Vec::new(),
            options: Vec::new(),
        }
    }
}

/// A grant's `rebalance` in a config: `always`, `never` or a duration. It displays in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebalance {
    /// No loan of the same rank is displaced.
    Never,
    /// Those are that would lose at most this long.
    UpTo(Duration),
    /// Any may be.
    Always,
}

impl<'de> Deserialize<'de> for Rebalance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "`always`, `never` or a duration such as 1h";
        let text = config::text(Value::deserialize(deserializer)?, expected)?;
        match text.as_str() {
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            _ => match heddle_units::parse_duration(&text) {
                Ok(most) => Ok(Self::UpTo(Duration(most))),
                Err(_) => Err(D::Error::custom(format!("`{text}` is not {expected}"))),
            },
        }
    }
}

impl Display for Rebalance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Never => f.write_str("never"),
            Self::UpTo(most) => most.fmt(f),
            Self::Always => f.write_str("always"),
        }
    }
}
