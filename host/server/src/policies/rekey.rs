//! Holds what runs already to the keys of new files, so that taking a key out revokes it.

use super::pulls::Pulls;
use super::{Loader, Source};
use crate::engine::Change;
use crate::error::Result;
use crate::files::Files;

impl Loader {
    /// Adds to `change` the replacement of each live policy that no key signs any more, and returns a
    /// warning for each. The caller holds `turn`.
    pub(super) async fn hold_live_to_keys(
        &self,
        files: &Files,
        pulls: &Pulls,
        change: &mut Change,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            let Some(live) = history.live() else { continue };
            if change.policies.contains_key(&slot) {
                continue;
            }
            let keys = files.keys(&slot);
            let successor = match (live.check(&keys), files.policies.get(&slot)) {
                (Ok(signers), _) if signers.is_empty() || signers == live.signers => continue,
                // Loading it again puts its new signers on record.
                (Ok(_), _) => Some(self.compile(&slot, Source::of(live), &keys).await?),
                (Err(_), Some(policy)) => {
                    let entry = self.read_entry(policy, pulls).await?;
                    let loaded = self.compile_entry(&slot, entry, files).await?;
                    if loaded.version.identity() != live.identity() {
                        warnings.push(format!(
                            "{slot}: the files' policy replaces {}, which no required key has signed",
                            live.module
                        ));
                    }
                    Some(loaded)
                }
                (Err(_), None) => {
                    warnings.push(format!(
                        "{slot}: {} is taken out, since no required key has signed it",
                        live.module
                    ));
                    None
                }
            };
            change.policies.insert(slot, successor);
        }
        Ok(warnings)
    }

    /// The caller holds `turn`.
    pub(super) async fn stop_unsigned_shadows(&self, by: &str, files: &Files) -> Result<()> {
        for (slot, history) in self.engine.read(|it| Ok(it.histories())).await? {
            let Some(shadow) = history.shadow else { continue };
            if let Err(error) = shadow.check(&files.keys(&slot)) {
                tracing::warn!("the shadow of {slot} ends: {}: {error}", shadow.module);
                let by = by.to_owned();
                self.engine.alone(move |it| it.set_shadow(&by, &slot, None)).await?;
            }
        }
        Ok(())
    }
}
