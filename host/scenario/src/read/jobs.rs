//! `jobs`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use heddle_core::{JobSpec, MAX_TASKS, Places, Scheduler, TaskSpec};
use heddle_grammar::{Expr, did_you_mean};

use super::constraints::Constraints;
use super::events::Timeline;
use super::nodes::resources;
use super::templates::{Content, Templates};
use crate::compact::CompactJob;
use crate::format::json::to_json;
use crate::value::{Fields, Result, Value};
use crate::{Diagnostic, Job};

const JOB_KEYS: &[&str] = &[
    "name",
    "queue",
    "user",
    "submit",
    "priority",
    "gang",
    "within",
    "time-limit",
    "checkpoint",
    "tags",
    "tasks",
    "metadata",
];
const TASK_KEYS: &[&str] = &[
    "name",
    "count",
    "min-count",
    "resources",
    "duration",
    "partition",
    "borrow",
    "preemptible",
    "tags",
    "require",
    "prefer",
    "locality",
    "avoid",
];

/// The name of a task that has none.
const MAIN: &str = "main";

/// A mistake in a trace repeats on every row, and the first few warnings say it all.
const MAX_WARNINGS: usize = 50;

/// Linting a comparison reads every value of its key, and a trace may have a new bound on every row.
const MAX_LINTED_BOUNDS: usize = 100;

/// The longest `metadata`, in bytes of JSON.
const MAX_METADATA: usize = 64 << 10;

/// Reads one job, without a cluster to check it against.
pub(crate) fn read_alone(value: &Value) -> Result<Job> {
    Jobs::new(None).read(value)
}

fn metadata(value: &Value) -> Result<String> {
    drop(value.entries()?);
    let json = Some(to_json(value)).filter(|json| json.len() <= MAX_METADATA);
    json.ok_or_else(|| {
        value.error(format!("`metadata` is over the limit of {} KiB", MAX_METADATA >> 10))
    })
}

pub(super) struct Jobs<'a> {
    /// What the jobs are checked against.
    world: Option<(&'a mut Scheduler, &'a Timeline)>,
    constraints: Constraints,
    jobs: Vec<CompactJob>,
    templates: Templates<JobSpec>,
    names: HashSet<String>,
    tasks: usize,
    tags: BTreeSet<String>,
    /// The tags that some `count` asks for, with the first place that does.
    counted_tags: BTreeMap<String, Value>,
    /// How many comparisons each key has had.
    bounds: BTreeMap<String, usize>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Jobs<'a> {
    pub(super) fn new(world: Option<(&'a mut Scheduler, &'a Timeline)>) -> Self {
        Self {
            world,
            constraints: Constraints::default(),
            jobs: Vec::new(),
            templates: Templates::default(),
            names: HashSet::new(),
            tasks: 0,
            tags: BTreeSet::new(),
            counted_tags: BTreeMap::new(),
            bounds: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    /// The jobs in the order of submission, and their names.
    pub(super) fn finish(
        mut self,
        warnings: &mut Vec<Diagnostic>,
    ) -> (Vec<CompactJob>, HashSet<String>) {
        for (tag, place) in std::mem::take(&mut self.counted_tags) {
            if !self.tags.contains(&tag) && self.warnings.len() < MAX_WARNINGS {
                let hint = did_you_mean(&tag, self.tags.iter().map(String::as_str));
                self.warn(&place, format!("no task has the name or tag `{tag}`{hint}"));
            }
        }
        warnings.append(&mut self.warnings);
        self.jobs.sort_by_key(|job| job.submit);
        (self.jobs, self.names)
    }

    /// Reads a job, and keeps it for [`Self::finish`].
    pub(super) fn add(&mut self, value: &Value) -> Result<()> {
        let Job { mut spec, submit, durations, metadata } = self.read(value)?;
        let name = std::mem::take(&mut spec.name);
        let user = spec.user.take();

        let mut content = Content::new();
        // A mapping may have chosen the queue by the user.
        content.add_text(&spec.queue);
        content.add_map(value, &["name", "user", "submit", "metadata", "tasks"])?;
        for task in value.fields(JOB_KEYS)?.items("tasks") {
            content.add_map(task, &["duration"])?;
        }
        self.jobs.push(CompactJob {
            name: name.into(),
            user: user.map(Box::from),
            submit,
            durations: durations.into(),
            metadata: metadata.map(Box::from),
            template: self.templates.share(content, spec),
        });
        Ok(())
    }

    pub(super) fn read(&mut self, value: &Value) -> Result<Job> {
        let fields = value.fields(JOB_KEYS)?;
        let name = fields.required("name")?;
        let mut spec = JobSpec::new(name.name()?, Vec::new());
        if !self.names.insert(spec.name.clone()) {
            return Err(name.error(format!("there is already a job `{}`", spec.name)));
        }
        fields.set("queue", &mut spec.queue, Value::name)?;
        spec.user = fields.read("user", Value::name)?;
        fields.set("priority", &mut spec.priority, |it| it.integer(i32::MIN, i32::MAX))?;
        fields.set("gang", &mut spec.gang, Value::bool)?;
        spec.within =
            fields.items("within").iter().map(|it| self.key(it)).collect::<Result<_>>()?;
        spec.time_limit = fields.read("time-limit", Value::duration)?;
        spec.checkpoint = fields.read("checkpoint", Value::duration)?;
        fields.set("tags", &mut spec.tags, Value::names)?;
        let tasks = fields.required("tasks")?.items();
        // A vector that grows by itself takes room for four tasks, and most jobs have one.
        spec.tasks.reserve_exact(tasks.len());
        let mut durations = Vec::with_capacity(tasks.len());
        for task in tasks {
            let (task, duration) = self.task(task)?;
            spec.tasks.push(task);
            durations.push(duration);
        }

        if let Some((cluster, _)) = &mut self.world {
            spec.queue = cluster.queue_for(&spec).into();
            if let Err(error) = cluster.check_queue(&spec.queue) {
                let unnamed = || name.error(format!("the job names no `queue`, and {error}"));
                return Err(fields.get("queue").map_or_else(unnamed, |queue| queue.error(&error)));
            }
            cluster.check_job(&spec).map_err(|error| value.blame_for(&error))?;
        }
        Ok(Job {
            spec,
            submit: fields.read("submit", Value::time)?.unwrap_or_default(),
            durations,
            metadata: fields.read("metadata", metadata)?,
        })
    }

    fn task(&mut self, value: &Value) -> Result<(TaskSpec, Option<Duration>)> {
        let fields = value.fields(TASK_KEYS)?;
        let mut task =
            TaskSpec::new(fields.read("name", Value::name)?.unwrap_or_else(|| MAIN.to_owned()), 1);
        fields.set("count", &mut task.count, |it| it.integer(0, MAX_TASKS as u32))?;
        task.min_count = fields.read("min-count", |it| it.integer(1, MAX_TASKS as u32))?;
        if let Some(least) = task.min_count.filter(|least| *least > task.count) {
            let cause = format!("`min-count` is {least}, above the `count` of {}", task.count);
            return Err(fields.required("min-count")?.error(cause));
        }
        self.tasks += task.count as usize;
        if self.tasks > MAX_TASKS {
            return Err(value
                .blame("count", format!("the scenario is over the limit of {MAX_TASKS} tasks")));
        }
        task.partition = fields.read("partition", Value::name)?;
        fields.set("borrow", &mut task.borrow, Value::bool)?;
        fields.set("preemptible", &mut task.preemptible, Value::bool)?;
        fields.set("tags", &mut task.tags, Value::names)?;
        self.tags.extend(task.tags.iter().chain([&task.name]).cloned());

        let flags;
        (task.resources, flags) = resources(fields)?;
        for (name, _) in
            task.resources.iter().filter(|(_, quantity)| **quantity != Default::default())
        {
            let error =
                self.world.as_ref().and_then(|(cluster, _)| cluster.check_resource(name).err());
            if let Some(error) = error.filter(|it| self.is_news(&it.to_string())) {
                self.warnings.push(value.blame_for(&error));
            }
        }
        let mut required = Vec::from_iter(fields.read("require", |it| self.constraint(it, &task))?);
        for (key, flag) in flags {
            let test = Expr::Flag(key.name()?);
            self.lint(&test, key);
            required.push(Arc::new(if flag { test } else { !test }));
        }
        task.require = match required.len() {
            0 | 1 => required.pop(),
            _ => Some(Expr::all(required.into_iter().map(Arc::unwrap_or_clone)).into()),
        };
        task.prefer = fields
            .items("prefer")
            .iter()
            .map(|it| self.constraint(it, &task))
            .collect::<Result<_>>()?;

        if let Some(locality) =
            fields.read("locality", |it| it.fields(&["nodes", "racks", "relax"]))?
        {
            task.locality.places = self.places(locality)?;
            task.locality.hard = locality.read("relax", Value::bool)? == Some(false);
            if task.locality.hard && task.locality.places.is_empty() {
                return Err(locality
                    .required("relax")?
                    .error("`relax: false` needs some `nodes` or `racks`"));
            }
        }
        fields.set("avoid", &mut task.avoid, |it| self.places(it.fields(&["nodes", "racks"])?))?;
        Ok((task, fields.read("duration", Value::duration)?))
    }

    /// A key of `within`. A gang would wait for ever for one that no node has.
    fn key(&self, value: &Value) -> Result<String> {
        let key = value.name()?;
        if let Some((cluster, timeline)) = &self.world
            && timeline.assigned(&key).next().is_none()
            && let Some(cause) = cluster.lint(&Expr::Has(key.clone())).pop()
        {
            return Err(value.error(cause));
        }
        Ok(key)
    }

    fn constraint(&mut self, value: &Value, task: &TaskSpec) -> Result<Arc<Expr>> {
        let (expr, is_new) = self.constraints.read(value, task)?;
        if is_new {
            self.lint(&expr, value);
        }
        Ok(expr)
    }

    fn places(&mut self, fields: Fields<'_>) -> Result<Places> {
        for (list, key) in [("nodes", "node"), ("racks", "rack")] {
            for name in fields.items(list) {
                self.lint(&Expr::OneOf(key.to_owned(), vec![name.name()?]), name);
            }
        }
        let mut places = Places::default();
        fields.set("nodes", &mut places.nodes, Value::names)?;
        fields.set("racks", &mut places.racks, Value::names)?;
        Ok(places)
    }

    fn lint(&mut self, expr: &Expr, place: &Value) {
        for test in expr.tests() {
            if let Expr::Count(count) = test {
                self.counted_tags.entry(count.tag.clone()).or_insert_with(|| place.clone());
            }
            if let Expr::Order(key, ..) = test {
                let count = self.bounds.entry(key.clone()).or_default();
                *count += 1;
                if *count > MAX_LINTED_BOUNDS {
                    continue;
                }
            }
            let Some((cluster, timeline)) = &self.world else { return };
            // What an event sets cannot be judged by the nodes as they start.
            let is_set_later =
                test.key().is_some_and(|key| timeline.assigned(key).next().is_some());
            if !is_set_later && self.warnings.len() < MAX_WARNINGS {
                cluster.lint(test).into_iter().for_each(|message| self.warn(place, message));
            }
        }
    }

    fn is_news(&self, message: &str) -> bool {
        self.warnings.len() < MAX_WARNINGS
            && self.warnings.iter().all(|known| known.message != message)
    }

    fn warn(&mut self, place: &Value, message: String) {
        if self.is_news(&message) {
            self.warnings.push(place.error(message));
        }
    }
}
