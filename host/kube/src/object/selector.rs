//! Label selectors, and the sets of pods that affinity and spread name with them.

use std::fmt;

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, PodAffinityTerm, TopologySpreadConstraint,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Labels, Pod};

/// Sorted, so that selectors which say the same are equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector(Vec<Requirement>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Requirement {
    key: String,
    /// `None` is any.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Requirement {
    fn equal(key: &str, value: &str) -> Self {
        Self { key: key.into(), values: Some(vec![value.into()]), is_negated: false }
    }
}

impl Selector {
    pub(crate) fn of(selector: &LabelSelector) -> Self {
        Self::new(selector, std::iter::empty())
    }

    /// A label of which whatever matches has one of these values.
    pub(crate) fn anchor(&self) -> Option<(&str, &[String])> {
        let positive = self.0.iter().filter(|it| !it.is_negated);
        positive.filter_map(|it| Some((&*it.key, it.values.as_deref()?))).next()
    }

    fn new(selector: &LabelSelector, more: impl Iterator<Item = Requirement>) -> Self {
        let pairs = selector
            .match_labels
            .iter()
            .flatten()
            .map(|(key, value)| Requirement::equal(key, value));
        let expressions = selector.match_expressions.iter().flatten().map(|it| {
            let mut values = it.values.clone().unwrap_or_default();
            values.sort();
            Requirement {
                key: it.key.clone(),
                values: (!matches!(it.operator.as_str(), "Exists" | "DoesNotExist"))
                    .then_some(values),
                is_negated: matches!(it.operator.as_str(), "NotIn" | "DoesNotExist"),
            }
        });
        let mut all = Vec::from_iter(pairs.chain(expressions).chain(more));
        all.sort();
        all.dedup();
        Self(all)
    }

    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let is_listed =
                |value| values.as_ref().is_none_or(|all| all.iter().any(|it| it == value));
            labels.get(key).is_some_and(is_listed) != *is_negated
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|Requirement { key, values, is_negated }| {
            let not = if *is_negated { "!" } else { "" };
            values
                .as_ref()
                .map_or_else(|| format!("{not}{key}"), |it| format!("{key}{not}={}", it.join("|")))
        });
        f.write_str(&if self.0.is_empty() { "*".into() } else { Vec::from_iter(parts).join(",") })
    }
}

/// Whether a node passes any term. An empty term takes no node.
pub(crate) fn selects_node(selector: &NodeSelector, name: &str, labels: &Labels) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        let by_label =
            term.match_expressions.iter().flatten().map(|it| holds(it, labels.get(&it.key)));
        let by_name = term.match_fields.iter().flatten().map(|it| holds(it, Some(name)));
        let mut results = by_label.chain(by_name).peekable();
        results.peek().is_some() && results.all(|has_held| has_held)
    })
}

fn holds(requirement: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let is_listed = value.is_some_and(|value| values.iter().any(|it| it == value));
    let order = || Some(value?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match requirement.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|it| it.is_gt()),
        "Lt" => order().is_some_and(|it| it.is_lt()),
        _ => false,
    }
}

/// Some pods.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Filter {
    /// `None` matches no pod.
    labels: Option<Selector>,
    namespaces: Vec<String>,
    /// Adds the namespaces that have these labels.
    more_namespaces: Option<Selector>,
}

impl Filter {
    /// The API server has already merged `matchLabelKeys` into the selector.
    pub(super) fn of_term(term: &PodAffinityTerm, namespace: &str) -> Self {
        let read = |it: &Option<LabelSelector>| it.as_ref().map(Selector::of);
        let (mut namespaces, more_namespaces) =
            (term.namespaces.clone().unwrap_or_default(), read(&term.namespace_selector));
        if namespaces.is_empty() && more_namespaces.is_none() {
            namespaces.push(namespace.into());
        }
        namespaces.sort();
        Self { labels: read(&term.label_selector), namespaces, more_namespaces }
    }

    pub(super) fn of_spread(
        spread: &TopologySpreadConstraint,
        namespace: &str,
        own: &Labels,
    ) -> Self {
        let keys = spread.match_label_keys.iter().flatten();
        let alike = keys.filter_map(|key| Some(Requirement::equal(key, own.get(key)?)));
        let labels = spread.label_selector.as_ref().map(|it| Selector::new(it, alike));
        Self { labels, namespaces: vec![namespace.into()], more_namespaces: None }
    }

    /// Whether its selector is there, and empty.
    pub(crate) fn takes_any_labels(&self) -> bool {
        self.labels.as_ref().is_some_and(|it| it.0.is_empty())
    }

    /// The namespace, if it can match in one only.
    pub(crate) fn only_namespace(&self) -> Option<&str> {
        match (&self.namespaces[..], &self.more_namespaces) {
            ([only], None) => Some(only),
            _ => None,
        }
    }

    /// `namespace` has the labels of the pod's.
    pub(crate) fn matches(&self, pod: &Pod, namespace: &Labels) -> bool {
        let is_within = self.namespaces.iter().any(|it| it == pod.namespace())
            || self.more_namespaces.as_ref().is_some_and(|it| it.matches(namespace));
        is_within && self.labels.as_ref().is_some_and(|it| it.matches(&pod.labels))
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(labels) = &self.labels else { return f.write_str("(none)") };
        let more = self.more_namespaces.iter().map(|it| format!("({it})"));
        write!(
            f,
            "{labels} in {}",
            Vec::from_iter(self.namespaces.iter().cloned().chain(more)).join("|")
        )
    }
}
