//! Nodes and jobs that keep only what is their own, and share the rest with those that are like them.
//!
//! A whole spec takes about a kilobyte, most of it for its map of resources. A large file has a
//! million names and times, but usually few sizes.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::{JobSpec, NodeSpec, TaskSpec, Time};

use crate::{Job, Scenario};

#[derive(Clone)]
pub(crate) struct CompactNode {
    pub(crate) name: String,
    pub(crate) rack: Option<String>,
    /// It has no name and no rack.
    pub(crate) template: Arc<NodeSpec>,
}

impl CompactNode {
    pub(crate) fn to_spec(&self) -> NodeSpec {
        self.clone().into_spec()
    }

    fn into_spec(self) -> NodeSpec {
        let mut spec = Arc::unwrap_or_clone(self.template);
        spec.name = self.name;
        spec.rack = self.rack;
        spec
    }
}

#[derive(Clone)]
pub(crate) struct CompactJob {
    pub(crate) name: Box<str>,
    pub(crate) user: Option<Box<str>>,
    pub(crate) submit: Time,
    pub(crate) durations: Box<[Option<Duration>]>,
    pub(crate) metadata: Option<Box<str>>,
    /// It has no name and no user.
    pub(crate) template: Arc<JobSpec>,
}

impl CompactJob {
    fn into_job(self) -> Job {
        let mut spec = Arc::unwrap_or_clone(self.template);
        spec.name = self.name.into();
        spec.user = self.user.map(String::from);
        Job {
            spec,
            submit: self.submit,
            durations: self.durations.into(),
            metadata: self.metadata.map(String::from),
        }
    }
}

/// A job of a scenario, whether or not that is compact.
#[derive(Clone, Copy)]
pub struct JobRef<'a>(StoredJob<'a>);

#[derive(Clone, Copy)]
enum StoredJob<'a> {
    Whole(&'a Job),
    Compact(&'a CompactJob),
}

impl<'a> JobRef<'a> {
    /// As [`Job::spec`]. A compact job builds it anew for each call.
    pub fn spec(self) -> Cow<'a, JobSpec> {
        match self.0 {
            StoredJob::Whole(job) => Cow::Borrowed(&job.spec),
            StoredJob::Compact(job) => Cow::Owned(job.clone().into_job().spec),
        }
    }

    /// As [`JobSpec::name`].
    pub fn name(self) -> &'a str {
        match self.0 {
            StoredJob::Whole(job) => &job.spec.name,
            StoredJob::Compact(job) => &job.name,
        }
    }

    /// As [`Job::submit`].
    pub fn submit(self) -> Time {
        match self.0 {
            StoredJob::Whole(job) => job.submit,
            StoredJob::Compact(job) => job.submit,
        }
    }

    /// As [`Job::durations`].
    pub fn durations(self) -> &'a [Option<Duration>] {
        match self.0 {
            StoredJob::Whole(job) => &job.durations,
            StoredJob::Compact(job) => &job.durations,
        }
    }

    /// As [`JobSpec::queue`].
    pub fn queue(self) -> &'a str {
        &self.template().queue
    }

    /// As [`JobSpec::tasks`].
    pub fn tasks(self) -> &'a [TaskSpec] {
        &self.template().tasks
    }

    /// As [`JobSpec::checkpoint`].
    pub fn checkpoint(self) -> Option<Duration> {
        self.template().checkpoint
    }

    /// As [`JobSpec::time_limit`].
    pub fn time_limit(self) -> Option<Duration> {
        self.template().time_limit
    }

    /// The spec, which may lack the name and the user.
    fn template(self) -> &'a JobSpec {
        match self.0 {
            StoredJob::Whole(job) => &job.spec,
            StoredJob::Compact(job) => &job.template,
        }
    }
}

impl Scenario {
    /// The nodes at time 0, whether or not the scenario is compact.
    #[doc(hidden)]
    pub fn node_specs(&self) -> impl Iterator<Item = Cow<'_, NodeSpec>> {
        let compact = self.compact_nodes.iter().map(|node| Cow::Owned(node.to_spec()));
        self.nodes.iter().map(Cow::Borrowed).chain(compact)
    }

    /// How many nodes [`Self::node_specs`] has.
    #[doc(hidden)]
    pub fn node_count(&self) -> usize {
        self.nodes.len() + self.compact_nodes.len()
    }

    /// The jobs in the order of submission, whether or not the scenario is compact.
    #[doc(hidden)]
    pub fn job_refs(&self) -> impl Iterator<Item = JobRef<'_>> {
        let compact = self.compact_jobs.iter().map(StoredJob::Compact);
        self.jobs.iter().map(StoredJob::Whole).chain(compact).map(JobRef)
    }

    /// Moves the nodes and jobs to the public fields.
    pub(crate) fn expanded(mut self) -> Self {
        let nodes = std::mem::take(&mut self.compact_nodes);
        self.nodes = nodes.into_iter().map(CompactNode::into_spec).collect();
        let jobs = std::mem::take(&mut self.compact_jobs);
        self.jobs = jobs.into_iter().map(CompactJob::into_job).collect();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{self, Source};

    const ROWS: &str = "
queues: {default: {}, theirs: {}}
queue-mappings: [{user: bob, queue: theirs}]
nodes:
  - {name: a, rack: r1, resources: {cpu: 4}}
  - {name: b, rack: r2, count: 2, resources: {cpu: 4}}
  - {name: c, resources: {cpu: 4, count: 1}}
jobs:
  - {name: first, user: ann, tasks: [{resources: {cpu: 1}, duration: 1m}]}
  - {name: alike, submit: 1s, metadata: {k: v}, tasks: [{resources: {cpu: 1}, duration: 2m}]}
  - {name: mapped, submit: 2s, user: bob, tasks: [{resources: {cpu: 1}}]}
  - {name: larger, submit: 3s, tasks: [{resources: {cpu: 2}}]}
  - {name: named, submit: 4s, tasks: [{name: w, resources: {cpu: 1}}]}
  - {name: urgent, submit: 5s, priority: 1, tasks: [{resources: {cpu: 1}}]}
  - {name: twice, submit: 6s, tasks: [{resources: {cpu: 1}}, {name: w}]}
";

    fn compact() -> Scenario {
        let root = format::merge(vec![Source::new("a.yaml".as_ref(), ROWS)]).unwrap();
        crate::read::scenario(root, false).unwrap()
    }

    /// For each template, the position of the first that is the same one.
    fn firsts<T>(templates: Vec<&Arc<T>>) -> Vec<usize> {
        let first = |own| templates.iter().position(|other| Arc::ptr_eq(own, other)).unwrap();
        templates.iter().copied().map(first).collect()
    }

    #[test]
    fn only_like_rows_share_a_template() {
        let Scenario { compact_nodes: nodes, compact_jobs: jobs, .. } = compact();
        assert_eq!(firsts(nodes.iter().map(|node| &node.template).collect()), [0, 0, 0, 3]);
        assert_eq!(firsts(jobs.iter().map(|job| &job.template).collect()), [0, 0, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn a_row_that_shares_keeps_what_is_its_own() {
        let Scenario { nodes, jobs, .. } = compact().expanded();
        assert_eq!((&*nodes[2].name, nodes[2].rack.as_deref()), ("b-2", Some("r2")));
        assert_eq!(jobs[0].spec.user.as_deref(), Some("ann"));
        assert_eq!((&*jobs[1].spec.name, jobs[1].spec.user.as_deref()), ("alike", None));
        assert_eq!(jobs[1].durations, [Some(Duration::from_secs(120))]);
        assert_eq!(jobs[1].metadata.as_deref(), Some(r#"{"k":"v"}"#));
    }
}
