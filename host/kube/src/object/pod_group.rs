//! The PodGroups of scheduler-plugins and of Volcano, and the marks by which a pod joins a gang.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Kind;
use super::meta::{Meta, Sent};

/// The labels and annotations that name a pod's group.
const MARKS: [(&str, Kind); 4] = [
    ("scheduling.x-k8s.io/pod-group", Kind::PluginsGroup),
    ("pod-group.scheduling.sigs.k8s.io", Kind::PluginsGroup),
    ("scheduling.k8s.io/group-name", Kind::VolcanoGroup),
    ("scheduling.volcano.sh/group-name", Kind::VolcanoGroup),
];

/// Those of YuniKorn, KubeRay, Koordinator and KAI, which ask for a gang in ways that Heddle does not read.
const OTHER_MARKS: [&str; 5] = [
    "yunikorn.apache.org/task-group-name",
    "yunikorn.apache.org/task-groups",
    "ray.io/gang-scheduling-enabled",
    "gang.scheduling.koordinator.sh/name",
    "pod-group-name",
];

/// A pod's role in a group of Volcano's.
const ROLE: &str = "volcano.sh/task-spec";

#[derive(PartialEq, Eq)]
pub(crate) struct PodGroup {
    pub(crate) uid: String,
    pub(crate) min_member: u32,
    pub(crate) min_by_role: BTreeMap<String, u32>,
    /// The keys of its spec that ask for more than Heddle does.
    pub(crate) ignored: Vec<&'static str>,
    /// Whether no scheduler has yet let its controller make the pods.
    pub(crate) is_pending: bool,
}

/// What a pod says of a gang in other tools' words.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct GangMarks {
    /// The kinds and names of groups. A pod may name one in the ways of both tools.
    pub(crate) groups: Vec<(Kind, String)>,
    pub(crate) role: Option<String>,
    pub(crate) unread: Option<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    min_member: Option<i64>,
    min_task_member: Option<BTreeMap<String, i64>>,
    min_resources: Option<BTreeMap<String, IgnoredAny>>,
    queue: Option<String>,
    network_topology: Option<IgnoredAny>,
    sub_group_policy: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
pub(super) struct Status {
    phase: Option<String>,
}

impl PodGroup {
    pub(super) fn new(Sent { metadata, spec, status }: Sent<Spec, Status>) -> Self {
        let count = |number: i64| number.clamp(0, u32::MAX.into()) as u32;
        let min_member = spec.min_member.map_or(1, count);
        let roles = spec.min_task_member.into_iter().flatten();
        let mut min_by_role = BTreeMap::from_iter(roles.map(|(role, least)| (role, count(least))));
        // Volcano too reads these only if the group needs at least their sum.
        if min_by_role.values().map(|least| u64::from(*least)).sum::<u64>() > min_member.into() {
            min_by_role.clear();
        }
        // In a gang it only repeats the members' requests. Spark gives it for executors that are yet to come.
        let reserves = min_member <= 1 && spec.min_resources.is_some_and(|all| !all.is_empty());
        let keys = [
            ("minResources", reserves),
            ("queue", spec.queue.is_some_and(|queue| !matches!(&*queue, "" | "default"))),
            ("networkTopology", spec.network_topology.is_some()),
            ("subGroupPolicy", spec.sub_group_policy.is_some()),
        ];
        Self {
            uid: metadata.uid,
            min_member,
            min_by_role,
            ignored: keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect(),
            is_pending: matches!(status.phase.as_deref(), None | Some("" | "Pending")),
        }
    }
}

fn is_object_name(text: &str) -> bool {
    text.len() <= 253 && text.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
}

impl GangMarks {
    pub(super) fn read(meta: &Meta) -> Option<Box<Self>> {
        let mark = |key: &str| {
            meta.labels.get(key).or(meta.annotations.get(key)).filter(|value| !value.is_empty())
        };
        // An annotation can hold any text, and the scheduler must take what a running pod is called.
        let name = |key: &str| mark(key).filter(|text| is_object_name(text)).cloned();
        let groups = MARKS.iter().filter_map(|(key, kind)| Some((*kind, name(key)?)));
        let marks = Self {
            groups: groups.collect(),
            role: name(ROLE),
            unread: OTHER_MARKS.into_iter().find(|key| mark(key).is_some_and(|it| it != "false")),
        };
        (marks != Self::default()).then(|| marks.into())
    }
}
