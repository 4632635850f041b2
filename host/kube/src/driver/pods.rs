//! What becomes of each pod: a task, an occupant, or a reason why it is neither.

use heddle_core::{JobSpec, Time};
use heddle_server::embed::{Books, Eviction, Hindrance, TaskKey};

use super::Driver;
use super::jobs::Fingerprint;
use super::reports::Report;
use crate::config::settings;
use crate::lower::{gang_size, invalid};
use crate::object::{Key, Placement, Pod};

/// What only the driver knows of a pod of Heddle's.
#[derive(Default)]
pub(super) struct Tracked {
    pub(super) uid: String,
    pub(super) task: Option<TaskKey>,
    /// Of what has been entered for it. `None` has it entered again.
    pub(super) entered: Option<Fingerprint>,
    /// From the decision on, and so before the cluster shows it.
    pub(super) placement: Option<Placement>,
    pub(super) is_binding: bool,
    /// The eviction of which the cluster has last been told.
    pub(super) announced: Option<Eviction>,
    pub(super) refusal: Option<Refusal>,
    pub(super) hindrance: Option<Hindrance>,
    pub(super) report: Report,
}

/// Of the last binding.
pub(super) struct Refusal {
    pub(super) cause: String,
    pub(super) count: u32,
    pub(super) retry: Time,
}

impl Tracked {
    pub(super) fn node(&self) -> Option<&str> {
        Some(&self.placement.as_ref()?.seat.node)
    }
}

impl Driver {
    /// A pod on a node that there is not takes no room.
    fn live_pod(&self, key: &str) -> Option<&Pod> {
        let pod = self.mirror.pods.get(key).filter(|it| it.is_live())?;
        pod.node.as_deref().is_none_or(|node| self.has_node(node)).then_some(&**pod)
    }

    pub(super) fn forget_if_gone(&mut self, books: &mut Books<'_>, key: &Key) {
        let pod = self.live_pod(key);
        if pod.is_none() {
            books.vacate(key);
        }
        let stays = |it: &Tracked| {
            pod.is_some_and(|pod| pod.own.is_some() && pod.uid == it.uid)
                && it.node().is_none_or(|it| self.has_node(it))
        };
        if self.tracked.get(key).is_some_and(|it| !stays(it)) {
            self.leave_entry(books, key);
            self.tracked.remove(key);
            books.set_hindrance(key, None);
            books.vacate(key);
            self.mirror.stale.jobs.extend(self.mirror.pods.get(key).and_then(|it| it.job()));
        }
    }

    pub(super) fn enter_pod(&mut self, books: &mut Books<'_>, key: &Key) {
        let Some(pod) = self.live_pod(key) else { return };
        let Some(own) = &pod.own else { return self.enter_occupant(books, key) };
        let (uid, bound, job) = (pod.uid.clone(), own.placement.clone(), pod.job());
        if !self.tracked.contains_key(key) {
            // A job may have had its name.
            books.set_alias(key, None);
        }
        let is_in_gang = matches!(gang_size(pod), Ok(Some(_)));
        let tracked = self
            .tracked
            .entry(key.clone())
            .or_insert_with(|| Tracked { uid, ..Tracked::default() });
        if let Some(bound) = bound.filter(|it| tracked.node() != Some(&it.seat.node)) {
            (tracked.announced, tracked.entered) = (bound.seat.eviction, None);
            tracked.placement = Some(bound);
        }
        self.mirror.stale.jobs.extend(job);
        if !is_in_gang {
            self.enter_alone(books, key);
        }
    }

    pub(super) fn enter_alone(&mut self, books: &mut Books<'_>, key: &Key) {
        match self.lower(books, key) {
            Ok(spec) => self.put_entry(books, key, vec![(key.clone(), spec)], false),
            Err(hindrance) => self.hinder(books, key, hindrance),
        }
    }

    /// A job of one task, which the scheduler would take.
    pub(super) fn lower(&self, books: &mut Books<'_>, key: &Key) -> Result<JobSpec, Hindrance> {
        let (pod, tracked) = (&self.mirror.pods[key], &self.tracked[key]);
        let own = pod.own.as_ref().expect("only Heddle's pods are tracked");
        if let Some(placement) = &tracked.placement {
            let spec = self.lowering(books).seated(pod, own, placement)?;
            return mended(books, spec, pod.namespace());
        }
        if let Some(Refusal { cause, .. }) =
            tracked.refusal.as_ref().filter(|it| books.now() < it.retry)
        {
            return Err(Hindrance {
                code: "binding-refused",
                message: format!("its binding was refused: {cause}"),
            });
        }
        let wishes = own.wishes.as_ref().expect("a pod that is not bound has wishes");
        let spec = self.lowering(books).waiting(pod, own, wishes)?;
        books.check_job(&spec).map(|()| spec).map_err(invalid)
    }

    /// Keeps a pod out of every queue. If it is on a node, it still takes its room.
    pub(super) fn hinder(&mut self, books: &mut Books<'_>, key: &Key, hindrance: Hindrance) {
        if let Some((job, ..)) = self.tracked[key].task.clone() {
            self.drop_entry(books, &job);
        }
        let tracked = self.tracked.get_mut(key).expect("it has just been seen");
        let is_new = tracked.hindrance.replace(hindrance.clone()).as_ref() != Some(&hindrance);
        if tracked.placement.is_some() {
            if is_new {
                tracing::warn!(pod = ?key, "a bound pod is in no queue: {}", hindrance.message);
            }
            books.set_hindrance(key, None);
            self.enter_occupant(books, key);
        } else if is_new {
            books.set_hindrance(key, Some(hindrance));
            self.report_soon(books, key);
        }
    }

    /// A nominated pod is not there yet, but another scheduler has evicted for it, so it gets its room.
    fn enter_occupant(&self, books: &mut Books<'_>, key: &Key) {
        let pod = &self.mirror.pods[key];
        let bound = pod.node.as_deref().or_else(|| self.tracked.get(key)?.node());
        let Some(node) = bound.or(pod.nominated.as_deref()).filter(|it| self.has_node(it)) else {
            return books.vacate(key);
        };
        let task = self.lowering(books).task(pod, Some(node));
        let tags = if bound.is_some() { &task.tags[..] } else { &[] };
        if let Err(cause) = books.occupy(key, node, &task.resources, tags) {
            tracing::error!(pod = ?key, "a pod cannot be counted: {cause}");
        }
    }
}

/// A bound pod's job, with no more of it put back to the default than the scheduler refuses. If it
/// were refused whole, its owner could put a loan beyond reclaim by spoiling a label.
fn mended(books: &mut Books<'_>, spec: JobSpec, namespace: &str) -> Result<JobSpec, Hindrance> {
    let Err(error) = books.check_job(&spec) else { return Ok(spec) };
    let default = settings(books).queue(namespace, None).map_err(invalid)?.to_owned();
    let (task, mut trial) = (&spec.tasks[0], spec.clone());
    for queue in [&spec.queue, &default] {
        for home in [&task.partition, &None] {
            for require in [&task.require, &None] {
                trial.queue.clone_from(queue);
                (trial.tasks[0].partition, trial.tasks[0].require) =
                    (home.clone(), require.clone());
                if books.check_job(&trial).is_ok() {
                    return Ok(trial);
                }
            }
        }
    }
    Err(invalid(error))
}
