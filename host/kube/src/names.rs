//! The labels, annotations and attributes that Heddle gives a meaning to.

use std::collections::BTreeMap;

use heddle_grammar::did_you_mean;
use sha2::{Digest, Sha256};

// Labels that people set.
pub(crate) const PARTITION: &str = "heddle/partition";
pub(crate) const QUEUE: &str = "heddle/queue";
pub(crate) const JOB: &str = "heddle/job";
pub(crate) const TASK: &str = "heddle/task";
pub(crate) const GANG_SIZE: &str = "heddle/gang-size";
pub(crate) const BORROW: &str = "heddle/borrow";
/// An annotation, since a label's value has no room for an expression.
pub(crate) const REQUIRE: &str = "heddle/require";
pub(crate) const WITHIN: &str = "heddle/within";
pub(crate) const MIN_COUNT: &str = "heddle/min-count";
pub(crate) const CHECKPOINT: &str = "heddle/checkpoint";
pub(crate) const TIME_LIMIT: &str = "heddle/time-limit";
/// Each of these may be an annotation or a label.
pub(crate) const TERMS: [&str; 5] = [REQUIRE, WITHIN, MIN_COUNT, CHECKPOINT, TIME_LIMIT];

/// These count only as labels.
const LABELS: [&str; 6] = [PARTITION, QUEUE, JOB, TASK, GANG_SIZE, BORROW];

// What Heddle writes on nodes.
pub(crate) const TRUST_STATE: &str = "heddle/trust-state";
pub(crate) const TRUST_LEVEL: &str = "heddle/trust-level";
pub(crate) const UNTRUSTED: &str = "heddle/untrusted";
pub(crate) const HELD: &str = "heddle/held";

/// On the pod of the process that leads, for its Service.
pub(crate) const LEADER: &str = "heddle/leader";

// Attributes that stand for parts of a node other than its labels.
pub(crate) const TAINTS: &str = "heddle/taints";
pub(crate) const SOFT_TAINTS: &str = "heddle/soft-taints";
pub(crate) const CORDONED: &str = "heddle/cordoned";
/// The same on every node, so that a `count` can see them all.
pub(crate) const CLUSTER: &str = "heddle/cluster";

/// The task of a pod that names none.
pub(crate) const MAIN: &str = "main";
/// The most characters in a tag, which explanations quote.
const MAX_TAG: usize = 200;

/// Says which of a pod's keys looks like one for Heddle, and yet has no effect.
pub(crate) fn stray_key(
    labels: &BTreeMap<String, String>,
    annotations: &BTreeMap<String, String>,
) -> Option<String> {
    let known = LABELS.into_iter().chain(TERMS);
    for key in labels.keys().chain(annotations.keys()).filter(|key| key.starts_with("heddle/")) {
        if !known.clone().any(|name| name == key) {
            return Some(format!("Heddle does not know `{key}`{}", did_you_mean(key, known)));
        }
        if LABELS.contains(&key.as_str()) && !labels.contains_key(key) {
            return Some(format!("Heddle reads `{key}` only as a label, and not as an annotation"));
        }
    }
    None
}

/// The attribute that has a node label's value.
pub(crate) fn attribute(label: &str) -> String {
    match label {
        // The labels are only a copy, and may be stale or forged.
        TRUST_STATE => "trust.state".into(),
        TRUST_LEVEL => "trust.level".into(),
        // No label has a colon in its key.
        "node" | "partition" | TAINTS | SOFT_TAINTS | CORDONED | CLUSTER => {
            format!("label:{label}")
        }
        _ if label.starts_with("trust.") => format!("label:{label}"),
        _ => label.into(),
    }
}

/// The attribute of a node that declares this feature.
pub(crate) fn feature(name: &str) -> String {
    format!("feature:{name}")
}

/// The resource that counts a driver's devices. The name of no extended resource is without a slash.
pub(crate) fn device_resource(driver: &str) -> String {
    if driver.contains('.') { driver.into() } else { format!("{driver}.devices") }
}

/// Whether a kubelet is kept from setting this label on its own node.
pub(crate) fn is_vetted(attribute: &str) -> bool {
    let domain = attribute.split_once('/').map_or("", |(domain, _)| domain);
    domain
        .strip_suffix("node-restriction.kubernetes.io")
        .is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..10])
}

/// A tag of bounded length that is as distinct as its text.
pub(crate) fn tag(text: String) -> String {
    if text.len() <= MAX_TAG { text } else { format!("{text:.MAX_TAG$} {}", digest(&text)) }
}

/// `prefix` and `name`, as the name of an object. What that cannot hold is replaced, and a digest added.
pub(crate) fn object_name(prefix: &str, name: &str) -> String {
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    let is_label = |part: &str| {
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|it| is_plain(it) || it == '-')
    };
    if name.len() <= 200 && name.split('.').all(is_label) {
        return format!("{prefix}-{name}");
    }
    let plain = name.chars().take(100).map(|it| it.to_ascii_lowercase());
    let plain = String::from_iter(plain.map(|it| if is_plain(it) { it } else { '-' }));
    format!("{prefix}-{plain}-{}", digest(name))
}
