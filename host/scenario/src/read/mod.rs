//! From the merged tree to a checked [`Scenario`].

mod constraints;
mod events;
pub(crate) mod evidence;
mod expectations;
pub(crate) mod jobs;
pub(crate) mod kubernetes;
pub(crate) mod nodes;
pub(crate) mod policies;
mod queues;
pub(crate) mod server;
mod settings;
mod templates;
mod users;
pub(crate) mod world;

use std::collections::BTreeSet;
use std::path::PathBuf;

use heddle_core::policy::Kind;
use heddle_core::{Config, DEFAULT, PartitionConfig, Scheduler};
use heddle_grammar::did_you_mean;
use indexmap::IndexSet;

use crate::compact::CompactNode;
use crate::format::csv::{self, Table};
use crate::format::json::to_json;
use crate::value::{Fields, Result, Value};
use crate::{AttestationSettings, Diagnostic, Scenario};

const KEYS: &[&str] = &[
    "attributes",
    "partitions",
    "nodes",
    "queues",
    "queue-mappings",
    "groups",
    "policies",
    "data",
    "scheduler",
    "server",
    "kubernetes",
    "jobs",
    "events",
    "start",
    "until",
    "expect",
];

/// The names that nodes and `partitions` bring into being.
#[derive(Default)]
struct Names {
    partitions: IndexSet<String>,
    resources: BTreeSet<String>,
    /// Whether nodes with other resources may join.
    is_open: bool,
}

impl Names {
    fn partition(&self, value: &Value) -> Result<String> {
        let name = value.name()?;
        if self.partitions.contains(&name) {
            return Ok(name);
        }
        let hint = did_you_mean(&name, self.partitions.iter().map(String::as_str));
        Err(value.error(format!("there is no partition `{name}`{hint}")))
    }

    fn partitions(&self, value: &Value) -> Result<Vec<String>> {
        value.items().iter().map(|item| self.partition(item)).collect()
    }
}

/// With `is_live`, or the key `server` or `kubernetes`, the nodes in the files may be only some of the cluster's.
/// The scenario is compact.
pub(crate) fn scenario(mut root: Value, is_live: bool) -> Result<Scenario> {
    let top = root.fields(KEYS)?;
    let is_open = is_live || top.raw("server").or(top.raw("kubernetes")).is_some();
    let mut warnings = if is_live { server::ignored(top) } else { Vec::new() };
    let mut nodes = nodes::Nodes::default();
    if !is_open && top.raw("nodes").is_none() {
        return Err(
            root.error("`nodes` is missing; a file for a server alone has the key `server`")
        );
    }
    let node_items = top.items("nodes").iter().cloned();
    each_row(node_items, Table::Nodes, &mut warnings, |row| nodes.read(row).map(drop))?;
    let (initial_nodes, evidence) = (nodes.all.len(), std::mem::take(&mut nodes.evidence));
    let timeline = events::read(top.items("events"), &mut nodes)?;

    let names = Names { is_open, ..names(top, &nodes.all, &timeline)? };
    let mut config = config(top, &names)?;
    // A server's clock shows the real date.
    if !is_live {
        top.set("start", &mut config.start, world::date)?;
    }
    let mut cluster = Scheduler::new(&config).map_err(|error| queues::blame(top, &root, &error))?;
    for (node, source) in &nodes.all {
        cluster.add_node(&node.to_spec()).map_err(|error| source.blame_for(&error))?;
    }
    let guarantees =
        if is_open { cluster.check_guaranteed_shares() } else { cluster.check_guarantees() };
    users::check(top, &config, &cluster)?;
    guarantees.map_err(|error| queues::blame(top, &root, &error))?;
    warnings.extend(unused_partitions(top, &nodes.all)?);
    if is_open && !nodes.all.is_empty() {
        warnings.extend(cluster.check_guarantees().err().map(|it| queues::blame(top, &root, &it)));
    }
    if !nodes.all.is_empty() {
        warnings.extend(queues::empty_guarantees(top, &mut cluster));
    }

    let data = top.read("data", |it| world::data(it, &mut cluster))?.unwrap_or_default();
    let policies = policies::initial(top)?;
    if policies.iter().any(|it| it.kind == Kind::Trust) || timeline.has_trust_policy() {
        cluster.install_trust_policy();
    } else if let Some((_, source)) =
        evidence.first().and_then(|(name, _)| nodes.all.iter().find(|(it, _)| it.name == *name))
    {
        warnings.push(source.blame("evidence", "there is no trust policy to judge this evidence"));
    }

    let items = top.items("nodes").iter().chain(top.items("jobs"));
    let tables = Vec::from_iter(items.filter(|item| item.as_text().is_some()).cloned());

    // The jobs leave the tree, so that each row is freed as soon as it has been read.
    let job_items = root.take_items("jobs");
    let top = root.fields(KEYS)?;
    let mut jobs = jobs::Jobs::new(Some((&mut cluster, &timeline)));
    each_row(job_items, Table::Jobs, &mut warnings, |row| jobs.add(&row.unpacked()))?;
    let (jobs, job_names) = jobs.finish(&mut warnings);
    let events = events::check(timeline, &config, &nodes.all[..initial_nodes], &data, &job_names)?;
    let until = top.read("until", Value::time)?;
    let mut scenario = Scenario {
        files: tables.iter().map(Value::path).collect::<Result<_>>()?,
        policies,
        signed_by: None,
        data,
        evidence,
        events,
        expectations: expectations::read(top.items("expect"), &cluster, &job_names)?,
        nodes: Vec::new(),
        compact_nodes: nodes.all.into_iter().take(initial_nodes).map(|(node, _)| node).collect(),
        config,
        jobs: Vec::new(),
        compact_jobs: jobs,
        until,
        warnings,
        kubernetes: top
            .read("kubernetes", |it| kubernetes::read(it, &cluster))?
            .unwrap_or_default(),
        cluster,
        server: top.read("server", |it| server::read(it, &names))?.unwrap_or_default(),
        is_open,
    };
    let AttestationSettings { roots, intermediates, .. } = &scenario.server.attestation;
    scenario.files.extend(roots.iter().chain(intermediates).cloned());
    policies::require_signatures(top, &mut scenario)?;
    let mut files = BTreeSet::new();
    for policy in scenario.all_policies() {
        files.extend(policy.module.file().map(PathBuf::from));
        files.extend(policy.signed_by.iter().flat_map(|keys| keys.files.clone()));
    }
    scenario.files.extend(files);
    Ok(scenario)
}

/// The jobs of merged files as JSON, with those of the CSV files that they name.
pub(crate) fn jobs_as_json(root: &Value) -> Result<Vec<String>> {
    let is_one_job = root.entries()?.any(|(key, _)| key.as_text() == Some("tasks"));
    let items =
        if is_one_job { root.items() } else { root.fields(KEYS)?.required("jobs")?.items() };
    let (mut reader, mut all) = (jobs::Jobs::new(None), Vec::new());
    each_row(items.iter().cloned(), Table::Jobs, &mut Vec::new(), |row| {
        let row = row.unpacked();
        reader.read(&row)?;
        all.push(to_json(&row));
        Ok(())
    })?;
    Ok(all)
}

/// Visits each item that is a map, and each row of an item that is the path of a CSV file.
/// A row may be packed.
fn each_row(
    items: impl IntoIterator<Item = Value>,
    table: Table,
    warnings: &mut Vec<Diagnostic>,
    mut visit: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    items.into_iter().try_for_each(|item| match item.as_text() {
        Some(_) => csv::read(&item, table, warnings, &mut visit),
        None => visit(item),
    })
}

fn names(
    top: Fields<'_>,
    nodes: &[(CompactNode, Value)],
    timeline: &events::Timeline,
) -> Result<Names> {
    let mut names = Names::default();
    names.partitions.insert(DEFAULT.to_owned());
    for (name, _) in top.entries("partitions")? {
        names.partitions.insert(name.name()?);
    }
    for (node, _) in nodes {
        names.partitions.insert(node.template.partition.clone());
        names.resources.extend(node.template.resources.keys().cloned());
    }
    names.partitions.extend(timeline.assigned("partition").cloned());
    Ok(names)
}

fn config(top: Fields<'_>, names: &Names) -> Result<Config> {
    let mut config = Config::default();
    config.partitions = names.partitions.iter().map(PartitionConfig::new).collect();
    for (name, value) in top.entries("partitions")? {
        let fields = value.fields(policies::PARTITION_KEYS)?;
        if let Some(index) = names.partitions.get_index_of(name.text()?) {
            let partition = &mut config.partitions[index];
            fields.set("exclusive", &mut partition.exclusive, Value::bool)?;
            partition.reclaim = fields.read("reclaim", settings::reclaim)?;
            partition.borrowing = queues::borrowing(fields, names)?;
        }
    }
    config.queues = queues::read(top, names)?;
    users::read(top, &mut config)?;
    top.set("attributes", &mut config.attribute_types, settings::attribute_types)?;
    top.set("scheduler", &mut config.settings, settings::read)?;
    Ok(config)
}

/// Naming a partition on a node makes it, so a slip there leaves the declared one empty.
fn unused_partitions(top: Fields<'_>, nodes: &[(CompactNode, Value)]) -> Result<Vec<Diagnostic>> {
    let declared: Vec<_> =
        top.entries("partitions")?.filter_map(|(key, _)| key.as_text()).collect();
    let mut seen: BTreeSet<_> = declared.iter().copied().chain([DEFAULT]).collect();
    let made = nodes.iter().filter(|(node, _)| seen.insert(&node.template.partition));
    let warnings = made.filter_map(|(node, source)| {
        let partition = &node.template.partition;
        let hint = Some(did_you_mean(partition, declared.iter().copied()))
            .filter(|hint| !hint.is_empty())?;
        Some(source.blame(
            partition,
            format!("this makes a partition `{partition}` that is not declared{hint}"),
        ))
    });
    Ok(warnings.collect())
}
