//! Takes up the stored policies at a start.

use super::reload::BY;
use super::source::SIGNATURE;
use super::{Loader, Manner, Source};
use crate::engine::Change;
use crate::error::Result;
use crate::files::Files;
use crate::model::{SlotName, Version};

impl Loader {
    /// Starts the stored policies, and then brings in what the files have changed since the last run.
    pub(crate) async fn start(&self, force: bool) -> Result<()> {
        let files = self.files().await?;
        self.attestation.renew(&files.server.attestation, &self.engine).await?;
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            if let Some(live) = history.live() {
                self.start_stored(&slot, live, &files, force).await?;
            }
        }
        // Only now, since a policy that has been dropped takes its shadow with it.
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            if let Some(shadow) = &history.shadow {
                self.start_stored_shadow(slot, shadow, &files).await?;
            }
        }
        let manner = Manner { force, is_start: true, ..Manner::default() };
        let Err(error) = self.reload(BY, manner).await else { return Ok(()) };
        if self.start_in_parts(manner).await {
            return Ok(());
        }
        // The stored policies may go on in place of refused files, but not in place of a trust policy
        // that cannot be loaded, which may be the stricter one. Nor may a slot that needs one go without.
        if let Some(policy) = files.policies.get(&SlotName::Trust) {
            let references = self.resolve(&files, [&SlotName::Trust], false).await?;
            let entry = self.read_entry(policy, &references).await?;
            self.compile_entry(&SlotName::Trust, entry, &files).await?;
        }
        let has_all = self.engine.read(move |it| {
            let mut needed = Vec::from_iter(files.policies.keys().cloned());
            for (slot, history) in it.histories() {
                if history.live().is_some() && slot.partition().is_none() {
                    needed.push(slot);
                }
            }
            Ok(needed.iter().all(|slot| it.is_running(slot)))
        });
        if has_all.await? { Ok(()) } else { Err(error) }
    }

    async fn start_stored(
        &self,
        slot: &SlotName,
        live: &Version,
        files: &Files,
        force: bool,
    ) -> Result<()> {
        let slot = slot.clone();
        match self.compile(&slot, Source::of(live), &files.signing_requirements(&slot)).await {
            Ok(loaded) => {
                let started = self.engine.alone(move |it| {
                    it.start_policy(&slot, loaded.policy);
                    Ok(())
                });
                started.await
            }
            // The keys have changed while the server was down. The first reload that succeeds
            // replaces it, or starts it after all.
            Err(error) if error.code == SIGNATURE => {
                tracing::warn!("the stored {slot} policy is not started: {error}");
                Ok(())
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

    async fn start_stored_shadow(
        &self,
        slot: SlotName,
        shadow: &Version,
        files: &Files,
    ) -> Result<()> {
        match self.compile(&slot, Source::of(shadow), &files.signing_requirements(&slot)).await {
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
}
