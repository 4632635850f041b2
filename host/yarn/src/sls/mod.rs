//! The job and topology files of the Scheduler Load Simulator.

mod jobs;
mod topology;

use std::collections::{BTreeMap, BTreeSet};

use heddle_scenario::{Diagnostic, Import, Scenario};
use serde_json::{Value, json};

use crate::json::{Json, documents};
use crate::nodes::exclusivity;
use crate::{File, Result};

/// The most nodes, and the most jobs, that a count can make.
const MAX_COUNT: usize = 1_000_000;

#[derive(Default)]
struct Trace<'a> {
    /// What the output will be merged with.
    files: Option<&'a Scenario>,
    /// By name.
    nodes: serde_json::Map<String, Value>,
    /// Those that containers name, with their racks.
    hosts: BTreeMap<String, String>,
    /// Whether each is exclusive.
    partitions: BTreeMap<String, bool>,
    jobs: Vec<Value>,
    job_names: BTreeSet<String>,
    /// Each once, in the order of their finding.
    notes: indexmap::IndexSet<String>,
}

/// The jobs and the nodes in some files. With `files` it leaves out what those have: the queues,
/// in which it then looks up a job's, and any nodes.
pub fn sls(inputs: &[File<'_>], files: Option<&Scenario>) -> Result<Import> {
    let mut trace = Trace { files, ..Trace::default() };
    for input in inputs {
        for document in &documents(*input)? {
            trace.read(&Json::new(document))?;
        }
    }
    let has_nodes = files.is_some_and(|it| !it.nodes.is_empty());
    if trace.nodes.is_empty() && !has_nodes {
        trace.add_named_hosts();
    }
    let Trace { nodes, mut partitions, jobs, notes, .. } = trace;
    partitions.retain(|name, _| {
        files.is_none_or(|it| it.cluster.partition(name).is_none())
            || nodes.values().any(|it| it["partition"] == **name)
    });
    let queues = Import::queues(
        jobs.iter().map(|it| it["queue"].as_str().unwrap_or_default()).filter(|_| files.is_none()),
    );
    let nodes = (!has_nodes || !nodes.is_empty()).then(|| Vec::from_iter(nodes.into_values()));
    let tree = json!({"partitions": exclusivity(partitions), "queues": queues, "nodes": nodes, "jobs": jobs});
    Ok(Import::new(
        "From YARN's Scheduler Load Simulator.",
        tree,
        notes.into_iter().map(Diagnostic::new).collect(),
    ))
}

impl Trace<'_> {
    fn read(&mut self, object: &Json<'_>) -> Result<()> {
        if object.has("job.tasks") {
            self.read_job(object)
        } else if object.has("nodes") {
            self.read_rack(object)
        } else if object.has("num.nodes") {
            self.make_nodes(object)
        } else if object.has("workloads") {
            Err(object
                .error("this is a SYNTH file, which has no jobs but a recipe for random ones"))
        } else if object.has("jobID") {
            Err(object.error("this is a Rumen trace; convert it with Hadoop's rumen2sls.sh"))
        } else {
            Err(object
                .error("expected a job with `job.tasks`, a rack with `nodes`, or `num.nodes`"))
        }
    }

    fn note(&mut self, note: impl Into<String>) {
        self.notes.insert(note.into());
    }
}
