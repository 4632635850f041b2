use std::collections::BTreeMap;
use std::iter;

use heddle_sdk::config::Names;

/// The tree of groups. A member that is not a group is a partition.
pub(crate) struct Family<'a> {
    groups: &'a BTreeMap<String, Names>,
    parents: BTreeMap<&'a str, &'a str>,
}

impl<'a> Family<'a> {
    pub(crate) fn new(groups: &'a BTreeMap<String, Names>) -> Result<Self, String> {
        let mut parents = BTreeMap::new();
        for (group, members) in groups {
            for member in &members.0 {
                if let Some(other) = parents.insert(member.as_str(), group.as_str()) {
                    return Err(format!("groups: `{member}` is in both `{other}` and `{group}`"));
                }
            }
        }
        let family = Self { groups, parents };
        match groups.keys().find(|group| family.above(group).any(|above| above == *group)) {
            Some(group) => Err(format!("groups: `{group}` contains itself")),
            None => Ok(family),
        }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &'a str> {
        self.parents.keys().copied().filter(|member| !self.groups.contains_key(*member))
    }

    /// The groups that hold a partition, from its own outwards.
    pub(crate) fn ancestors(&self, partition: &str) -> Vec<&'a str> {
        if self.groups.contains_key(partition) {
            Vec::new()
        } else {
            self.above(partition).collect()
        }
    }

    /// Bounded, so that it ends even in a cycle.
    fn above(&self, member: &str) -> impl Iterator<Item = &'a str> {
        let first = self.parents.get(member).copied();
        iter::successors(first, |group| self.parents.get(group).copied()).take(self.groups.len())
    }
}
