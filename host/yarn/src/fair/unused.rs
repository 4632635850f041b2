//! Why an element or a key is left out.

use heddle_scenario::Diagnostic;

use super::element::Element;

/// By a part of the name, in lower case. The first that matches counts.
const REASONS: &[(&str, &str)] = &[
    ("reservation", "Heddle has no reservations in advance"),
    (
        "preemptiontimeout",
        "a guarantee evicts as soon as a container waits for it, after the grace",
    ),
    ("preemptionthreshold", "a guarantee evicts until it is met in full"),
    ("usermaxapps", "only a queue has a cap on its running applications"),
    ("user", "only a queue has a cap on its running applications"),
    ("maxcontainerallocation", "the largest container is the same in all queues"),
    (
        "maxchildresources",
        "no rule creates a queue there, or a percentage is below an absolute limit",
    ),
    ("maxresources", "the root has no limit, and a percentage cannot be below an absolute limit"),
    ("minresources", "only a queue below the root has a guarantee, and Hadoop takes no percentage"),
    ("maxrunningapps", "only a queue below the root has a cap on its running applications"),
    ("maxamshare", "only a leaf has it"),
    ("schedulingpolicy", "the orders are fifo and fair"),
    ("acl", "yarn.acl.enable is false"),
    ("locality", "YARN's delays count heartbeats; set times under `scheduler.locality`"),
    ("assign", "Heddle does not allocate by heartbeats"),
    ("continuous-scheduling", "Heddle does not allocate by heartbeats"),
    ("preemption", "Heddle evicts exactly what a waiting task needs, at once"),
];

pub(super) fn reason(name: &str) -> &'static str {
    let name = name.to_lowercase();
    let known = REASONS.iter().find(|(part, _)| name.contains(part));
    known.map_or("Heddle has no equivalent", |(_, reason)| reason)
}

/// A warning for each of its children that nothing has asked for. `queue` is its path, if it is one.
pub(super) fn list(element: &Element<'_>, queue: &str) -> Vec<Diagnostic> {
    let owner = if queue.is_empty() { String::new() } else { format!(" of `{queue}`") };
    let warn = |child: &Element<'_>| {
        let value = child.attribute("name").unwrap_or(child.text.trim());
        Diagnostic::new(format!(
            "{}={value:.60}{owner} is left out: {}",
            child.name,
            reason(&child.name)
        ))
    };
    element.left_out().map(warn).collect()
}
