//! Gangs. Kubernetes creates and binds pods one by one, so a gang may be there only in part.
//!
//! Its pods on nodes are one job, which is evicted whole, or if it is elastic, down to its quorum. Those
//! that it still lacks are a second, which starts whole, and if that takes too long the first is rolled back.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use heddle_core::{EvictionReason, JobSpec, TaskSpec, Time};
use heddle_grammar::Expr;
use heddle_server::embed::{Books, Eviction, Hindrance};

use super::jobs::Form;
use super::quorum::Quorum;
use super::{Alarm, Driver};
use crate::config::settings;
use crate::lower::{GangTerms, invalid, within_keys};
use crate::names::{GANG_SIZE, attribute};
use crate::object::{Key, Phase, Pod};

/// Pods, each lowered by itself.
type Lowered = Vec<(Key, JobSpec)>;

#[derive(Default)]
pub(super) struct Gang {
    /// The roles of its pods that have succeeded, by their uids. Those may be deleted by now.
    done: BTreeMap<String, String>,
    /// In an elastic gang, the most pods that each role without a `min-count` has had.
    rigid_roles: BTreeMap<String, usize>,
    /// The label and the value to which `within` keeps it, once it has started.
    domain: Option<(String, String)>,
    /// When it is rolled back, unless it is whole by then.
    deadline: Option<Time>,
    /// Whether that has been done at once, since it was last whole.
    was_cut_down: bool,
}

/// A gang's live pods, each list with the oldest first.
#[derive(Default)]
struct Members {
    leaving: Vec<Key>,
    seated: Vec<Key>,
    waiting: Vec<Key>,
    /// The least and the greatest that any of them gives.
    sizes: (usize, usize),
    /// How many have succeeded, and what it needs besides them.
    done: usize,
    quorum: Quorum,
    is_elastic: bool,
    within: Vec<String>,
}

impl Gang {
    /// Also returns whether it is elastic.
    fn quorum(&mut self, live: &[(&Pod, GangTerms<'_>)], size: usize) -> (Quorum, bool) {
        if let Some(least) = live.iter().find_map(|(_, terms)| terms.min_by_role) {
            let by_role = least.iter().map(|(role, count)| (role.clone(), *count as usize));
            return (Quorum::new(size, by_role.collect()), true);
        }
        let (mut by_role, mut rigid) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        for (pod, terms) in live {
            match terms.min_count {
                Some(least) => drop(by_role.insert(pod.role().to_owned(), least)),
                None => *rigid.entry(pod.role()).or_default() += 1,
            }
        }
        if by_role.is_empty() {
            return (Quorum::new(size, by_role), false);
        }
        for (role, count) in rigid {
            let most = self.rigid_roles.entry(role.into()).or_default();
            *most = count.max(*most);
        }
        let mut all = self.rigid_roles.clone();
        all.append(&mut by_role);
        (Quorum::new(0, all), true)
    }
}

impl Driver {
    /// For each pod as it arrives, since it may be deleted before its gang is looked at.
    pub(super) fn note_success(&mut self, books: &Books<'_>, pod: &Pod) {
        if pod.phase == Phase::Succeeded
            && self.tracked.get(&pod.key).is_some_and(|it| it.uid == pod.uid)
            && matches!(self.lowering(books).gang_terms(pod), Ok(Some(_)))
            && let Some(gang) = pod.job().and_then(|job| self.gangs.get_mut(&job))
        {
            gang.done.insert(pod.uid.clone(), pod.role().into());
        }
    }

    fn members(&mut self, books: &Books<'_>, job: &Key) -> Option<Members> {
        let (is_known, mut gang) = match self.gangs.remove(job) {
            Some(gang) => (true, gang),
            None => (false, Gang::default()),
        };
        let lowering = self.lowering(books);
        let pods = self.mirror.pods_of_job(job);
        let with_terms = pods.filter_map(|pod| Some((pod, lowering.gang_terms(pod).ok()??)));
        let (mut live, ended): (Vec<_>, Vec<_>) =
            with_terms.partition(|(pod, _)| self.tracked.contains_key(&pod.key));
        live.sort_by_key(|(it, _)| {
            (self.tracked[&it.key].placement.as_ref().map(|it| it.seat.started), it.created)
        });
        let sizes = || live.iter().map(|(_, terms)| terms.size);
        let mut members = Members { sizes: (sizes().min()?, sizes().max()?), ..Members::default() };

        for (pod, _) in &live {
            let list = match &self.tracked[&pod.key].placement {
                None => &mut members.waiting,
                Some(it)
                    if pod.is_terminating || it.seat.eviction.is_some_and(|it| it.is_final) =>
                {
                    &mut members.leaving
                }
                Some(_) => &mut members.seated,
            };
            list.push(pod.key.clone());
        }

        // The cluster may still have an earlier run's pods under the same label. Those that the
        // driver has not seen succeed count if they share a controller, or if it meets the gang running.
        let is_met_running = !members.seated.is_empty() && !is_known;
        let owners =
            BTreeSet::from_iter(live.iter().flat_map(|(it, _)| &it.owner).map(|it| &it.uid));
        let is_own = |pod: &Pod| {
            is_met_running || pod.owner.as_ref().is_some_and(|owner| owners.contains(&owner.uid))
        };
        let succeeded = ended.iter().filter(|(it, _)| it.phase == Phase::Succeeded && is_own(it));
        if members.seated.is_empty() {
            gang.done.clear();
            gang.rigid_roles.clear();
        }
        gang.done.extend(succeeded.map(|(pod, _)| (pod.uid.clone(), pod.role().into())));

        let size = members.sizes.1;
        (members.quorum, members.is_elastic) = gang.quorum(&live, size);
        let starts_anew = members.seated.is_empty() && members.waiting.len() >= size;
        if !starts_anew {
            members.quorum = members.quorum.less(gang.done.values().map(String::as_str));
            members.done = gang.done.len();
        }
        let keys =
            live.iter().map(|(pod, _)| Vec::from_iter(within_keys(pod))).find(|it| !it.is_empty());
        let keys = keys.unwrap_or_default();
        gang.domain = keys.iter().find_map(|key| self.common_label(&members.seated, key));
        members.within = keys.into_iter().map(attribute).collect();
        self.gangs.insert(job.clone(), gang);
        Some(members)
    }

    /// The key with the value, if the nodes of all these pods have the same.
    fn common_label(&self, pods: &[Key], key: &str) -> Option<(String, String)> {
        let mut values = pods
            .iter()
            .map(|pod| self.mirror.nodes.get(self.tracked[pod].node()?)?.labels.get(key));
        let first = values.next()??;
        values.all(|value| value == Some(first)).then(|| (key.into(), first.into()))
    }

    /// For a pod that joins a gang which has started.
    pub(super) fn keep_to_domain(&self, books: &Books<'_>, pod: &Pod, task: &mut TaskSpec) {
        if let Some((key, value)) = pod.job().and_then(|job| self.gangs.get(&job)?.domain.as_ref())
        {
            let within = self.lowering(books).one_of(key, std::slice::from_ref(value));
            let others = task.require.iter().flat_map(|require| require.clauses()).cloned();
            task.require = Some(Expr::all(others.chain([within])).into());
        }
    }

    pub(super) fn enter_gang(&mut self, books: &mut Books<'_>, job: &Key) {
        let [whole, rest] = ["gang", "rest"].map(|part| Key::from(format!("{job}:{part}")));
        let Some(mut members) = self.members(books, job) else { return };
        let lacking =
            members.quorum.less(members.seated.iter().map(|key| self.mirror.pods[key].role()));
        // Pods beyond a rigid gang's size come and go by themselves.
        let mut spare = Vec::new();
        if !members.is_elastic {
            spare = members.seated.split_off(members.sizes.1.min(members.seated.len()));
        }
        let is_rolled_back = self.watch_deadline(books, job, &members, lacking.total());

        // A job has one queue, so a pod that is relabelled into a gang must not take the gang's.
        let mut present = self.lower_each(books, [&members.seated[..], &members.leaving].concat());
        let first = present.first().map(standing);
        spare.extend(present.extract_if(.., |it| Some(standing(it)) != first).map(|(key, _)| key));

        let mut joining = Vec::new();
        if lacking.total() == 0 {
            spare.append(&mut members.waiting);
        } else {
            let first = first.filter(|_| !members.seated.is_empty());
            joining = self.choose_joining(books, &members, &lacking, first, is_rolled_back);
        }

        let has_started = !members.seated.is_empty();
        joining.iter_mut().for_each(|(_, spec)| spec.is_sequel = has_started);
        let within = if has_started { Vec::new() } else { members.within.clone() };
        let mut jobs = Vec::new();
        for (mut pods, quorum) in [(present, &members.quorum), (joining, &lacking)] {
            let essential =
                members.is_elastic.then(|| self.essential(&mut pods, quorum, &mut spare));
            // With no pod to spare it is rigid, so that all get their notice and are evicted together.
            let essential = essential.filter(|essential| essential.len() < pods.len());
            // Those of a gang that has not started are all leaving, and keep to no domain.
            let waits = pods.first().is_some_and(|(key, _)| self.tracked[key].placement.is_none());
            let within = if waits { within.clone() } else { Vec::new() };
            jobs.push((pods, Form::Gang { within, essential }));
        }
        jobs.sort_by_key(|(pods, _)| pods.is_empty());
        for (name, (pods, form)) in [whole, rest].iter().zip(jobs) {
            self.put_entry(books, name, pods, &form);
        }
        for key in &spare {
            if has_started || lacking.total() == 0 || self.tracked[key].placement.is_some() {
                self.enter_alone(books, key);
            } else {
                self.hinder(books, key, waits_for_gang(members.sizes.1));
            }
        }
        members.seated.iter().for_each(|key| self.announce_eviction(books, key));
    }

    /// The waiting pods that are to start together. It hinders the others.
    fn choose_joining(
        &mut self,
        books: &mut Books<'_>,
        members: &Members,
        lacking: &Quorum,
        standing_of_seated: Option<(String, i32)>,
        is_rolled_back: bool,
    ) -> Lowered {
        let mut ready = self.lower_each(books, members.waiting.clone());
        let (least, size) = members.sizes;
        let picks = lacking.pick(&self.roles(&ready));
        let mut short = lacking.total() - picks.iter().filter(|is_picked| **is_picked).count();
        // An elastic gang does not know its roles until all its pods exist.
        let is_new = members.seated.is_empty();
        if is_new {
            short = short.max(size.saturating_sub(members.waiting.len() + members.done));
        }
        let first = standing_of_seated.or(ready.first().map(standing));
        let hindrance = if least != size {
            Some(invalid(format!(
                "the pods of its job give {GANG_SIZE} as both {least} and {size}"
            )))
        } else if is_rolled_back || short > 0 {
            let so_far = size.saturating_sub(short);
            let message = format!(
                "its gang needs {size} pods, and only {so_far} of them can be scheduled yet; the others do not exist, or wait for something else"
            );
            Some(Hindrance { code: "gang", message })
        } else if ready.iter().any(|pod| Some(standing(pod)) != first) {
            Some(invalid("the pods of its gang differ in their queue or their priority"))
        } else {
            None
        };
        let mut picks =
            picks.into_iter().map(|is_picked| is_picked || (is_new && members.is_elastic));
        let joining = Vec::from_iter(
            ready.extract_if(.., |_| hindrance.is_none() && picks.next() == Some(true)),
        );
        let hindrance = hindrance.unwrap_or_else(|| waits_for_gang(size));
        ready.iter().for_each(|(key, _)| self.hinder(books, key, hindrance.clone()));
        joining
    }

    fn roles(&self, pods: &Lowered) -> Vec<&str> {
        pods.iter().map(|(key, _)| self.mirror.pods[key].role()).collect()
    }

    /// Those that make up the quorum. The scheduler knows no group of which a gang needs none, so
    /// pods that are like none of them move to `spare`.
    fn essential(
        &self,
        pods: &mut Lowered,
        quorum: &Quorum,
        spare: &mut Vec<Key>,
    ) -> BTreeSet<Key> {
        let picks = pods.iter().zip(quorum.pick(&self.roles(pods)));
        let picked = Vec::from_iter(picks.filter(|(_, is_picked)| *is_picked).map(|(pod, _)| pod));
        let groups = HashSet::<_>::from_iter(picked.iter().map(|(_, spec)| self.fingerprint(spec)));
        let essential = picked.into_iter().map(|(key, _)| key.clone()).collect();
        let unlike = pods.extract_if(.., |(_, spec)| !groups.contains(&self.fingerprint(spec)));
        spare.extend(unlike.map(|(key, _)| key));
        essential
    }

    /// Hinders those that cannot be lowered.
    fn lower_each(&mut self, books: &mut Books<'_>, pods: Vec<Key>) -> Lowered {
        let lowered = pods.into_iter().filter_map(|key| match self.lower(books, &key) {
            Ok(spec) => Some((key, spec)),
            Err(hindrance) => {
                self.hinder(books, &key, hindrance);
                None
            }
        });
        lowered.collect()
    }

    /// Returns whether it has just ordered the eviction of the seated pods.
    fn watch_deadline(
        &mut self,
        books: &Books<'_>,
        job: &Key,
        Members { seated, leaving, is_elastic, .. }: &Members,
        missing: usize,
    ) -> bool {
        let has_lost_to_eviction = leaving.iter().any(|key| self.eviction_of(key).is_some());
        let (gang, now) = (self.gangs.get_mut(job).expect("it has members"), books.now());
        gang.was_cut_down &= missing > 0;
        if seated.is_empty() || missing == 0 {
            gang.deadline = None;
            return false;
        }
        // The scheduler evicts a rigid gang whole by itself. Of an elastic one it would hear too late.
        let is_cut_down = *is_elastic && has_lost_to_eviction && !gang.was_cut_down;
        if is_cut_down {
            (gang.deadline, gang.was_cut_down) = (Some(now), true);
        }
        let deadline = *gang.deadline.get_or_insert(now + settings(books).gang_timeout);
        if now < deadline {
            self.alarms.insert((deadline, Alarm::Gang(job.clone())));
            return false;
        }
        tracing::warn!(job = ?job, "a gang still lacks {missing} of its pods, and is rolled back");
        gang.deadline = None;
        for key in seated {
            let tracked = self.tracked.get_mut(key).expect("a member is tracked");
            let eviction = Eviction { reason: EvictionReason::Gang, due: now, is_final: true };
            tracked.placement.iter_mut().for_each(|it| it.seat.eviction = Some(eviction));
            tracked.entered = None;
            tracked.resistance.goes_with_gang |= is_cut_down;
        }
        self.mirror.stale.jobs.insert(job.clone());
        true
    }
}

fn standing((_, spec): &(Key, JobSpec)) -> (String, i32) {
    (spec.queue.clone(), spec.priority)
}

fn waits_for_gang(size: usize) -> Hindrance {
    Hindrance { code: "gang", message: format!("it waits until its gang of {size} has started") }
}
