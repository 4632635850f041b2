//! Says what Kubernetes' nodes and pods are in the core's terms: attributes, resources, tags and
//! constraints. Nothing here looks for a node.

mod annotation;
mod devices;
mod gangs;
mod neighbours;
mod nodes;
mod offers;
mod volumes;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::{Config, JobSpec, Resources, TaskSpec};
use heddle_grammar::Expr;
use heddle_scenario::KubernetesSettings;
use heddle_server::embed::Hindrance;
use heddle_units::{Quantity, parse_duration};

pub(crate) use self::gangs::{GangTerms, within_keys};
pub(crate) use self::offers::MATCHING;
use crate::mirror::Mirror;
use crate::names;
use crate::object::{Own, Placement, Pod, Wishes};

/// The most that the core takes of `gpu` on one node.
const MAX_GPUS: i64 = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub(crate) mirror: &'a Mirror,
    pub(crate) config: &'a Config,
    pub(crate) settings: &'a KubernetesSettings,
    /// For a scenario, which can say which nodes meet a claim only by their names.
    pub(crate) names_nodes: bool,
}

pub(crate) fn invalid(message: impl ToString) -> Hindrance {
    Hindrance { code: "invalid", message: message.to_string() }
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
        self.gang_terms(pod)?;
        let queue =
            self.settings.queue(pod.namespace(), pod.labels.get(names::QUEUE)).map_err(invalid)?;
        let mut task = self.task(pod, None);
        task.partition = pod.labels.get(names::PARTITION).map(String::from);
        task.borrow = pod.labels.get(names::BORROW).map_or(Ok(true), |text| {
            text.parse().map_err(|_| {
                invalid(format!("the label {} is `{text}`, not true or false", names::BORROW))
            })
        })?;

        let mut required = Vec::from_iter(annotation::read(pod)?);
        required.extend(self.node_clauses(wishes));
        required.extend(self.volume_clauses(pod)?);
        required.extend(self.device_clauses(pod, wishes)?);
        required.extend(self.neighbour_clauses(pod, wishes));
        task.require = Some(Expr::all(required).into());
        let mut liked = self.node_preferences(wishes);
        liked.extend(self.neighbour_preferences(pod, wishes));
        liked.sort_by_key(|(weight, _)| Reverse(*weight));
        task.prefer = liked.into_iter().map(|(_, expr)| expr.into()).collect();

        self.check_resources(pod)?;
        let mut job = job(pod, own, queue, task);
        job.time_limit = duration(pod, names::TIME_LIMIT)?;
        job.checkpoint = duration(pod, names::CHECKPOINT)?;
        Ok(job)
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
        let required = annotation::read(pod).ok().flatten().into_iter().chain(clauses);
        task.require = Some(Arc::new(Expr::all(required)));
        let mut job = job(pod, own, queue(wanted).or_else(|_| queue(None)).map_err(invalid)?, task);
        job.checkpoint = duration(pod, names::CHECKPOINT).ok().flatten();
        job.time_limit = match placement.queue {
            Some(_) => placement.time_limit,
            None => duration(pod, names::TIME_LIMIT).ok().flatten(),
        };
        Ok(job)
    }

    /// What any pod takes of its node, and the tags by which others count it.
    pub(crate) fn task(&self, pod: &Pod, node: Option<&str>) -> TaskSpec {
        let mut task = TaskSpec::new(pod.role(), 1);
        task.resources = self.requests(pod);
        self.add_gpus(&mut task.resources);
        task.resources.extend(self.attachments(pod));
        let node = node.and_then(|name| Some((name, self.mirror.nodes.get(name)?)));
        if let Some((name, node)) = node {
            task.resources = within(task.resources, &self.capacity(name, node));
            task.tags.extend(self.mirror.blocker_tags(pod, name));
        }
        task.tags.extend(self.neighbour_tags(pod, node.map(|(_, it)| &it.labels)));
        task.tags.extend(self.volume_tags(pod).chain(annotation::tags(pod)));
        task.tags.extend(self.device_tags(pod));
        task.tags.sort();
        task.tags.dedup();
        task
    }

    /// What its containers and its claims on devices ask for.
    pub(crate) fn requests(&self, pod: &Pod) -> Resources {
        let mut resources = pod.requests.resources();
        resources.extend(self.device_requests(pod));
        resources
    }

    /// `gpu` is the sum of the resources that `kubernetes.gpu` names. They stay, for the files and
    /// policies that go by those names.
    fn add_gpus(&self, resources: &mut Resources) {
        let kinds = self.settings.gpus.iter().filter_map(|name| resources.get(name));
        let total =
            kinds.fold(0, |sum: i64, it| sum.saturating_add(it.to_units(1).unwrap_or(i64::MAX)));
        if total > 0 {
            resources.insert("gpu".into(), Quantity::from_units(total.min(MAX_GPUS), 1));
        }
    }

    /// A pod could otherwise use up the scheduler's limit on the names of resources.
    fn check_resources(&self, pod: &Pod) -> Result<(), Hindrance> {
        for name in self.requests(pod).keys() {
            let mut classes = self.mirror.devices.classes.values();
            let (code, message) = match self.mirror.vocabulary.resources.get(name) {
                Some(true) => continue,
                Some(false) => (
                    "unsupported",
                    format!(
                        "the pods ask for too many kinds of resource for `{name}` to be counted too"
                    ),
                ),
                None if classes.any(|class| class.extended_resource.as_ref() == Some(name)) => (
                    "unsupported",
                    format!(
                        "Heddle gives `{name}` from a DeviceClass only through a ResourceClaim"
                    ),
                ),
                None => ("too-large", format!("no node has the resource `{name}`")),
            };
            return Err(Hindrance { code, message });
        }
        Ok(())
    }
}

fn duration(pod: &Pod, key: &str) -> Result<Option<Duration>, Hindrance> {
    let Some(text) = pod.term(key) else { return Ok(None) };
    match parse_duration(text) {
        Ok(duration) if duration >= Duration::from_secs(1) => Ok(Some(duration)),
        Ok(_) => Err(invalid(format!("{key} is `{text}`, and the least is 1s"))),
        Err(cause) => Err(invalid(format!("{key}: {cause}"))),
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
