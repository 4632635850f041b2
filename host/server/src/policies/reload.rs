//! Takes up the stored policies at a start, and follows the files from then on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use heddle_scenario::{Module, Policy, Scenario};

use super::worker::in_background;
use super::{Loaded, Loader, Manner, Source};
use crate::api::Outcome;
use crate::engine::Change;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{SlotName, Version};
use crate::store::digest_of;

/// A file is read once it has been the same for this long, since it may be written in several steps.
const POLL: Duration = Duration::from_millis(250);

const BY: &str = "(file)";

/// The files that the last reload has read, each as it was just before.
pub(super) type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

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
    /// Starts the stored policies, and then brings in what the files have changed since the last run.
    pub(crate) async fn start(&self, force: bool) -> Result<()> {
        let files = self.engine.read(|it| Ok(it.files())).await?;
        let mut checker = self.attestation.lock().await;
        if let Some(renewed) = checker.renewed(&files.server.attestation, &self.engine).await? {
            *checker = renewed;
        }
        drop(checker);
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            if let Some(live) = history.live() {
                self.start_stored(&slot, live, force).await?;
            }
        }
        // Only now, since a policy that has been dropped takes its shadow with it.
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            if let Some(shadow) = &history.shadow {
                self.start_stored_shadow(slot, shadow).await?;
            }
        }
        let Err(error) = self.reload(BY, Manner { force, ..Manner::default() }).await else {
            return Ok(());
        };
        if let Some(policy) = files.policies.get(&SlotName::Trust) {
            let source = self.read_source(policy).await?;
            self.compile_from_files(&SlotName::Trust, policy, source).await?;
        }
        let has_all =
            self.engine.read(move |it| Ok(files.policies.keys().all(|slot| it.is_running(slot))));
        if has_all.await? { Ok(()) } else { Err(error) }
    }

    async fn start_stored(&self, slot: &SlotName, live: &Version, force: bool) -> Result<()> {
        let slot = slot.clone();
        match self.compile(&slot, Source::of(live)).await {
            Ok(loaded) => {
                let started = self.engine.alone(move |it| {
                    it.start_policy(&slot, loaded.policy);
                    Ok(())
                });
                started.await
            }
            Err(error) if force => {
                tracing::error!("the stored {slot} policy is dropped: {error}");
                let mut change = Change::of_policy("(server)", &slot, None);
                change.in_files.insert(slot, None);
                self.engine.alone(|it| it.apply(change)).await
            }
            Err(error) if slot.partition().is_some() => {
                tracing::error!(
                    "the stored {slot} policy cannot be loaded, so it lends nothing new: {error}"
                );
                Ok(())
            }
            Err(error) => Err(error.about(format!(
                "the stored {slot} policy cannot be loaded, and --force would drop it"
            ))),
        }
    }

    async fn start_stored_shadow(&self, slot: SlotName, shadow: &Version) -> Result<()> {
        match self.compile(&slot, Source::of(shadow)).await {
            Ok(loaded) => {
                let started = self.engine.alone(move |it| {
                    it.start_shadow(&slot, loaded);
                    Ok(())
                });
                started.await
            }
            Err(error) => {
                tracing::warn!("the stored shadow of {slot} cannot be loaded: {error}");
                Ok(())
            }
        }
    }

    /// Reloads whenever a file has changed and has come to rest.
    pub(crate) async fn watch(&self) {
        let mut last_seen = Stamps::new();
        loop {
            tokio::time::sleep(POLL).await;
            let read = self.reloading.lock().await.clone();
            let seen = stamps(read.keys());
            if seen != read && seen == last_seen {
                _ = self.reload(BY, Manner::default()).await;
            }
            last_seen = seen;
        }
    }

    /// Reads the files, and brings in all that has changed in them or nothing.
    pub(crate) async fn reload(&self, by: &str, manner: Manner) -> Result<Outcome> {
        let mut read = self.reloading.lock().await;
        let mut seen = stamps(read.keys().chain(&self.paths));
        let outcome = self.read_and_apply(by, manner, &mut seen).await;
        if !manner.dry_run {
            *read = seen;
            let error = outcome.as_ref().err().cloned();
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
        let now = stamps(&scenario.files).into_iter();
        *seen = now
            .map(|(path, stamp)| (path.clone(), seen.get(&path).copied().unwrap_or(stamp)))
            .collect();
        let is_driven = self.engine.read(|it| Ok(it.is_driven())).await?;
        let files = Arc::new(Files::new(scenario, is_driven));

        let mut change = Change {
            by: by.into(),
            files: Some(files.clone()),
            inheritance: manner.inheritance(),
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
            let source = self.read_source(policy).await?;
            let identity = source.version().identity();
            let in_files =
                Some(format!("{} {identity}", policy.digest.as_deref().unwrap_or_default()));
            if history.in_files != in_files {
                let loaded = self.compile_from_files(slot, policy, source).await?;
                change.in_files.insert(slot.clone(), in_files);
                if history.live().map(Version::identity) != Some(identity) {
                    change.policies.insert(slot.clone(), Some(loaded));
                }
            }
        }
        let _turn = self.turn.lock().await;
        let mut verifier = self.attestation.lock().await;
        let renewed = verifier.renewed(&files.server.attestation, &self.engine).await?;
        let outcome = self.try_and_apply(change, manner).await?;
        if let Some(renewed) = renewed
            && !manner.dry_run
        {
            *verifier = renewed;
        }
        Ok(outcome)
    }

    /// With the bytes of a component, which is read only once lest it change in between.
    async fn read_source(&self, policy: &Policy) -> Result<Source> {
        let policy = policy.clone();
        in_background(move || {
            let bytes = match &policy.module {
                Module::File(path) => Some(heddle_sandbox::read_component(path)),
                Module::Builtin(_) => None,
            };
            let bytes = bytes
                .transpose()
                .map_err(|it| policy.blame("module", format!("{}: {it}", policy.module)))?;
            let digest = bytes.as_deref().map(digest_of).unwrap_or_default();
            let (module, bytes) = (policy.module.to_string(), bytes.map(Arc::from));
            Ok(Source { module, digest, config: policy.config, budget: policy.budget, bytes })
        })
        .await
    }

    async fn compile_from_files(
        &self,
        slot: &SlotName,
        policy: &Policy,
        source: Source,
    ) -> Result<Loaded> {
        if source.bytes.is_some() {
            policy.check_digest(&source.digest)?;
        }
        let placed = |error: Error| Error {
            message: policy.blame("module", error.message).to_string(),
            ..error
        };
        let loaded = self.compile(slot, source).await.map_err(placed)?;
        policy.check_digest(&loaded.version.digest)?;
        Ok(loaded)
    }
}
