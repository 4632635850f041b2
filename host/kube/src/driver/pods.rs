//! What becomes of each pod: a task, an occupant, or a reason why it is neither.

use heddle_core::JobSpec;
use heddle_server::embed::{Books, Eviction, Hindrance, TaskKey};

use super::Driver;
use super::evictions::Resistance;
use super::jobs::{Fingerprint, Form};
use super::preparing::Setbacks;
use super::reports::Report;
use crate::api::{Event, Write};
use crate::config::settings;
use crate::lower::invalid;
use crate::object::{Key, Placement, Pod};

/// What only the driver knows of a pod of Heddle's.
#[derive(Default)]
pub(super) struct Tracked {
    pub(super) uid: String,
    pub(super) task: Option<TaskKey>,
    /// Of what has been entered for it. `None` has it entered again.
    pub(super) entered: Option<Fingerprint>,
    /// From the decision on, and so before the cluster shows it.
    pub(super) placement: Option<Box<Placement>>,
    pub(super) is_binding: bool,
    /// The eviction of which the cluster has last been told.
    pub(super) announced: Option<Eviction>,
    pub(super) resistance: Resistance,
    pub(super) setbacks: Option<Box<Setbacks>>,
    /// Whether it has been told that some of what it says of its gang is ignored.
    has_been_warned: bool,
    pub(super) hindrance: Option<Hindrance>,
    pub(super) report: Report,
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
            self.call_off_preparation(books, key);
            self.held.note_bound(key);
            self.leave_entry(books, key);
            self.tracked.remove(key);
            books.set_hindrance(key, None);
            books.vacate(key);
            self.mirror.stale.jobs.extend(self.mirror.pods.get(key).and_then(|it| it.job()));
        }
    }

    pub(super) fn enter_pod(&mut self, books: &mut Books<'_>, key: &Key) {
        self.ask_for_resources(books, key);
        let Some(pod) = self.live_pod(key) else { return };
        let Some(own) = &pod.own else { return self.enter_occupant(books, key) };
        let (uid, bound, job) = (pod.uid.clone(), own.placement.clone(), pod.job());
        if !self.tracked.contains_key(key) {
            // A job may have had its name.
            books.set_alias(key, None);
        }
        let is_in_gang = matches!(self.lowering(books).gang_terms(pod), Ok(Some(_)));
        let warnings = if bound.is_none() { self.warnings(books, pod) } else { Vec::new() };
        let tracked = self
            .tracked
            .entry(key.clone())
            .or_insert_with(|| Tracked { uid, ..Tracked::default() });
        if let Some(bound) = bound.filter(|it| tracked.node() != Some(&it.seat.node)) {
            (tracked.announced, tracked.entered) = (bound.seat.eviction, None);
            tracked.placement = Some(bound);
            self.watch_victim(books, key);
        } else if !warnings.is_empty() && !std::mem::replace(&mut tracked.has_been_warned, true) {
            for event in warnings {
                self.outbox.send(Write::Event(self.target(key).into(), event));
            }
        }
        self.mirror.stale.jobs.extend(job);
        if !is_in_gang {
            self.enter_alone(books, key);
        }
    }

    /// About what a waiting pod asks for, and will not get.
    fn warnings(&self, books: &Books<'_>, pod: &Pod) -> Vec<Event> {
        let mut warnings = Vec::new();
        if let Some(note) = self.lowering(books).ignored_gang_marks(pod) {
            warnings.push(Event::warning("GangIgnored", "Scheduling", note));
        }
        if let Some(note) = pod.own.as_ref().and_then(|own| own.stray_key.as_deref()) {
            warnings.push(Event::warning("KeyIgnored", "Scheduling", note.into()));
        }
        warnings
    }

    /// For a start: adds to the ledger of use the pods that have ended since the last leader's entries.
    pub(super) fn count_unseen_ends(&self, books: &mut Books<'_>) {
        for pod in self.mirror.pods.values() {
            let Some(own) = &pod.own else { continue };
            let Some(ended) = own.ended.filter(|ended| *ended > books.counted_until()) else {
                continue;
            };
            let Some(placement) = &own.placement else { continue };
            let spec = self.lowering(books).seated(pod, own, placement);
            if let Ok(spec) = spec.and_then(|spec| mended(books, spec, pod.namespace())) {
                books.count_unseen_run(&spec, &placement.seat, ended);
            }
        }
    }

    /// For a cluster with more kinds of resource than the scheduler takes.
    fn ask_for_resources(&mut self, books: &Books<'_>, key: &Key) {
        if self.mirror.vocabulary.has_uncounted()
            && let Some(pod) = self.live_pod(key).filter(|pod| pod.own.is_some())
        {
            for name in self.lowering(books).requests(pod).keys() {
                self.mirror.ask_for_resource(name);
            }
        }
    }

    /// For each pod as it arrives. A kubelet resizes a pod without asking any scheduler.
    pub(super) fn note_resize(&self, new: &Pod) {
        let placement = new.own.as_ref().and_then(|own| own.placement.as_ref());
        if placement.is_some_and(|placement| placement.is_bounded)
            && let Some(old) = self.mirror.pods.get(&new.key)
            && old.uid == new.uid
            && new.requests.exceeds(&old.requests)
            && self.tracked.contains_key(&new.key)
        {
            let note = "It has grown in place, which may take it past its queue's limit or its loan's. \
                        Heddle's admission policies refuse that; apply them.";
            tracing::warn!(pod = ?new.key, "a pod has been resized under a limit");
            let event = Event::warning("ResizedUnderLimit", "Scheduling", note.into());
            self.outbox.send(Write::Event(self.target(&new.key).into(), event));
        }
    }

    pub(super) fn enter_alone(&mut self, books: &mut Books<'_>, key: &Key) {
        match self.lower(books, key) {
            Ok(spec) => self.put_entry(books, key, vec![(key.clone(), spec)], &Form::Single),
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
        let wishes = own.wishes.as_ref().expect("a pod that is not bound has wishes");
        let mut spec = self.lowering(books).waiting(pod, own, wishes)?;
        self.keep_to_domain(books, pod, &mut spec.tasks[0]);
        if let Some(setbacks) = &tracked.setbacks {
            setbacks.check(&self.mirror, pod, books.now())?;
            spec.tasks[0].prefer.splice(..0, setbacks.preference());
        }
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
