//! What a pod asks of other pods, and they of it: affinity, spread and host ports.

use heddle_grammar::{Comparison, Count, Expr, Namespace, Skew};
use k8s_openapi::api::core::v1::TopologySpreadConstraint;

use super::Lowering;
use crate::mirror::Group;
use crate::names::attribute;
use crate::object::{Filter, Labels, Pod, Wishes};

/// As much as the heaviest of a pod's own preferences.
const SPREAD_WEIGHT: i32 = 100;

/// Whether some task with this tag is on a node that has the same `scope`.
pub(super) fn beside(tag: String, scope: String) -> Expr {
    Expr::Count(Count::new(Namespace::All, tag, scope, Comparison::Greater, 0))
}

fn port_tag(port: &str, address: Option<&str>) -> String {
    format!("port {port}{}", address.map(|it| format!(" on {it}")).unwrap_or_default())
}

impl Lowering<'_> {
    pub(super) fn neighbour_tags(&self, pod: &Pod, node: Option<&Labels>) -> Vec<String> {
        let mut tags = Vec::new();
        for (group, tag) in self.mirror.groups_of(pod, node) {
            if !matches!(group, Group::Shunned(..)) {
                tags.push(tag.clone());
            }
        }
        for (key, filter) in &pod.shuns {
            tags.push(Group::Shunned(key.clone(), filter.clone()).tag());
        }
        for port in &pod.ports {
            tags.push(port_tag(&port.port, None));
            tags.push(port_tag(&port.port, Some(port.address.as_deref().unwrap_or("*"))));
        }
        tags
    }

    pub(super) fn neighbour_clauses(&self, pod: &Pod, wishes: &Wishes) -> Vec<Expr> {
        let mut clauses = Vec::new();
        for port in &pod.ports {
            // A port on every address conflicts with any use of it, and one on a single address
            // with the same address and with every address.
            let rivals = match port.address.as_deref() {
                None => vec![None],
                own => vec![own, Some("*")],
            };
            for rival in rivals {
                clauses.push(!beside(port_tag(&port.port, rival), "node".into()));
            }
        }
        if !wishes.seeks.is_empty() {
            let tag = Group::Sought(wishes.seeks.clone()).tag();
            clauses.extend(wishes.seeks.iter().map(|(key, _)| beside(tag.clone(), attribute(key))));
        }
        for (key, filter) in &pod.shuns {
            clauses.push(!beside(Group::Matching(filter.clone()).tag(), attribute(key)));
        }
        for (group, tag) in self.mirror.groups_of(pod, None) {
            if let Group::Shunned(key, _) = group {
                clauses.push(!beside(tag.clone(), attribute(key)));
            }
        }
        clauses.extend(self.spread(pod, wishes, "DoNotSchedule"));
        clauses
    }

    /// With their weights.
    pub(super) fn neighbour_preferences(&self, pod: &Pod, wishes: &Wishes) -> Vec<(i32, Expr)> {
        let mut preferences = Vec::new();
        for (weight, key, filter) in &wishes.likes {
            let is_near = beside(Group::Matching(filter.clone()).tag(), attribute(key));
            preferences
                .push((weight.saturating_abs(), if *weight > 0 { is_near } else { !is_near }));
        }
        for clause in self.spread(pod, wishes, "ScheduleAnyway") {
            preferences.push((SPREAD_WEIGHT, clause));
        }
        preferences
    }

    /// The constraints whose `whenUnsatisfiable` is `kind`. Only nodes with the keys of them all count.
    fn spread(&self, pod: &Pod, wishes: &Wishes, kind: &str) -> Vec<Expr> {
        let own =
            Vec::from_iter(wishes.spread.iter().filter(|(it, _)| it.when_unsatisfiable == kind));
        let lower = |(spread, filter): &&(TopologySpreadConstraint, Filter)| {
            let scope = attribute(&spread.topology_key);
            // kube-scheduler counts no pod for an empty selector.
            if filter.takes_any_labels() {
                return Expr::Has(scope);
            }
            let others =
                own.iter().map(|(it, _)| &it.topology_key).filter(|it| **it != spread.topology_key);
            let mut among = Vec::from_iter(others.map(|key| Expr::Has(attribute(key))));
            if spread.node_affinity_policy.as_deref() != Some("Ignore") {
                among.extend(self.selector_clauses(&wishes.node));
            }
            if spread.node_taints_policy.as_deref() == Some("Honor") {
                among.push(self.tolerable(wishes, false));
            }
            // The core compares before the placement, and Kubernetes after it.
            let comparison = if self.mirror.matches(pod, filter) {
                Comparison::Less
            } else {
                Comparison::AtMost
            };
            let (tag, bound) =
                (Group::Staying(filter.clone()).tag(), spread.max_skew.unsigned_abs());
            let mut count = Count::new(Namespace::All, tag, scope, comparison, bound);
            count.skew = Some(
                Skew::new(Expr::all(among), spread.min_domains.unwrap_or(1).unsigned_abs()).into(),
            );
            Expr::Count(count)
        };
        own.iter().map(lower).collect()
    }
}
