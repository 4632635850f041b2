//! Nodes, and what a pod asks of its node alone: selectors, affinity and tolerations.

use heddle_core::{AttributeType, NodeSpec, ResourceUnit, Resources, scale_of};
use heddle_grammar::{Bound, Comparison, Dialect, Expr};
use heddle_units::Quantity;
use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm};

use super::Lowering;
use crate::mirror::Vocabulary;
use crate::names::{self, CLUSTER, CORDONED, SOFT_TAINTS, TAINTS, attribute};
use crate::object::{Node, NodeWishes, Taint, Wishes};

/// Above any weight that a pod can give.
const FIRST: i32 = 1000;
/// The most that a node is believed to have, so that none can use up the limit on the cluster's total.
const MAX_UNITS: i64 = 1 << 48;
/// How many attributes a node keeps that has had too many.
const MAX_KEPT: usize = 500;

impl Lowering<'_> {
    pub(crate) fn node(&self, name: &str, node: &Node) -> NodeSpec {
        let mut spec = NodeSpec::new(name);
        spec.resources = self.capacity(name, node);
        spec.attributes
            .extend(node.labels.iter().map(|(key, value)| (attribute(key), value.into())));
        spec.rack = spec.attributes.remove("rack");
        if let Some(partition) = node.labels.get(names::PARTITION).filter(|it| !it.is_empty()) {
            spec.partition = partition.into();
        }
        for (key, taints) in [(TAINTS, node.taints(false)), (SOFT_TAINTS, node.taints(true))] {
            spec.attributes
                .extend((!taints.is_empty()).then(|| (key.into(), Taint::list(&taints))));
        }
        let flags = [CLUSTER].into_iter().chain(node.is_cordoned.then_some(CORDONED));
        spec.attributes.extend(flags.map(|key| (key.into(), "true".into())));
        spec.attributes.extend(node.features.iter().map(|it| (names::feature(it), "true".into())));
        spec
    }

    /// Without whatever the scheduler could refuse, and with a taint that no pod tolerates.
    pub(crate) fn closed_node(&self, name: &str, node: &Node) -> NodeSpec {
        let mut spec = self.node(name, node);
        let is_untyped = |key: &str| !self.config.attribute_types.contains_key(key);
        let kept = spec.attributes.into_iter().filter(|(key, _)| is_untyped(key)).take(MAX_KEPT);
        spec.attributes = kept.chain([(TAINTS.into(), "(refused by Heddle)".into())]).collect();
        spec.rack.take_if(|_| !is_untyped("rack"));
        spec.resources.retain(|name, _| matches!(name.as_str(), "cpu" | "memory" | "pods"));
        spec
    }

    pub(super) fn capacity(&self, name: &str, node: &Node) -> Resources {
        let mut resources = node.allocatable.resources();
        for (driver, count) in self.mirror.devices.counts_on(name) {
            resources.insert(names::device_resource(driver), count.into());
        }
        resources.retain(|name, _| self.mirror.vocabulary.is_counted(name));
        self.add_gpus(&mut resources);
        for (name, amount) in &mut resources {
            let is_declared_size = self.config.units.get(name) == Some(&ResourceUnit::Bytes);
            let scale = if is_declared_size { 1 } else { scale_of(name) };
            *amount = Quantity::from_units(MAX_UNITS, scale).min(*amount);
        }
        resources.extend(self.attach_limits(name));
        resources
    }

    pub(super) fn node_clauses(&self, wishes: &Wishes) -> Vec<Expr> {
        let is_open = (!Taint::cordon().is_tolerated(&wishes.tolerations))
            .then(|| !Expr::Flag(CORDONED.into()));
        let mut clauses =
            Vec::from_iter(is_open.into_iter().chain([self.tolerable(wishes, false)]));
        clauses.extend(self.selector_clauses(&wishes.node));
        clauses.extend(wishes.features.iter().map(|it| Expr::Flag(names::feature(it))));
        clauses
    }

    /// With their weights.
    pub(super) fn node_preferences(&self, wishes: &Wishes) -> Vec<(i32, Expr)> {
        let has_soft_taints = !self.mirror.vocabulary.taints[1].is_empty();
        let untainted = has_soft_taints.then(|| (FIRST, self.tolerable(wishes, true)));
        untainted
            .into_iter()
            .chain(wishes.preferred.iter().map(|it| (it.weight, self.term(&it.preference))))
            .collect()
    }

    /// It lists the sets of taints that are tolerated, so that a new one shuts a node by itself.
    pub(super) fn tolerable(&self, wishes: &Wishes, are_soft: bool) -> Expr {
        let key = if are_soft { SOFT_TAINTS } else { TAINTS };
        let known = self.mirror.vocabulary.taints[usize::from(are_soft)].iter();
        let tolerated =
            known.filter(|(_, all)| all.iter().all(|it| it.is_tolerated(&wishes.tolerations)));
        let tolerated = Vec::from_iter(tolerated.map(|(text, _)| text.clone()));
        let listed = (!tolerated.is_empty()).then(|| Expr::OneOf(key.into(), tolerated));
        Expr::any([!Expr::Has(key.into())].into_iter().chain(listed))
    }

    pub(super) fn selector_clauses(&self, wishes: &NodeWishes) -> Vec<Expr> {
        let pairs =
            wishes.labels.iter().map(|(key, value)| self.one_of(key, std::slice::from_ref(value)));
        pairs.chain(wishes.required.iter().map(|it| self.selector(it))).collect()
    }

    pub(super) fn selector(&self, selector: &NodeSelector) -> Expr {
        Expr::any(selector.node_selector_terms.iter().map(|it| self.term(it)))
    }

    /// An empty term matches no node, and neither does one that makes no sense.
    fn term(&self, term: &NodeSelectorTerm) -> Expr {
        let labels = term.match_expressions.iter().flatten().map(|it| self.requirement(it));
        let fields = term.match_fields.iter().flatten().map(|it| {
            let named = Expr::OneOf("node".into(), it.values.clone().filter(|it| it.len() == 1)?);
            match (it.key.as_str(), it.operator.as_str()) {
                ("metadata.name", "In") => Some(named),
                ("metadata.name", "NotIn") => Some(!named),
                _ => None,
            }
        });
        let parts = labels.chain(fields).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        parts.map_or(Expr::Constant(false), Expr::all)
    }

    fn requirement(
        &self,
        NodeSelectorRequirement { key, operator, values }: &NodeSelectorRequirement,
    ) -> Option<Expr> {
        match (operator.as_str(), values.as_deref().unwrap_or_default()) {
            ("In", values @ [_, ..]) => Some(self.one_of(key, values)),
            ("NotIn", values @ [_, ..]) => Some(!self.one_of(key, values)),
            ("Exists", []) => Some(Expr::Has(attribute(key))),
            ("DoesNotExist", []) => Some(!Expr::Has(attribute(key))),
            ("Gt", [bound]) => self.order(key, Comparison::Greater, bound),
            ("Lt", [bound]) => self.order(key, Comparison::Less, bound),
            _ => None,
        }
    }

    /// Kubernetes compares the text alone, where Heddle's `==` may see a boolean or a declared type.
    pub(crate) fn one_of(&self, label: &str, values: &[String]) -> Expr {
        let is_typed =
            self.config.attribute_types.get(label).is_some_and(|it| *it != AttributeType::String);
        let is_loose = self.mirror.vocabulary.loose_keys.contains(label)
            && values.iter().any(|it| it.parse::<bool>().is_ok());
        if !(is_typed || is_loose || values.iter().any(|it| Vocabulary::is_loose_bool(it))) {
            return Expr::OneOf(attribute(label), values.to_vec());
        }
        let escape = |it: char| {
            if it.is_ascii_alphanumeric() { it.into() } else { format!(r"\x{{{:x}}}", it as u32) }
        };
        let choices =
            Vec::from_iter(values.iter().map(|it| String::from_iter(it.chars().map(escape))));
        matching(label, &format!("^({})$", choices.join("|")))
    }

    /// Kubernetes orders whole numbers only, and a bound is written like a label, so it has no sign.
    fn order(&self, label: &str, comparison: Comparison, bound: &str) -> Option<Expr> {
        bound.parse::<i64>().ok().filter(|_| bound.starts_with(|it: char| it.is_ascii_digit()))?;
        let is_whole =
            self.mirror.vocabulary.loose_keys.contains(label).then(|| matching(label, "^[0-9]+$"));
        Some(Expr::all(is_whole.into_iter().chain([Expr::Order(
            attribute(label),
            comparison,
            Bound::new(bound)?,
        )])))
    }
}

/// False everywhere for a pattern that is over the parser's limits.
fn matching(label: &str, pattern: &str) -> Expr {
    match heddle_grammar::parse(&format!("key =~ \"{pattern}\""), Dialect::Native) {
        Ok(Expr::Matches(_, pattern)) => Expr::Matches(attribute(label), pattern),
        _ => Expr::Constant(false),
    }
}
