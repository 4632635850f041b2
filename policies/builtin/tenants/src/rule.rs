//! One entry of `loans`.

use heddle_sdk::config::{Millis, Names, Portion};
use heddle_sdk::{Grant, Mentions, Partition, View};
use serde::Deserialize;

use crate::hours::Hours;

const EVERY: &str = "*";
const DEFAULT_GRACE: Millis = Millis(15_000);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    from: Names,
    to: Option<Names>,
    queues: Option<Names>,
    pub(crate) max: Option<Portion>,
    pub(crate) keep: Option<Portion>,
    wait: Option<Millis>,
    grace: Option<Millis>,
    pub(crate) hours: Option<Hours>,
}

impl Rule {
    pub(crate) fn validate(&self, mentions: &mut Mentions) -> Result<(), String> {
        let lists = [
            ("from", Some(&self.from)),
            ("to", self.to.as_ref()),
            ("queues", self.queues.as_ref()),
        ];
        for (key, names) in lists {
            if names.is_some_and(|names| names.0.is_empty()) {
                return Err(format!("`{key}` is empty, so the rule would lend nothing"));
            }
        }
        let partitions = self.to.iter().chain([&self.from]).flat_map(|names| &names.0);
        mentions.partitions.extend(partitions.filter(|name| *name != EVERY).cloned());
        mentions.queues.extend(self.subtrees());
        mentions.resources.extend(self.max.iter().chain(&self.keep).flat_map(Portion::resources));
        Ok(())
    }

    /// `*` follows the hint; a name overrides it.
    pub(crate) fn lends(&self, lender: &Partition) -> bool {
        self.from.0.iter().any(|name| *name == lender.name || (name == EVERY && !lender.exclusive))
    }

    /// What the rule grants at `lender`, before any limit.
    pub(crate) fn grant(&self, view: &View, lender: &Partition) -> Grant {
        let borrowers = view.others(lender).filter(|other| {
            self.to
                .as_ref()
                .is_none_or(|to| to.0.iter().any(|name| name == EVERY || *name == other.name))
        });
        Grant {
            queues: self.subtrees(),
            wait: self.wait.unwrap_or_default().0,
            grace: self.grace.unwrap_or(DEFAULT_GRACE).0,
            ..Grant::new(lender.id, borrowers.map(|borrower| borrower.id))
        }
    }

    fn subtrees(&self) -> Vec<String> {
        let named = self.queues.as_ref().filter(|names| names.0.iter().all(|name| name != EVERY));
        named.map_or_else(Vec::new, |names| names.0.clone())
    }
}
