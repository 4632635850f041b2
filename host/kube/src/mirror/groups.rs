//! The sets of pods that some pod's constraints name. Each becomes a tag, for the core to count.

use std::collections::BTreeMap;

use super::Mirror;
use crate::names;
use crate::object::{Filter, Labels, Pod, Wishes};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    Matching(Filter),
    /// For affinity: the pods that match every term, on nodes that have any of the terms' keys.
    Sought(Vec<(String, Filter)>),
    /// For spread, which leaves out the pods that are being deleted.
    Staying(Filter),
    /// For anti-affinity the other way round: its members keep away from the pods that have its tag.
    Shunned(String, Filter),
}

impl Group {
    pub(crate) fn tag(&self) -> String {
        names::tag(match self {
            Self::Matching(filter) => filter.to_string(),
            Self::Sought(terms) => {
                let terms = terms.iter().map(|(key, filter)| format!("{filter} by {key}"));
                Vec::from_iter(terms).join(" and ")
            }
            Self::Staying(filter) => format!("staying: {filter}"),
            Self::Shunned(key, filter) => format!("shuns: {filter} by {key}"),
        })
    }

    fn filters(&self) -> Vec<&Filter> {
        match self {
            Self::Matching(it) | Self::Staying(it) | Self::Shunned(_, it) => vec![it],
            Self::Sought(terms) => terms.iter().map(|(_, filter)| filter).collect(),
        }
    }

    pub(super) fn only_namespace(&self) -> Option<&str> {
        self.filters().into_iter().find_map(Filter::only_namespace)
    }
}

/// With their tags, by the only namespace in which they match, or else under the empty name.
#[derive(Default)]
pub(super) struct Groups(BTreeMap<String, BTreeMap<Group, String>>);

impl Groups {
    /// Returns those that are new.
    pub(super) fn learn(&mut self, pod: &Pod) -> Vec<Group> {
        if !pod.is_live() || pod.wishes().is_some_and(|it| !it.gates.is_empty()) {
            return Vec::new();
        }
        let mut all =
            Vec::from_iter(pod.shuns.iter().cloned().map(|(key, it)| Group::Shunned(key, it)));
        if let Some(Wishes { seeks, likes, spread, .. }) = pod.wishes() {
            let named = pod.shuns.iter().map(|(_, it)| it).chain(likes.iter().map(|(.., it)| it));
            all.extend(named.cloned().map(Group::Matching));
            all.extend((!seeks.is_empty()).then(|| Group::Sought(seeks.clone())));
            all.extend(spread.iter().map(|(_, it)| Group::Staying(it.clone())));
        }
        let mut new = Vec::new();
        for group in all {
            let namespace = group.only_namespace().unwrap_or_default();
            let known = self.0.entry(namespace.into()).or_default();
            if !known.contains_key(&group) {
                known.insert(group.clone(), group.tag());
                new.push(group);
            }
        }
        new
    }
}

impl Mirror {
    /// Whether its labels and its namespace match.
    pub(crate) fn matches(&self, pod: &Pod, filter: &Filter) -> bool {
        filter.matches(pod, self.namespaces.get(pod.namespace()).unwrap_or(&Labels::default()))
    }

    pub(super) fn could_be_in(&self, pod: &Pod, group: &Group) -> bool {
        match group {
            Group::Matching(it) | Group::Staying(it) | Group::Shunned(_, it) => {
                self.matches(pod, it)
            }
            Group::Sought(terms) => terms.iter().all(|(_, it)| self.matches(pod, it)),
        }
    }

    /// The groups, with their tags, of a pod that is on `node` or else waits.
    pub(crate) fn groups_of<'a>(
        &'a self,
        pod: &'a Pod,
        node: Option<&'a Labels>,
    ) -> impl Iterator<Item = (&'a Group, &'a String)> {
        let near =
            ["", pod.namespace()].into_iter().filter_map(|it| self.groups.0.get(it)).flatten();
        near.filter(move |(group, _)| {
            self.could_be_in(pod, group)
                && match group {
                    Group::Sought(terms) => {
                        node.is_none_or(|it| terms.iter().any(|(key, _)| it.get(key).is_some()))
                    }
                    Group::Staying(_) => !pod.is_terminating,
                    Group::Matching(_) | Group::Shunned(..) => true,
                }
        })
    }
}
