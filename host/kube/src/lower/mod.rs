//! Says what Kubernetes' nodes and pods are in the core's terms: attributes, resources, tags and
//! constraints. Nothing here looks for a node.

mod annotation;
mod neighbours;
mod nodes;
mod volumes;

use std::cmp::Reverse;
use std::sync::Arc;

use heddle_core::{Config, JobSpec, Resources, TaskSpec};
use heddle_grammar::Expr;
use heddle_scenario::KubernetesSettings;
use heddle_server::embed::Hindrance;

use crate::mirror::Mirror;
use crate::names;
use crate::object::{Own, Placement, Pod, Wishes};

/// The most pods in a gang.
const MAX_GANG: u32 = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub(crate) mirror: &'a Mirror,
    pub(crate) config: &'a Config,
    pub(crate) settings: &'a KubernetesSettings,
}

pub(crate) fn invalid(message: impl ToString) -> Hindrance {
    Hindrance { code: "invalid", message: message.to_string() }
}

/// `None` for a pod that is in no gang.
pub(crate) fn gang_size(pod: &Pod) -> Result<Option<u32>, Hindrance> {
    let Some(text) = pod.labels.get(names::GANG_SIZE) else { return Ok(None) };
    let size = text.parse().ok().filter(|it| (1..=MAX_GANG).contains(it)).ok_or_else(|| {
        invalid(format!(
            "the label {} is `{text}`, not a number from 1 to {MAX_GANG}",
            names::GANG_SIZE
        ))
    })?;
    let lacks_job =
        || invalid(format!("the label {} needs the label {} too", names::GANG_SIZE, names::JOB));
    pod.job().map(|_| Some(size)).ok_or_else(lacks_job)
}

impl Lowering<'_> {
    /// A job of one task, for a pod of Heddle's that waits.
    pub(crate) fn waiting(
        &self,
        pod: &Pod,
        own: &Own,
        wishes: &Wishes,
    ) -> Result<JobSpec, Hindrance> {
        if let Some(gate) = wishes.gates.first() {
            return Err(Hindrance {
                code: "gated",
                message: format!("it has the scheduling gate `{gate}`"),
            });
        }
        if let Some(message) = wishes.unsupported.clone() {
            return Err(Hindrance { code: "unsupported", message });
        }
        gang_size(pod)?;
        let queue =
            self.settings.queue(pod.namespace(), pod.labels.get(names::QUEUE)).map_err(invalid)?;
        let mut task = self.task(pod, None);
        task.partition = pod.labels.get(names::PARTITION).map(String::from);
        task.borrow = pod.labels.get(names::BORROW).map_or(Ok(true), |text| {
            text.parse().map_err(|_| {
                invalid(format!("the label {} is `{text}`, not true or false", names::BORROW))
            })
        })?;

        let mut required = Vec::from_iter(annotation::read(pod, own)?);
        required.extend(self.node_clauses(wishes));
        required.extend(self.volume_clauses(pod)?);
        required.extend(self.neighbour_clauses(pod, wishes));
        task.require = Some(Expr::all(required).into());
        let mut liked = self.node_preferences(wishes);
        liked.extend(self.neighbour_preferences(pod, wishes));
        liked.sort_by_key(|(weight, _)| Reverse(*weight));
        task.prefer = liked.into_iter().map(|(_, expr)| expr.into()).collect();

        // A pod could otherwise use up the scheduler's limit on the names of resources.
        let mut requested = pod.requests.names().filter(|it| task.resources.contains_key(*it));
        match requested.find(|it| !self.mirror.vocabulary.resources.contains(*it)) {
            Some(name) => Err(Hindrance {
                code: "too-large",
                message: format!("no node has the resource `{name}`"),
            }),
            None => Ok(job(pod, own, queue, task)),
        }
    }

    /// The same for one that has its node. Of its constraints only trust still binds it, and whatever
    /// is wrong with it, it is in some queue if its namespace has one.
    pub(crate) fn seated(
        &self,
        pod: &Pod,
        own: &Own,
        placement: &Placement,
    ) -> Result<JobSpec, Hindrance> {
        let wanted = placement.queue.as_deref().or(pod.labels.get(names::QUEUE));
        let queue = |wanted| self.settings.queue(pod.namespace(), wanted);
        let mut task = self.task(pod, Some(&placement.seat.node));
        task.partition =
            placement.home.as_deref().or(pod.labels.get(names::PARTITION)).map(String::from);
        let clauses = own.trust_selector.iter().flat_map(|it| self.selector_clauses(it));
        let required = annotation::read(pod, own).ok().flatten().into_iter().chain(clauses);
        task.require = Some(Arc::new(Expr::all(required)));
        Ok(job(pod, own, queue(wanted).or_else(|_| queue(None)).map_err(invalid)?, task))
    }

    /// What any pod takes of its node, and the tags by which others count it.
    pub(crate) fn task(&self, pod: &Pod, node: Option<&str>) -> TaskSpec {
        let mut task = TaskSpec::new(pod.task(), 1);
        task.resources = pod.requests.resources();
        task.resources.extend(self.attachments(pod));
        let node = node.and_then(|name| Some((name, self.mirror.nodes.get(name)?)));
        if let Some((name, node)) = node {
            task.resources = within(task.resources, &self.capacity(name, node));
        }
        task.tags = self.neighbour_tags(pod, node.map(|(_, it)| &it.labels));
        task.tags.extend(self.volume_tags(pod).chain(annotation::tags(pod)));
        task.tags.sort();
        task.tags.dedup();
        task
    }
}

/// The API server lets a pod be bound with any request. One that is too large fills its node, and no more.
fn within(requests: Resources, capacity: &Resources) -> Resources {
    let capped =
        requests.into_iter().filter_map(|(name, it)| Some((it.min(*capacity.get(&name)?), name)));
    capped.map(|(quantity, name)| (name, quantity)).collect()
}

fn job(pod: &Pod, own: &Own, queue: &str, task: TaskSpec) -> JobSpec {
    let mut job = JobSpec::new(&*pod.key, vec![task]);
    (job.queue, job.user, job.created) = (queue.into(), Some(pod.namespace().into()), pod.created);
    (job.priority, job.preempts) = (own.priority, own.preempts);
    job
}
