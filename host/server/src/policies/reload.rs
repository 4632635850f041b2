//! Follows the files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use heddle_origin::{Artifact, Error as OriginError, bundle_paths};
use heddle_scenario::{Location, Policy, Scenario};

use super::pulls::Pulls;
use super::source::{self, REGISTRY, SIGNATURE};
use super::worker::in_background;
use super::{Code, Loaded, Loader, Manner, Origin, Source};
use crate::api::Outcome;
use crate::engine::Change;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::SlotName;

/// A file is read once it has been the same for this long, since it may be written in several steps.
const POLL: Duration = Duration::from_millis(250);

/// A registry may come back, and a signature may follow its artifact. So files that are refused for
/// either are tried again, after a pause that doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) const BY: &str = "(file)";

#[derive(Default)]
pub(super) struct LastReload {
    stamps: Stamps,
    retry: Option<Retry>,
}

#[derive(Clone, Copy)]
struct Retry {
    since: Instant,
    pause: Duration,
}

impl Retry {
    fn after(last: Option<Self>) -> Self {
        let pause = last.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.pause * 2));
        Self { since: Instant::now(), pause }
    }
}

/// A policy of the files with its component, which is read only once lest it change in between.
pub(super) struct Entry<'a> {
    policy: &'a Policy,
    origin: Origin,
    artifact: Artifact,
}

/// The files that the last reload has read, each as it was just before.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

/// Its size, when it was written, and on Unix when it was put in place.
type Stamp = (u64, SystemTime, (i64, i64));

fn stamps<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Stamps {
    let stamp = |path: &PathBuf| {
        let file = path.metadata().ok()?;
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            (file.ctime(), file.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = (0, 0);
        Some((file.len(), file.modified().ok()?, changed))
    };
    paths.into_iter().map(|path| (path.clone(), stamp(path))).collect()
}

impl Loader {
    /// Reloads whenever a file has changed and has come to rest.
    pub(crate) async fn watch(&self) {
        let mut last_seen = Stamps::new();
        loop {
            tokio::time::sleep(POLL).await;
            let last = self.reloading.lock().await;
            let is_due = last.retry.is_some_and(|retry| retry.since.elapsed() >= retry.pause);
            let read = last.stamps.clone();
            drop(last);
            let seen = stamps(read.keys());
            if (seen != read || is_due) && seen == last_seen {
                _ = self.reload(BY, Manner::default()).await;
            }
            last_seen = seen;
        }
    }

    /// Reads the files, and brings in all that has changed in them or nothing.
    pub(crate) async fn reload(&self, by: &str, manner: Manner) -> Result<Outcome> {
        let mut last = self.reloading.lock().await;
        let mut seen = stamps(last.stamps.keys().chain(&self.paths));
        let outcome = self.read_and_apply(by, manner, &mut seen).await;
        if !manner.dry_run {
            let error = outcome.as_ref().err().cloned();
            let may_pass =
                error.as_ref().is_some_and(|it| [REGISTRY, SIGNATURE].contains(&it.code));
            let last_retry = last.retry.filter(|_| last.stamps == seen);
            *last = LastReload { stamps: seen, retry: may_pass.then(|| Retry::after(last_retry)) };
            let noted = self.engine.alone(move |it| {
                it.note_refusal(None, error.as_ref());
                Ok(())
            });
            noted.await?;
        }
        outcome
    }

    async fn read_and_apply(&self, by: &str, manner: Manner, seen: &mut Stamps) -> Result<Outcome> {
        let paths = self.paths.clone();
        let scenario = in_background(move || Ok(Scenario::load_live(&paths)?)).await?;
        scenario.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let components = scenario.policies.iter().filter_map(|policy| policy.module.file());
        let bundles = Vec::from_iter(components.flat_map(bundle_paths));
        let now = stamps(scenario.files.iter().chain(&bundles)).into_iter();
        *seen = now
            .map(|(path, stamp)| (path.clone(), seen.get(&path).copied().unwrap_or(stamp)))
            .collect();
        let is_driven = self.engine.read(|it| Ok(it.is_driven())).await?;
        let files = Arc::new(Files::new(scenario, is_driven)?);
        let pulls = self.resolve(&files, files.policies.keys(), manner.pull).await?;

        let mut change = Change {
            by: by.into(),
            files: Some(files.clone()),
            inheritance: manner.inheritance(),
            pulled: pulls.new_record(),
            ..Change::default()
        };
        let own = files.clone();
        change.data = self.engine.read(move |it| Ok(it.data_changed_in(&own))).await?;
        let histories = self.engine.read(|it| Ok(it.histories())).await?;
        for slot in BTreeSet::from_iter(files.policies.keys().chain(histories.keys())) {
            let history = histories.get(slot).cloned().unwrap_or_default();
            let Some(policy) = files.policies.get(slot) else {
                if history.in_files.is_some() {
                    change.in_files.insert(slot.clone(), None);
                    change.policies.extend(history.live().map(|_| (slot.clone(), None)));
                }
                continue;
            };
            let entry = self.read_entry(policy, &pulls).await?;
            // Even if another version is live, as `heddle check` would refuse these files.
            entry.artifact.check(&files.keys(slot)).map_err(|error| placed(slot, policy, error))?;
            let in_files = Some(entry.summary());
            if history.in_files != in_files {
                let loaded = self.compile_entry(slot, entry, &files).await?;
                change.in_files.insert(slot.clone(), in_files);
                if !history.live().is_some_and(|live| live.is_same_load(&loaded.version)) {
                    change.policies.insert(slot.clone(), Some(loaded));
                }
            }
        }
        let _turn = self.turn.lock().await;
        let warnings = self.hold_live_to_keys(&files, &pulls, &mut change).await?;
        let mut verifier = self.attestation.lock().await;
        let renewed = verifier.renewed(&files.server.attestation, &self.engine).await?;
        let mut outcome = self.try_and_apply(change, manner).await?;
        if let Some(renewed) = renewed
            && !manner.dry_run
        {
            *verifier = renewed;
        }
        if !manner.dry_run {
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            self.stop_unsigned_shadows(by, &files).await?;
        }
        outcome.warnings.extend(warnings);
        Ok(outcome)
    }

    pub(super) async fn read_entry<'a>(
        &self,
        policy: &'a Policy,
        pulls: &Pulls,
    ) -> Result<Entry<'a>> {
        let (origin, artifact) = match policy.module.location() {
            Location::Registry(reference) => pulls.get(reference),
            _ => {
                let own = policy.clone();
                let fetch = move || Ok(Code::fetch(&own.module).map_err(|it| it.blame(&own))?);
                in_background(fetch).await?
            }
        };
        Ok(Entry { policy, origin, artifact })
    }

    pub(super) async fn compile_entry(
        &self,
        slot: &SlotName,
        Entry { policy, origin, artifact }: Entry<'_>,
        files: &Files,
    ) -> Result<Loaded> {
        policy.check_digest(artifact.digest())?;
        let code = Code::Fetched { origin, artifact };
        let source = Source { code, config: policy.config.clone(), budget: policy.budget };
        let loaded = self.compile(slot, source, files.requirements(slot)).await;
        loaded.map_err(|error| Error {
            message: policy.blame("module", error.message).to_string(),
            ..error
        })
    }
}

impl Entry<'_> {
    /// Its [`History::in_files`](crate::model::History::in_files).
    fn summary(&self) -> String {
        let Self { policy, origin, artifact } = self;
        let version = source::version(origin, artifact, policy.config.clone(), policy.budget);
        let pin = policy.digest.as_deref().unwrap_or_default();
        let summary = format!("{pin} {}", version.identity());
        if origin.is_pulled { format!("{summary} {}", origin.module) } else { summary }
    }
}

/// A refusal of a policy of the files, with its place there.
pub(super) fn placed(slot: &SlotName, policy: &Policy, error: OriginError) -> Error {
    Error { message: error.blame(policy).to_string(), ..source::refusal(slot, "", error) }
}
