//! Keeps track of which version of each resource is in force, and which has been refused.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use heddle_scenario::{Diagnostic, LiveTexts};
use heddle_server::embed::{Amendments, Config, ConfigSource, ScenarioFiles};
use serde_json::Value;

use super::for_kubernetes;
use super::merge::{Part, merge, read_policy};
use crate::api::Target;
use crate::driver::Input;
use crate::object::{Custom, Key, Kind, Object};

/// A registry may come back, and evictions may become fewer. So what is refused is tried again, after a
/// pause that doubles up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

pub(crate) struct Source {
    paths: Vec<PathBuf>,
    files: ScenarioFiles,
    /// Heddle's own.
    namespace: String,
    state: Mutex<State>,
}

/// A generation of an object, with its spec.
type Version = (i64, Value);

#[derive(Default)]
struct State {
    objects: BTreeMap<Part, Custom>,
    /// Rises when one of those changes.
    changes: u64,
    in_force: Reading,
    /// What [`ConfigSource::read`] has last given.
    last_read: Reading,
    /// What earlier leaders had in force, and this one has yet to try.
    inherited: BTreeMap<Part, Version>,
    /// What has been proposed. `None` takes the part out.
    on_trial: BTreeMap<String, (Part, Option<Version>)>,
    refusals: BTreeMap<Part, Refusal>,
}

#[derive(Clone, Default)]
struct Reading {
    /// `None` until the first is in force.
    texts: Option<LiveTexts>,
    versions: BTreeMap<Part, Version>,
    /// The partitions whose policy in the files has not loaded.
    muted: BTreeSet<String>,
}

struct Refusal {
    version: Option<Version>,
    message: String,
    retry: Instant,
    pause: Duration,
}

/// How one resource stands.
pub(crate) struct Standing {
    pub(crate) kind: Kind,
    pub(crate) target: Target,
    pub(crate) generation: i64,
    pub(crate) in_force: Option<Version>,
    /// Whether that is the object as it is now. One that is made anew counts its generations anew.
    pub(crate) is_current: bool,
    /// Of its present generation.
    pub(crate) refusal: Option<String>,
}

fn part(kind: Kind, key: Key) -> Part {
    if kind == Kind::Queue { Part::Queue(key) } else { Part::Policy(key) }
}

fn version(object: &Custom) -> Version {
    (object.generation, object.spec.clone())
}

impl Reading {
    fn set(&mut self, part: &Part, version: Option<Version>) {
        match (part, version) {
            (Part::InFiles(partition), _) => drop(self.muted.remove(partition)),
            (_, Some(version)) => drop(self.versions.insert(part.clone(), version)),
            (_, None) => drop(self.versions.remove(part)),
        }
    }
}

impl State {
    fn set_object(&mut self, part: Part, object: Option<Object>) {
        let new = if let Some(Object::Custom(custom)) = object { Some(custom) } else { None };
        // Heddle's own writes of the status come back too.
        if self.objects.get(&part).map(version) != new.as_ref().map(version) {
            self.changes += 1;
        }
        match new {
            Some(new) => self.objects.insert(part, new),
            None => self.objects.remove(&part),
        };
    }

    fn retry_refused(&mut self) {
        self.refusals.values_mut().for_each(|refusal| refusal.retry = Instant::now());
    }

    fn amended(&self, names: &[String]) -> Reading {
        let mut reading = self.in_force.clone();
        for (part, version) in names.iter().map(|name| &self.on_trial[name]) {
            reading.set(part, version.clone());
        }
        reading
    }
}

impl Source {
    pub(crate) fn new(paths: Vec<PathBuf>, namespace: &str) -> Self {
        let files = ScenarioFiles::new(paths.clone());
        Self { paths, files, namespace: namespace.into(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// From the watch of Queues or of Policies.
    pub(crate) fn take(&self, input: Input) {
        let mut state = self.state();
        match input {
            Input::Put(kind, key, object) => state.set_object(part(kind, key), Some(object)),
            Input::Remove(kind, key) => state.set_object(part(kind, key), None),
            Input::Replace(kind, all) => {
                let all =
                    BTreeMap::from_iter(all.into_iter().map(|(key, it)| (part(kind, key), it)));
                let is_of_kind =
                    |part: &&Part| matches!(part, Part::Queue(_)) == (kind == Kind::Queue);
                let old = state.objects.keys().filter(is_of_kind);
                for gone in Vec::from_iter(old.filter(|part| !all.contains_key(part)).cloned()) {
                    state.set_object(gone, None);
                }
                all.into_iter().for_each(|(part, object)| state.set_object(part, Some(object)));
            }
            Input::Unlisted(..) | Input::Outcomes(_) => {}
        }
    }

    /// For a start, once the resources have been listed: takes up what their statuses say was in force.
    pub(crate) fn resume(&self) {
        let mut state = self.state();
        let accepted = state
            .objects
            .iter()
            .filter_map(|(part, it)| Some((part.clone(), it.accepted.clone()?)));
        state.in_force.versions = accepted.collect();
        drop(state);
        if self.read().is_err() {
            let mut state = self.state();
            state.inherited = std::mem::take(&mut state.in_force.versions);
        }
    }

    pub(crate) fn standings(&self) -> Vec<Standing> {
        let state = self.state();
        let standings = state.objects.iter().filter_map(|(part, object)| {
            let (kind, key) = match part {
                Part::Queue(key) => (Kind::Queue, key),
                Part::Policy(key) => (Kind::Policy, key),
                Part::InFiles(_) => return None,
            };
            let refusal = state.refusals.get(part).filter(|it| it.version == Some(version(object)));
            Some(Standing {
                kind,
                target: Target { key: key.clone(), uid: object.uid.clone() },
                generation: object.generation,
                in_force: state.in_force.versions.get(part).cloned(),
                is_current: state.in_force.versions.get(part) == Some(&version(object)),
                refusal: refusal.map(|refusal| refusal.message.clone()),
            })
        });
        standings.collect()
    }

    fn config(&self, Reading { texts, versions, muted }: &Reading) -> Result<Config, Diagnostic> {
        let specs = versions.iter().map(|(part, (_, spec))| (part, spec)).collect();
        let texts = texts.as_ref().ok_or_else(|| Diagnostic::new("the files cannot be read"))?;
        let scenario = merge(texts, &specs, muted, &self.namespace)?;
        Ok(for_kubernetes(scenario))
    }
}

impl ConfigSource for Source {
    fn read(&self) -> Result<Config, Diagnostic> {
        let files = self.files.read()?.scenario;
        let mut versions = self.state().in_force.versions.clone();
        // The files may have taken a partition from its owner, and its Policy must not stop that.
        versions.retain(|part, (_, spec)| match part {
            Part::Policy(key) => read_policy(&files, key, spec, &self.namespace).is_ok(),
            _ => true,
        });
        let texts = Some(LiveTexts::read(&self.paths)?);
        let reading = Reading { texts, versions, muted: BTreeSet::new() };
        let config = self.config(&reading);
        self.state().last_read = reading;
        config
    }

    fn stamp(&self) -> u64 {
        let (state, mut hasher) = (self.state(), DefaultHasher::new());
        let due =
            state.refusals.values().map(|refusal| refusal.retry).filter(|it| *it <= Instant::now());
        (self.files.stamp(), state.changes, due.max()).hash(&mut hasher);
        hasher.finish()
    }

    fn amendments(&self) -> Option<&dyn Amendments> {
        Some(self)
    }
}

impl Amendments for Source {
    fn confirm(&self) {
        let mut state = self.state();
        if state.in_force.texts != state.last_read.texts {
            state.retry_refused();
        }
        state.in_force = state.last_read.clone();
    }

    fn set_aside(&self) {
        let mut state = self.state();
        let Reading { texts, mut versions, .. } = state.last_read.clone();
        let policies = texts.iter().flat_map(LiveTexts::scenario).flat_map(|files| files.policies);
        let muted = policies.filter_map(|policy| policy.partition).collect();
        state.inherited.append(&mut versions);
        state.in_force = Reading { texts, versions: BTreeMap::new(), muted };
        state.changes += 1;
    }

    fn retry_refused(&self) {
        self.state().retry_refused();
    }

    fn proposals(&self, is_start: bool) -> Vec<String> {
        let state = &mut *self.state();
        if state.in_force.texts.is_none() {
            return Vec::new();
        }
        let mut wanted = BTreeMap::new();
        wanted.extend(state.in_force.muted.iter().map(|it| (Part::InFiles(it.clone()), None)));
        wanted.extend(state.in_force.versions.keys().map(|part| (part.clone(), None)));
        wanted.extend(state.objects.iter().map(|(part, it)| (part.clone(), Some(version(it)))));
        wanted.retain(|part, version| {
            matches!(part, Part::InFiles(_))
                || state.in_force.versions.get(part) != version.as_ref()
        });
        state.refusals.retain(|part, refusal| wanted.get(part) == Some(&refusal.version));
        wanted
            .retain(|part, _| state.refusals.get(part).is_none_or(|it| it.retry <= Instant::now()));
        if is_start {
            // A change waits until the pods are known, so that it is held to `max-evictions`.
            wanted.retain(|part, _| !state.in_force.versions.contains_key(part));
            state.changes += 1;
        }
        wanted.extend(
            std::mem::take(&mut state.inherited).into_iter().map(|(part, it)| (part, Some(it))),
        );
        let names = Vec::from_iter(wanted.keys().map(Part::to_string));
        state.on_trial = names.iter().cloned().zip(wanted).collect();
        names
    }

    fn read_with(&self, proposals: &[String]) -> Result<Config, Diagnostic> {
        let reading = self.state().amended(proposals);
        // A place in the text that a resource has been turned into would mean nothing to its author.
        let mut config = self.config(&reading).map_err(|error| Diagnostic::new(error.message))?;
        config.scenario.warnings.clear();
        Ok(config)
    }

    fn accept(&self, proposals: &[String]) {
        let mut state = self.state();
        state.in_force = state.amended(proposals);
        state.retry_refused();
    }

    fn refuse(&self, proposal: &str, message: String) {
        let mut state = self.state();
        let (part, version) = state.on_trial[proposal].clone();
        let last = state.refusals.get(&part);
        if last.is_none_or(|last| last.message != message) {
            tracing::warn!("{proposal} is refused: {message}");
        }
        let pause = last.map_or(PAUSES.0, |last| PAUSES.1.min(last.pause * 2));
        state
            .refusals
            .insert(part, Refusal { version, message, retry: Instant::now() + pause, pause });
    }
}
