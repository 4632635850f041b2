//! Components on disk, each under its digest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use heddle_origin::{Artifact, Provenance, digest_of};

use super::folder::{create_private, write_durably};
use crate::error::{Error, Result};

/// How many of the components that no version uses are kept: those that are about to be loaded.
const MAX_UNUSED: usize = 16;

#[derive(Clone)]
pub(crate) struct Components {
    folder: PathBuf,
}

impl Components {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        create_private(folder)?;
        Ok(Self { folder: folder.into() })
    }

    fn path(&self, digest: &str) -> Result<PathBuf> {
        let hex =
            digest.strip_prefix("sha256:").filter(|it| it.len() == 64 && hex::decode(it).is_ok());
        let hex = hex.ok_or_else(|| {
            Error::invalid(format!(
                "`{digest}` is neither builtin:NAME, an oci:// reference, nor sha256: and a digest"
            ))
        })?;
        Ok(self.folder.join(hex).with_extension("wasm"))
    }

    /// Returns its digest.
    pub(crate) fn save(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest_of(bytes);
        write_durably(&self.path(&digest)?, bytes)?;
        Ok(digest)
    }

    pub(crate) fn has(&self, digest: &str) -> bool {
        self.path(digest).is_ok_and(|path| path.exists())
    }

    pub(crate) fn read(&self, digest: &str, provenance: Provenance) -> Result<Artifact> {
        match fs::read(self.path(digest)?).map(|bytes| Artifact::new(bytes, provenance)) {
            Ok(artifact) if artifact.digest() == digest => Ok(artifact),
            Ok(_) => Err(Error::storage(format!("the component {digest} is damaged"))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::missing("component", digest))
            }
            Err(cause) => Err(Error::storage(cause)),
        }
    }

    /// Removes the older of the components that are not in `used`.
    pub(crate) fn prune(&self, used: &BTreeSet<String>) {
        let used = BTreeSet::from_iter(used.iter().filter_map(|it| self.path(it).ok()));
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let unused = entries.filter(|entry| !used.contains(&entry.path()));
        let mut unused = Vec::from_iter(
            unused.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))),
        );
        unused.sort();
        unused.iter().rev().skip(MAX_UNUSED).for_each(|(_, path)| _ = fs::remove_file(path));
    }
}
