//! Holds what runs already to the keys of new files, so that taking a key out revokes it.

use std::collections::BTreeMap;

use heddle_origin::Requirements;

use super::references::References;
use super::{Loader, Source};
use crate::engine::Change;
use crate::error::Result;
use crate::files::Files;
use crate::model::{SlotName, Version};

/// What new files do to the policies that they do not replace anyway.
#[derive(Default)]
pub(super) struct Revocations {
    /// For each policy and each shadow that must go.
    pub(super) warnings: Vec<String>,
    pub(super) shadows: Vec<SlotName>,
}

impl Loader {
    /// Adds to `change` what the keys of `files` mean for each live policy. `in_files` has the files'
    /// own policies, with their signers. The caller holds `turn`.
    pub(super) async fn hold_to_keys(
        &self,
        files: &Files,
        in_files: &BTreeMap<SlotName, Version>,
        references: &References,
        change: &mut Change,
    ) -> Result<Revocations> {
        let mut revocations = Revocations::default();
        let slots = self.engine.read(|engine| {
            let histories = engine.histories().into_iter();
            Ok(Vec::from_iter(histories.map(|(slot, it)| (engine.is_running(&slot), slot, it))))
        });
        for (is_running, slot, history) in slots.await? {
            let requirements = files.signing_requirements(&slot);
            if let Some(shadow) = &history.shadow
                && shadow.check(&requirements).is_err()
            {
                revocations.warn(&slot, shadow, "ends as the shadow");
                revocations.shadows.push(slot.clone());
            }
            let Some(live) = history.live() else { continue };
            if change.policies.contains_key(&slot) {
                continue;
            }
            match (best_origin(live, in_files.get(&slot), &requirements), files.policies.get(&slot))
            {
                (Some(signed), _) => {
                    // It was not started for want of a signature, or cannot be loaded at all. The
                    // latter must not stand in the way of the files.
                    if !is_running
                        && let Ok(loaded) = self
                            .compile(&slot, Source::of(&signed), files.requirements(&slot))
                            .await
                    {
                        change.policies.insert(slot, Some(loaded));
                    } else if !signed.has_same_origin(live) {
                        change.origins.insert(slot, signed);
                    }
                }
                (None, Some(policy)) => {
                    revocations.warn(&slot, live, "gives way to the files' policy");
                    let entry = self.read_entry(policy, references).await?;
                    let loaded = self.compile_entry(&slot, entry, files).await?;
                    change.policies.insert(slot, Some(loaded));
                }
                (None, None) => {
                    revocations.warn(&slot, live, "is taken out");
                    change.policies.insert(slot, None);
                }
            }
        }
        Ok(revocations)
    }
}

/// The live version with its signers of today, or `None` if it lacks one. Where the files have the
/// same component with no fewer of them, it has their origin, whose signatures may be newer.
fn best_origin(
    live: &Version,
    in_files: Option<&Version>,
    requirements: &Requirements,
) -> Option<Version> {
    let own = live.check(requirements).ok().map(|signers| Version { signers, ..live.clone() });
    let same = in_files.filter(|it| it.code() == live.code() && !it.provenance.is_empty());
    match (own, same) {
        (Some(own), Some(same)) if same.signers.len() < own.signers.len() => Some(own),
        (_, Some(same)) => Some(live.with_origin_of(same)),
        (own, None) => own,
    }
}

impl Revocations {
    fn warn(&mut self, slot: &SlotName, version: &Version, fate: &str) {
        let module = &version.module;
        self.warnings.push(format!("{slot}: {module} {fate}, since no required key has signed it"));
    }
}
