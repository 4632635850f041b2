//! Follows the files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use heddle_origin::bundle_paths;
use heddle_scenario::Scenario;

use super::references::References;
use super::source::{REGISTRY, SIGNATURE};
use super::worker::in_background;
use super::{Loader, Manner};
use crate::api::Outcome;
use crate::engine::{Change, Engine};
use crate::error::Result;
use crate::files::Files;
use crate::model::{SlotName, Version};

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
    /// Whether the reload that has failed was to resolve the tags again.
    pull: bool,
}

impl Retry {
    fn after(last: Option<Self>, pull: bool) -> Self {
        let pause = last.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.pause * 2));
        Self { since: Instant::now(), pause, pull }
    }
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
            let due = last.retry.filter(|retry| retry.since.elapsed() >= retry.pause);
            let read = last.stamps.clone();
            drop(last);
            let seen = stamps(read.keys());
            if (seen != read || due.is_some()) && seen == last_seen {
                let pull = due.is_some_and(|retry| retry.pull);
                _ = self.reload(BY, Manner { pull, ..Manner::default() }).await;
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
            *last = LastReload {
                stamps: seen,
                retry: may_pass.then(|| Retry::after(last_retry, manner.pull)),
            };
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
        let is_rekeyed = !files.has_same_keys(&*self.files().await?);
        match self.apply_files(by, manner, files).await {
            Err(error) if is_rekeyed => Err(error.adding("until then the former keys hold")),
            outcome => outcome,
        }
    }

    async fn apply_files(&self, by: &str, manner: Manner, files: Arc<Files>) -> Result<Outcome> {
        let references = self.resolve(&files, files.policies.keys(), manner.pull).await?;
        let mut change = Change {
            by: by.into(),
            files: Some(files.clone()),
            inheritance: manner.inheritance(),
            resolutions: references.new_record(),
            ..Change::default()
        };
        let own = files.clone();
        change.data = self.engine.read(move |it| Ok(it.data_changed_in(&own))).await?;
        let in_files = self.add_changed_policies(&files, &references, &mut change).await?;

        let _turn = self.turn.lock().await;
        let revocations = self.hold_to_keys(&files, &in_files, &references, &mut change).await?;
        let mut verifier = self.attestation.lock().await;
        let renewed = verifier.renewed(&files.server.attestation, &self.engine).await?;
        let outcome = self.try_and_apply(change, manner).await;
        let mut outcome = outcome.map_err(|error| match revocations.warnings.is_empty() {
            true => error,
            false => error.adding(revocations.warnings.join("; ")),
        })?;
        if !manner.dry_run {
            if let Some(renewed) = renewed {
                *verifier = renewed;
            }
            revocations.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            for slot in revocations.shadows {
                self.stop_shadow_if_any(by, slot).await?;
            }
        }
        outcome.warnings.extend(revocations.warnings);
        Ok(outcome)
    }

    /// For the slots of which the files say something new. Returns all of the files' policies.
    async fn add_changed_policies(
        &self,
        files: &Files,
        references: &References,
        change: &mut Change,
    ) -> Result<BTreeMap<SlotName, Version>> {
        let mut versions = BTreeMap::new();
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
            let entry = self.read_entry(policy, references).await?;
            // It must be signed even if another version is live, as `heddle check` has it.
            let version = entry.signed_version(slot, files)?;
            let identity = version.identity();
            let in_files =
                Some(format!("{} {identity}", policy.digest.as_deref().unwrap_or_default()));
            if history.in_files != in_files {
                let loaded = self.compile_entry(slot, entry, files).await?;
                change.in_files.insert(slot.clone(), in_files);
                if history.live().map(Version::identity) != Some(identity) {
                    change.policies.insert(slot.clone(), Some(loaded));
                }
            }
            versions.insert(slot.clone(), version);
        }
        Ok(versions)
    }

    /// One whose slot has just been emptied has ended with it.
    async fn stop_shadow_if_any(&self, by: &str, slot: SlotName) -> Result<()> {
        let by = by.to_owned();
        let stop = move |engine: &mut Engine| match engine.has_shadow(&slot) {
            true => engine.set_shadow(&by, &slot, None),
            false => Ok(()),
        };
        self.engine.alone(stop).await
    }
}
