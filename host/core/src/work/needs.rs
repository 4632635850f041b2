//! Checks a job against the world, and reads what each of its tasks needs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::{Expr, Namespace};

use crate::amounts::{ABSENT, Amounts, DEVICE, GPU};
use crate::api::{Error, JobSpec, Locality, MAX_TASKS, Places, Resources, TaskSpec, Time};
use crate::ids::{KeyId, PartitionId, QueueId, ResourceId};
use crate::world::{World, check_types};

/// Each key of `within` costs a search of its own.
const MAX_KEYS: usize = 8;

/// Everything about a task that bears on where it can run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Needs {
    pub(crate) queue: QueueId,
    /// Empty where no rule tells users apart, so that their tasks share shapes and classes.
    pub(crate) user: String,
    pub(crate) priority: i32,
    /// Whether its priority may evict.
    pub(crate) preempts: bool,
    pub(crate) home: PartitionId,
    /// Without zeros.
    pub(crate) request: Amounts,
    /// What it asks for of resources that no node has named, for which `request` has [`ABSENT`].
    pub(crate) absent: Resources,
    /// Whether it is evicted with all of its gang, which a task of an elastic gang is not.
    pub(crate) is_in_gang: bool,
    /// Whether its job is a gang, elastic or not.
    pub(crate) is_of_gang: bool,
    /// The keys of its gang's `within`.
    pub(crate) within: Vec<KeyId>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) is_master: bool,
    pub(crate) may_borrow: bool,
    pub(crate) is_preemptible: bool,
    /// Whether it is not preemptible on its own word, and not on its queue's.
    pub(crate) is_pinned: bool,
    pub(crate) checkpoint: Option<Duration>,
    /// Sorted, as are `job_tags`.
    pub(crate) tags: Vec<String>,
    pub(crate) job_tags: Vec<String>,
    pub(crate) require: Option<Arc<Expr>>,
    pub(crate) prefer: Vec<Arc<Expr>>,
    pub(crate) locality: Locality,
    pub(crate) avoid: Places,
    /// Tasks of different classes never share a node.
    pub(crate) class: Option<Arc<str>>,
}

impl Needs {
    /// Whether a run that starts at `start` is sure to be over by `end`.
    pub(crate) fn ends_by(&self, start: Time, end: Time) -> bool {
        self.time_limit.is_some_and(|limit| start + limit <= end)
    }

    /// For a resource of its request.
    pub(crate) fn resource_name<'a>(&'a self, world: &'a World, resource: ResourceId) -> &'a str {
        match self.absent.keys().next() {
            Some(name) if resource == ABSENT => name,
            _ => world.resources().name(resource),
        }
    }

    /// What it requests of a resource in words, such as `2 gpu`.
    pub(crate) fn describe_request(&self, world: &World, resource: ResourceId) -> String {
        match self.absent.first_key_value() {
            Some((name, quantity)) if resource == ABSENT => format!("{quantity} {name}"),
            _ => world.resources().describe(resource, self.request.get(resource)),
        }
    }

    /// Whether the two differ at most in where they would rather be, which no run heeds.
    pub(crate) fn binds_runs_like(&self, other: &Self) -> bool {
        let (locality, avoid) = (self.locality.clone(), self.avoid.clone());
        *self == Self { locality, avoid, prefer: self.prefer.clone(), ..other.clone() }
    }

    /// Whether the same text means something else in another job.
    pub(crate) fn depends_on_job(&self) -> bool {
        let mut tests = self.require.iter().chain(&self.prefer).flat_map(|expr| expr.tests());
        tests.any(|test| matches!(test, Expr::Count(count) if count.namespace != Namespace::All))
    }
}

/// A job that has been checked.
pub(crate) struct JobNeeds {
    pub(crate) queue: QueueId,
    /// One for each group.
    pub(crate) groups: Vec<Needs>,
}

/// Checks all of a job that does not depend on the moment.
pub(crate) fn read_job(world: &mut World, spec: &JobSpec) -> Result<JobNeeds, Error> {
    let queue = world.make_queue(&spec.queue)?;
    let queues = world.queues();
    if !queues[queue].is_leaf() {
        let path = &spec.queue;
        let child = queues[queue].children.first().map(|child| queues[*child].path.clone());
        let leaf = child.unwrap_or_else(|| format!("{path}.NAME"));
        let cause = format!("the queue `{path}` has children; submit to a leaf such as `{leaf}`");
        return Err(Error::invalid(path, cause));
    }
    let count: u64 = spec.tasks.iter().map(|task| u64::from(task.count)).sum();
    if (count == 0 && !spec.is_open) || count > MAX_TASKS as u64 {
        let cause = format!(
            "the job `{}` has {count} tasks; it needs from 1 to the limit of {MAX_TASKS}",
            spec.name
        );
        return Err(Error::invalid("count", cause));
    }
    for (key, time) in [("checkpoint", spec.checkpoint), ("time-limit", spec.time_limit)] {
        if time.is_some_and(|time| time < Duration::from_secs(1)) {
            let cause = format!("the job `{}` needs a `{key}` of at least 1s", spec.name);
            return Err(Error::invalid(key, cause));
        }
    }
    check_gang(spec)?;
    let mut names = BTreeSet::new();
    for task in &spec.tasks {
        if !names.insert(&task.name) {
            let cause = format!("the job `{}` has two tasks named `{}`", spec.name, task.name);
            return Err(Error::invalid(&task.name, cause));
        }
    }
    let mut groups = Vec::with_capacity(spec.tasks.len());
    for task in &spec.tasks {
        groups.push(read_task(world, spec, queue, task)?);
    }
    Ok(JobNeeds { queue, groups })
}

fn check_gang(spec: &JobSpec) -> Result<(), Error> {
    let refuse = |key, cause| Err(Error::invalid(key, format!("the job `{}` {cause}", spec.name)));
    for (key, is_set) in [("within", !spec.within.is_empty()), ("min-count", spec.is_elastic())] {
        if is_set && !spec.gang {
            return refuse(key, format!("has `{key}`, which needs `gang: true`"));
        }
    }
    if spec.gang && spec.is_open {
        return refuse("open", "cannot be both open and a gang".into());
    }
    if spec.gang && spec.tasks.iter().any(|task| task.is_master) {
        return refuse("master", "is a gang, and so cannot have a master".into());
    }
    if spec.within.len() > MAX_KEYS {
        return refuse("within", format!("is over the limit of {MAX_KEYS} keys in `within`"));
    }
    for (position, key) in spec.within.iter().enumerate() {
        if spec.within[..position].contains(key) {
            return refuse(key, format!("has `{key}` twice in `within`"));
        }
    }
    for TaskSpec { name, count, min_count, .. } in &spec.tasks {
        if let Some(least) = min_count.filter(|least| !(1..=*count).contains(least)) {
            let range = format!("it must be from 1 to the `count` of {count}");
            return refuse(
                "min-count",
                format!("has a `min-count` of {least} for `{name}`; {range}"),
            );
        }
    }
    Ok(())
}

/// The name of the home of `task`, in a job in `queue`.
pub(crate) fn home_of<'a>(world: &'a World, queue: QueueId, task: &'a TaskSpec) -> &'a str {
    task.partition.as_deref().unwrap_or_else(|| world.queues()[queue].default_partition())
}

/// Checks one group of a job whose other parts have been checked.
pub(crate) fn read_task(
    world: &mut World,
    job: &JobSpec,
    queue_id: QueueId,
    task: &TaskSpec,
) -> Result<Needs, Error> {
    let (request, absent) = world.resources().read_request(&task.resources)?;
    if request.get(GPU) > DEVICE && request.get(GPU) % DEVICE != 0 {
        let gpu = world.resources().quantity(GPU, request.get(GPU));
        let cause = format!("`gpu: {gpu}` is neither part of one device nor whole devices");
        return Err(Error::invalid("gpu", cause));
    }
    for expr in task.require.iter().chain(&task.prefer) {
        check_types(world.attributes(), expr)?;
    }
    let within = job.within.iter().map(|key| world.intern_key(key)).collect();
    let user = job.user.clone().filter(|_| world.tells_users_apart(queue_id));
    let queue = &world.queues()[queue_id];
    let home_name = home_of(world, queue_id, task);
    let home = world.find_partition(home_name)?;
    if !queue.may_call_home(home_name) {
        let cause =
            format!("the queue `{}` may not call the partition `{home_name}` home", job.queue);
        return Err(Error::invalid(home_name, cause));
    }
    // A gang is evicted whole, so one task that cannot be evicted protects them all.
    let evicted_together = if job.gang { &job.tasks[..] } else { std::slice::from_ref(task) };
    let is_preemptible =
        queue.is_preemptible() && evicted_together.iter().all(|task| task.preemptible);
    let needs = Needs {
        queue: queue_id,
        user: user.unwrap_or_default(),
        priority: job.priority,
        preempts: job.preempts && queue.preempts(),
        home,
        request,
        absent,
        is_in_gang: job.gang && !job.is_elastic(),
        is_of_gang: job.gang,
        within,
        time_limit: job.time_limit,
        is_master: task.is_master,
        may_borrow: task.borrow && is_preemptible && !task.is_master,
        is_preemptible,
        is_pinned: queue.is_preemptible() && !is_preemptible,
        checkpoint: job.checkpoint,
        tags: sorted(task.tags.iter().chain([&task.name])),
        job_tags: sorted(&job.tags),
        require: task.require.clone(),
        prefer: task.prefer.clone(),
        locality: task.locality.clone(),
        avoid: task.avoid.clone(),
        class: None,
    };
    Ok(Needs { class: needs.find_class(world), ..needs })
}

fn sorted<'a>(tags: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut tags: Vec<_> = tags.into_iter().cloned().collect();
    tags.sort_unstable();
    tags.dedup();
    tags
}
