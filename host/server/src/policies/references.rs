//! Resolves the files' `oci://` references, each once, and from then on without the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use heddle_origin::{Artifact, Error as OriginError, Requirements};
use heddle_scenario::{Location, Module};

use super::entry::placed;
use super::worker::in_background;
use super::{Code, Loader, Origin};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{Resolution, SlotName};
use crate::store::Components;

/// How many references are remembered after the files have ceased to name them, for a way back.
const MAX_FORMER: usize = 20;

/// What one reading of the files has resolved.
pub(super) struct References {
    /// By the reference as the files have it.
    fetched: BTreeMap<String, (Origin, Artifact)>,
    known: Vec<Resolution>,
}

impl Loader {
    /// For the files' policies in `slots`. With `afresh`, what is known of a tag does not count.
    pub(super) async fn resolve(
        &self,
        files: &Files,
        slots: impl IntoIterator<Item = &SlotName>,
        afresh: bool,
    ) -> Result<References> {
        let mut slots_by_reference = BTreeMap::<_, Vec<_>>::new();
        for slot in slots {
            if let Location::Registry(reference) = files.policies[slot].module.location() {
                slots_by_reference.entry(reference).or_default().push(slot);
            }
        }
        let known = self.engine.read(|it| Ok(it.resolutions())).await?;
        let mut fetched = BTreeMap::new();
        for (reference, slots) in slots_by_reference {
            let (slot, policy) = (slots[0], &files.policies[slots[0]]);
            let requirements =
                Vec::from_iter(slots.iter().map(|it| files.requirements(it).clone()));
            let earlier = known.iter().find(|it| it.reference == reference && !afresh).cloned();
            let (module, components) = (policy.module.clone(), self.components.clone());
            let work = move || Ok(recall_or_pull(&module, earlier, &requirements, &components));
            let outcome =
                in_background(work).await?.map_err(|error| placed(slot, policy, error))?;
            fetched.insert(reference.to_owned(), outcome);
        }
        Ok(References { fetched, known })
    }
}

/// What is known counts unless it cannot be loaded, as when the files have a new pin or a new key.
fn recall_or_pull(
    module: &Module,
    earlier: Option<Resolution>,
    requirements: &[Requirements],
    components: &Components,
) -> Result<(Origin, Artifact), OriginError> {
    let is_allowed = |resolution: &Resolution| {
        requirements
            .iter()
            .all(|it| it.check(&resolution.digest, Some(&resolution.provenance)).is_ok())
    };
    let Some(earlier) = earlier.filter(is_allowed) else { return Code::fetch(module) };
    match components.read(&earlier.digest, earlier.provenance) {
        Ok(artifact) => Ok((Origin { module: earlier.resolved, is_uploaded: false }, artifact)),
        // As where the components' folder does not outlast the process. The digest still holds, wherever the tag has gone.
        Err(_) => Code::fetch(&Module::new(Path::new(&earlier.resolved))),
    }
}

impl References {
    /// For a reference of one of the slots that were resolved.
    pub(super) fn get(&self, reference: &str) -> (Origin, Artifact) {
        self.fetched[reference].clone()
    }

    /// What to store, unless that is stored already.
    pub(super) fn new_record(&self) -> Option<Vec<Resolution>> {
        let mut record = Vec::new();
        for (reference, (origin, artifact)) in &self.fetched {
            record.push(Resolution {
                reference: reference.clone(),
                resolved: origin.module.clone(),
                digest: artifact.digest().into(),
                provenance: artifact.provenance().clone(),
                is_in_use: true,
            });
        }
        let former = self.known.iter().filter(|it| !self.fetched.contains_key(&it.reference));
        record.extend(
            former.take(MAX_FORMER).map(|it| Resolution { is_in_use: false, ..it.clone() }),
        );
        (record != self.known).then_some(record)
    }
}

/// Pulls those of another server's components that are in use, so that its successor needs no registry.
pub(crate) fn prefetch(resolutions: &[Resolution], components: &Components) -> Result<()> {
    let used = BTreeSet::from_iter(resolutions.iter().map(|it| it.digest.clone()));
    for Resolution { resolved, digest, is_in_use, .. } in resolutions {
        if *is_in_use && !components.has(digest) {
            let artifact = Artifact::fetch(&Module::new(Path::new(resolved)));
            let artifact = artifact.map_err(|error| Error::unavailable(error).about(resolved))?;
            components.prune(&used);
            components.save(artifact.bytes())?;
        }
    }
    Ok(())
}
