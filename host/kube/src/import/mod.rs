//! Turns what `kubectl get` prints into a scenario.

mod print;
mod read;

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::JobSpec;
use heddle_grammar::Expr;
use heddle_scenario::{Diagnostic, Import, Scenario};

use crate::lower::{Lowering, within_keys};
use crate::mirror::Mirror;
use crate::names::{CORDONED, TAINTS, attribute};
use crate::object;

/// Reads nodes, pods, and whatever else bears on their scheduling, in JSON or YAML. Every pod
/// counts as Heddle's, whatever its scheduler. `files` give the queues of namespaces; without
/// them the scenario has a queue for each that a pod names.
pub fn import(json: &str, files: Option<&Scenario>) -> Result<Import, Diagnostic> {
    let mut mirror = Mirror::default();
    read::add(&mut mirror, json)?;
    convert(mirror, files)
}

/// The same for several texts, each with the name that an error gives it.
pub fn import_files(
    texts: &[(&str, &str)],
    files: Option<&Scenario>,
) -> Result<Import, Diagnostic> {
    let mut mirror = Mirror::default();
    for (name, text) in texts {
        read::add(&mut mirror, text)
            .map_err(|error| Diagnostic::new(format!("{name}: {error}")))?;
    }
    let names = Vec::from_iter(texts.iter().map(|(name, _)| *name)).join(", ");
    convert(mirror, files).map_err(|error| Diagnostic::new(format!("{names}: {error}")))
}

fn convert(mut mirror: Mirror, files: Option<&Scenario>) -> Result<Import, Diagnostic> {
    if mirror.nodes.is_empty() {
        return Err(Diagnostic::new(
            "there is no node in it; use `kubectl get nodes,pods -A -o json`",
        ));
    }
    leave_room_for_daemons(&mut mirror);
    mirror.settle();
    for key in Vec::from_iter(mirror.pods.keys().cloned()) {
        mirror.note_needs(&key);
        let pod = &mirror.pods[&key];
        Vec::from_iter(pod.requests.names().map(String::from))
            .iter()
            .for_each(|it| mirror.ask_for_resource(it));
    }
    while mirror.has_unseen_nodes() {
        mirror.survey_for(Duration::from_secs(1));
    }
    let (config, settings) =
        files.map(|it| (it.config.clone(), it.kubernetes.clone())).unwrap_or_default();
    let lowering =
        Lowering { mirror: &mirror, config: &config, settings: &settings, names_nodes: true };
    let nodes = Vec::from_iter(mirror.nodes.iter().map(|(name, it)| lowering.node(name, it)));
    let mut jobs = BTreeMap::<_, JobSpec>::new();
    let mut warnings = missing_kinds(&mirror);
    for pod in mirror.pods.values().filter(|it| it.is_live()) {
        match lower(lowering, pod) {
            Ok(job) => add_to_job(&mut jobs, pod, job, lowering),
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

/// Without its claims a waiting pod is left out, and a bound pod loses its devices.
fn missing_kinds(mirror: &Mirror) -> Vec<Diagnostic> {
    let pods = || mirror.pods.values().filter(|pod| pod.is_live());
    let warn = |what: &str, kinds: &str| {
        Diagnostic::new(format!(
            "some pods have {what}, but the input has none; add `{kinds}` to `kubectl get`"
        ))
    };
    let mut warnings = Vec::new();
    if mirror.devices.claims.is_empty() && pods().any(|pod| !pod.device_claims.is_empty()) {
        warnings.push(warn("ResourceClaims", "deviceclasses,resourceslices,resourceclaims"));
    }
    if mirror.storage.claims.is_empty() && pods().any(|pod| !pod.volume_claims.is_empty()) {
        warnings.push(warn("volume claims", "pvc,pv,sc,csinodes,csidrivers,csistoragecapacities"));
    }
    warnings
}

/// The pods of DaemonSets and of kubelets belong to their nodes, and no policy can move them.
fn leave_room_for_daemons(mirror: &mut Mirror) {
    let is_daemon = |pod: &object::Pod| {
        pod.owner.as_ref().is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"))
    };
    for pod in mirror.pods.values().filter(|it| it.is_live() && is_daemon(it)) {
        let node = pod.node.as_deref().and_then(|it| mirror.nodes.get_mut(it));
        node.into_iter().for_each(|it| it.allocatable.subtract(&pod.requests));
    }
    for key in
        Vec::from_iter(mirror.pods.values().filter(|it| is_daemon(it)).map(|it| it.key.clone()))
    {
        mirror.set(object::Kind::Pod, &key, None);
    }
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
fn add_to_job(
    jobs: &mut BTreeMap<(bool, String), JobSpec>,
    pod: &object::Pod,
    mut own: JobSpec,
    lowering: Lowering<'_>,
) {
    let is_waiting = pod.node.is_none();
    if let Some(job) = pod.job().filter(|_| matches!(lowering.gang_terms(pod), Ok(Some(_)))) {
        let has_started = jobs.contains_key(&(false, format!("{job}:gang")));
        own.name = format!("{job}:{}", if is_waiting && has_started { "rest" } else { "gang" });
        own.gang = true;
        own.within.extend(within_keys(pod).filter(|_| is_waiting && !has_started).map(attribute));
        let task = &mut own.tasks[0];
        task.tags.push(std::mem::replace(&mut task.name, pod.name().into()));
    }
    let tasks = std::mem::take(&mut own.tasks);
    jobs.entry((is_waiting, own.name.clone())).or_insert(own).tasks.extend(tasks);
}
