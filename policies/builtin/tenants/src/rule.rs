//! One entry of `loans`.

use heddle_sdk::config::{Millis, Names, Portion};
use heddle_sdk::v0_2::{Grant, Plan, SetId};
use heddle_sdk::{Mentions, Partition, View};
use serde::Deserialize;

use crate::hours::Hours;
use crate::partitions::{Borrowers, Directory};

const EVERY: &str = "*";
const DEFAULT_GRACE: Millis = Millis(15_000);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    from: Names,
    to: Option<Names>,
    queues: Option<Names>,
    max: Option<Portion>,
    keep: Option<Portion>,
    wait: Option<Millis>,
    grace: Option<Millis>,
    hours: Option<Hours>,
    #[serde(default)]
    pub(crate) rank: i32,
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

    /// In the order of their ids. `*` follows the hint; a name overrides it.
    pub(crate) fn lenders<'a>(&self, view: &'a View, directory: &Directory) -> Vec<&'a Partition> {
        let named = directory.ids(&self.from);
        if has_every(&self.from) {
            return view.lendable().filter(|it| !it.exclusive || named.contains(&it.id)).collect();
        }
        named.into_iter().map(|id| &view.partitions[id as usize]).filter(|it| it.lendable).collect()
    }

    pub(crate) fn borrowers(&self, directory: &Directory) -> Borrowers {
        match &self.to {
            Some(names) if !has_every(names) => Borrowers::Named(directory.ids(names)),
            _ => Borrowers::Everyone,
        }
    }

    /// Outside its hours, it tells `plan` why its lenders do not lend.
    pub(crate) fn is_in_its_hours(
        &self,
        view: &View,
        lenders: &[&Partition],
        plan: &mut Plan,
    ) -> bool {
        let Some(hours) = &self.hours else { return true };
        plan.ask_again_at(hours.next_change(view.now));
        if hours.contain(view.now) {
            return true;
        }
        let reason = format!("it lends only in the hours {hours} UTC");
        for lender in lenders {
            plan.refuse(lender.id, None, &reason);
        }
        false
    }

    /// `u64::MAX` for a resource without a limit.
    pub(crate) fn max(&self, view: &View, lender: &Partition) -> Vec<u64> {
        match &self.max {
            Some(max) => max.of(&lender.capacity, view, u64::MAX),
            None => vec![u64::MAX; view.resources.len()],
        }
    }

    /// `None` if the rule keeps nothing of `lender` idle.
    pub(crate) fn keep(&self, view: &View, lender: &Partition) -> Option<Vec<u64>> {
        let keep = self.keep.as_ref()?.of(&lender.capacity, view, 0);
        keep.iter().any(|amount| *amount > 0).then_some(keep)
    }

    /// What the rule grants at `lender`, before any limit.
    pub(crate) fn grant(&self, lender: &Partition, borrowers: SetId) -> Grant {
        Grant {
            queues: self.subtrees(),
            wait: self.wait.unwrap_or_default().0,
            grace: self.grace.unwrap_or(DEFAULT_GRACE).0,
            rank: self.rank,
            ..Grant::to_set(lender.id, borrowers)
        }
    }

    fn subtrees(&self) -> Vec<String> {
        let named = self.queues.as_ref().filter(|names| !has_every(names));
        named.map_or_else(Vec::new, |names| names.0.clone())
    }
}

fn has_every(names: &Names) -> bool {
    names.0.iter().any(|name| name == EVERY)
}
