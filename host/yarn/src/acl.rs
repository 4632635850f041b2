//! Who may submit to a queue, and who may administer it.
//!
//! YARN lets a user do either if any queue from there up does, and lets admins submit. Heddle needs a
//! submitter on every list from the leaf up. So each leaf gets one list of all who may.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// What a queue has, with what it inherits. Each is users, and groups after `@`, or `None` for anyone.
#[derive(Clone)]
pub(crate) struct Access {
    submitters: Option<BTreeSet<String>>,
    /// Those that no queue above it in Heddle's tree lists.
    new_admins: Option<BTreeSet<String>>,
    /// The value of `yarn.acl.enable`. It is off by default, but set in a file that may not have been given.
    is_enabled: Option<bool>,
}

impl Access {
    /// The root is open unless it says otherwise.
    pub(crate) fn of_root(
        is_enabled: Option<bool>,
        submitters: Option<&str>,
        admins: Option<&str>,
    ) -> Self {
        let nobody = Self {
            submitters: Some(BTreeSet::new()),
            new_admins: Some(BTreeSet::new()),
            is_enabled,
        };
        nobody.below(submitters.or(Some("*")), admins.or(Some("*")))
    }

    pub(crate) fn is_ignored(&self) -> bool {
        self.is_enabled == Some(false)
    }

    /// That of a child with these two settings.
    pub(crate) fn below(&self, submitters: Option<&str>, admins: Option<&str>) -> Self {
        let [submitters, admins] = [submitters, admins].map(|text| read(text.unwrap_or(" ")));
        Self {
            submitters: union(&union(&self.submitters, &submitters), &admins),
            new_admins: union(&self.new_admins, &admins),
            is_enabled: self.is_enabled,
        }
    }

    /// Gives a queue its keys. Its children then need not list the same admins.
    pub(crate) fn write(&mut self, queue: &mut Value, is_leaf: bool) {
        let admins = self.new_admins.replace(BTreeSet::new());
        if self.is_ignored() {
            return;
        }
        if let Some(users) = self.submitters.as_ref().filter(|_| is_leaf) {
            queue["users"] = json!(users);
        }
        match admins {
            Some(admins) if !admins.is_empty() => queue["admins"] = json!(admins),
            None if self.is_enabled == Some(true) => queue["admins"] = json!(["*"]),
            _ => {}
        }
    }
}

fn union(
    one: &Option<BTreeSet<String>>,
    other: &Option<BTreeSet<String>>,
) -> Option<BTreeSet<String>> {
    Some(one.as_ref()? | other.as_ref()?)
}

/// `USERS GROUPS`, each with commas between. `None` is anyone.
fn read(text: &str) -> Option<BTreeSet<String>> {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    let lists = [("", users), ("@", groups)].into_iter();
    let names = lists.flat_map(|(sign, list)| {
        list.split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty() && *it != "*")
            .map(move |it| format!("{sign}{it}"))
    });
    (text.trim() != "*").then(|| names.collect())
}
