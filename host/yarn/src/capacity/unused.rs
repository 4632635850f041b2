//! Why a key is left out.

use super::PREFIX;
use super::queue::Queue;

/// By a part of the key. The first that matches counts.
const REASONS: &[(&str, &str)] = &[
    ("maximum-am-resource-percent", "Hadoop reads it only of a leaf, in the labels that it has"),
    ("locality", "YARN's delays count heartbeats; set times under `scheduler.locality`"),
    ("per-node-heartbeat", "Heddle does not allocate by heartbeats"),
    (
        "minimum-user-limit-percent",
        "a user's limit does not shrink as others arrive; `order: fair` comes nearest",
    ),
    ("user-settings", "all users of a queue have one limit"),
    (
        "maximum-applications",
        "only running jobs have a cap; a server has `max-pending` for all queues",
    ),
    ("max-parallel-apps", "only a queue below the root has a cap on its running jobs"),
    ("maximum-allocation", "the largest container is the same in all queues"),
    ("priority", "each job gives its own priority, and queues have none"),
    ("lifetime", "no job is ended for its age"),
    ("max-queues", "up to 10,000 queues are made from templates in all"),
    ("queue-auto-removal", "a queue from a template counts only while it has applications"),
    ("queue-expiration-time", "a queue from a template counts only while it has applications"),
    (
        "parent-template",
        "no mapping has a parent created there; a `template` can have a `template`",
    ),
    ("mapping", "only the legacy form of `queue-mappings` is read"),
    ("ordering-policy", "the orders are fifo and fair, and have no settings"),
    (".preemption.", "Heddle evicts exactly what a waiting task needs, at once"),
    ("acl_submit_applications", "yarn.acl.enable is false"),
    ("acl_administer_queue", "yarn.acl.enable is false"),
];

pub(super) fn reason(key: &str, root: &Queue<'_>) -> &'static str {
    let known =
        |key: &str| REASONS.iter().find(|(part, _)| key.contains(part)).map(|(_, reason)| *reason);
    let Some(mut rest) = key.strip_prefix(PREFIX).and_then(|it| it.strip_prefix("root.")) else {
        return known(key).unwrap_or("Heddle has no equivalent");
    };
    let mut queue = root;
    while let Some((child, own)) = rest
        .split_once('.')
        .and_then(|(name, own)| Some((queue.children.iter().find(|it| it.name() == name)?, own)))
    {
        (queue, rest) = (child, own);
    }
    if rest.contains("template.") {
        let unknown = "no queue is created from that template, or Heddle has no equivalent";
        return known(rest).unwrap_or(unknown);
    }
    let (first, is_dotted) = rest.split_once('.').map_or((rest, false), |(first, _)| (first, true));
    match first {
        _ if rest.ends_with("capacity")
            && queue.is_root()
            && (!is_dotted || first == "accessible-node-labels") =>
        {
            "the root has all of each partition"
        }
        "accessible-node-labels" if rest.ends_with("capacity") => {
            "the queue has no access to that label"
        }
        "accessible-node-labels"
        | "user-settings"
        | "ordering-policy"
        | "intra-queue-preemption" => known(rest).unwrap_or("Heddle has no equivalent"),
        _ if is_dotted && !first.contains('-') => {
            "no such queue is declared, so Hadoop ignores it too"
        }
        "user-limit-factor" | "minimum-user-limit-percent" if !queue.children.is_empty() => {
            "Hadoop reads it only of a leaf"
        }
        "acl_submit_applications" | "acl_administer_queue" => "yarn.acl.enable is false",
        _ if first.starts_with("acl_") => "Heddle has no equivalent",
        _ => known(rest).unwrap_or("Heddle has no equivalent"),
    }
}
