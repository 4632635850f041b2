//! Turns what `kubectl get -o json` prints into a scenario.

mod print;

use std::collections::BTreeMap;

use heddle_core::JobSpec;
use heddle_grammar::Expr;
use heddle_scenario::{Diagnostic, Import, Scenario};
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::CSINode;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::lower::{Lowering, gang_size};
use crate::mirror::Mirror;
use crate::names::{CORDONED, TAINTS};
use crate::object::{self, Watched};

/// Reads a list of nodes and pods, and of any namespaces, claims, volumes and CSI nodes. Every pod
/// counts as Heddle's, whatever its scheduler. `files` give the queues of namespaces; without
/// them the scenario has a queue for each that a pod names.
pub fn import(json: &str, files: Option<&Scenario>) -> Result<Import, Diagnostic> {
    let mut mirror = read(json)?;
    leave_room_for_daemons(&mut mirror);
    let (config, settings) =
        files.map(|it| (it.config.clone(), it.kubernetes.clone())).unwrap_or_default();
    let lowering = Lowering { mirror: &mirror, config: &config, settings: &settings };
    let nodes = Vec::from_iter(mirror.nodes.iter().map(|(name, it)| lowering.node(name, it)));
    let (mut jobs, mut warnings) = (BTreeMap::<_, JobSpec>::new(), Vec::new());
    for pod in mirror.pods.values().filter(|it| it.is_live()) {
        match lower(lowering, pod) {
            Ok(job) => add_to_job(&mut jobs, pod, job),
            Err(cause) => warnings
                .push(Diagnostic::new(format!("the pod `{}` is left out: {cause}", pod.key))),
        }
    }
    let mut jobs = Vec::from_iter(jobs.into_values());
    // These guard against what a node may get later, and here would only draw a warning.
    let unused = [TAINTS, CORDONED].map(|key| {
        Some(key).filter(|it| nodes.iter().all(|node| !node.attributes.contains_key(*it)))
    });
    for task in jobs.iter_mut().flat_map(|it| &mut it.tasks) {
        let is_idle = |it: &&Expr| matches!(it, Expr::Not(test) if test.key().is_some() && unused.contains(&test.key()));
        let clauses = Vec::from_iter(
            task.require.iter().flat_map(|it| it.clauses()).filter(|it| !is_idle(it)).cloned(),
        );
        task.require = (!clauses.is_empty()).then(|| Expr::all(clauses).into());
    }
    let comment =
        "The pods that were bound start at once on their nodes, and those that waited after 1s.";
    Ok(Import::new(comment, print::tree(&nodes, &jobs, files.is_none()), warnings))
}

fn read(json: &str) -> Result<Mirror, Diagnostic> {
    #[derive(Deserialize)]
    struct Item<'a> {
        kind: Option<String>,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }
    fn put<T: Watched + serde::de::DeserializeOwned>(
        mirror: &mut Mirror,
        json: &str,
    ) -> serde_json::Result<()> {
        let object: T = serde_json::from_str(json)?;
        object
            .meta()
            .name
            .as_ref()
            .ok_or_else(|| serde::de::Error::missing_field("metadata.name"))?;
        mirror.put(&object.key(), object.read(""));
        Ok(())
    }
    let refuse =
        |cause| Diagnostic::new(format!("this is not what `kubectl get -o json` prints: {cause}"));
    let mut mirror = Mirror::default();
    for list in serde_json::Deserializer::from_str(json).into_iter::<Item<'_>>() {
        let Item { kind, items } = list.map_err(|it| refuse(it.to_string()))?;
        let listed = kind.as_deref().and_then(|it| it.strip_suffix("List"));
        for (at, item) in
            items.ok_or_else(|| refuse("it has no `items`".into()))?.iter().enumerate()
        {
            let placed =
                |cause: serde_json::Error| Diagnostic::new(format!("within items[{at}]: {cause}"));
            let put = match serde_json::from_str::<Item<'_>>(item.get())
                .map_err(placed)?
                .kind
                .as_deref()
                .or(listed)
            {
                Some("Node") => put::<Node>,
                Some("Pod") => put::<Pod>,
                Some("Namespace") => put::<Namespace>,
                Some("PersistentVolumeClaim") => put::<PersistentVolumeClaim>,
                Some("PersistentVolume") => put::<PersistentVolume>,
                Some("CSINode") => put::<CSINode>,
                other => {
                    let kind = other.unwrap_or_default();
                    return Err(Diagnostic::new(format!(
                        "items[{at}]: the kind `{kind}` has no bearing on scheduling"
                    )));
                }
            };
            put(&mut mirror, item.get()).map_err(placed)?;
        }
    }
    let is_empty =
        || Diagnostic::new("there is no node in it; use `kubectl get nodes,pods -A -o json`");
    Some(mirror).filter(|it| !it.nodes.is_empty()).ok_or_else(is_empty)
}

/// The pods of DaemonSets and of kubelets belong to their nodes, and no policy can move them.
fn leave_room_for_daemons(mirror: &mut Mirror) {
    let is_daemon = |pod: &object::Pod| {
        pod.owner.as_ref().is_some_and(|(kind, _)| kind == "DaemonSet" || kind == "Node")
    };
    for pod in mirror.pods.values().filter(|it| it.is_live() && is_daemon(it)) {
        let node = pod.node.as_deref().and_then(|it| mirror.nodes.get_mut(it));
        node.into_iter().for_each(|it| it.allocatable.subtract(&pod.requests));
    }
    mirror.pods.retain(|_, pod| !is_daemon(pod));
}

/// A bound pod is pinned to its node, and unless it says otherwise, that is its home.
fn lower(lowering: Lowering<'_>, pod: &object::Pod) -> Result<JobSpec, String> {
    let own = pod.own.as_ref().expect("every pod has been read as Heddle's");
    let Some(placement) = &own.placement else {
        let wishes = own.wishes.as_ref().expect("a pod that is not bound has wishes");
        return lowering.waiting(pod, own, wishes).map_err(|it| it.message);
    };
    let name = &placement.seat.node;
    let node =
        lowering.mirror.nodes.get(name.as_str()).ok_or(format!("there is no node `{name}`"))?;
    let mut job = lowering.seated(pod, own, placement).map_err(|it| it.message)?;
    let task = &mut job.tasks[0];
    task.partition.get_or_insert_with(|| lowering.node(name, node).partition);
    (task.require, task.locality.hard) = (None, true);
    task.locality.places.nodes.push(name.clone());
    Ok(job)
}

/// The bound pods of a gang are one job, and those that wait another.
fn add_to_job(jobs: &mut BTreeMap<(bool, String), JobSpec>, pod: &object::Pod, mut own: JobSpec) {
    let is_waiting = pod.node.is_none();
    if let Some(job) = pod.job().filter(|_| matches!(gang_size(pod), Ok(Some(_)))) {
        let has_started = jobs.contains_key(&(false, format!("{job}:gang")));
        own.name = format!("{job}:{}", if is_waiting && has_started { "rest" } else { "gang" });
        own.gang = true;
        let task = &mut own.tasks[0];
        task.tags.push(std::mem::replace(&mut task.name, pod.name().into()));
    }
    let tasks = std::mem::take(&mut own.tasks);
    jobs.entry((is_waiting, own.name.clone())).or_insert(own).tasks.extend(tasks);
}
