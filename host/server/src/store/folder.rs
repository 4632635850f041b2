//! The data folder: its lock, and the files beside the database.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

/// How many of the components that no version uses are kept: those that are about to be loaded.
const MAX_UNUSED: usize = 16;

pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let refuse = |cause: io::Error| Error::storage(format!("{}: {cause}", path.display()));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path.join("components")).map_err(refuse)?;
        let lock =
            File::options().create(true).append(true).open(path.join("lock")).map_err(refuse)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::conflict(format!(
                "another server is using the data folder {}",
                path.display()
            ))),
            Err(TryLockError::Error(cause)) => Err(refuse(cause)),
        }
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.path.join("heddle.db")
    }

    pub(crate) fn write_admin_token(&self, secret: &str) -> Result<()> {
        write_durably(&self.path.join("admin.token"), format!("{secret}\n").as_bytes())
    }

    fn component_path(&self, digest: &str) -> Result<PathBuf> {
        let hex =
            digest.strip_prefix("sha256:").filter(|it| it.len() == 64 && hex::decode(it).is_ok());
        let hex = hex.ok_or_else(|| {
            Error::invalid(format!("`{digest}` is neither builtin:NAME nor sha256: and a digest"))
        })?;
        Ok(self.path.join("components").join(hex).with_extension("wasm"))
    }

    /// Returns its digest.
    pub(crate) fn save_component(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest_of(bytes);
        write_durably(&self.component_path(&digest)?, bytes)?;
        Ok(digest)
    }

    pub(crate) fn component(&self, digest: &str) -> Result<Vec<u8>> {
        match fs::read(self.component_path(digest)?) {
            Ok(bytes) if digest_of(&bytes) == digest => Ok(bytes),
            Ok(_) => Err(Error::storage(format!("the component {digest} is damaged"))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::missing("component", digest))
            }
            Err(cause) => Err(Error::storage(cause)),
        }
    }

    /// Removes the older of the components that are not in `used`.
    pub(crate) fn prune_components(&self, used: &BTreeSet<String>) {
        let used = BTreeSet::from_iter(used.iter().filter_map(|it| self.component_path(it).ok()));
        let entries = fs::read_dir(self.path.join("components")).into_iter().flatten().flatten();
        let unused = entries.filter(|entry| !used.contains(&entry.path()));
        let mut unused = Vec::from_iter(
            unused.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))),
        );
        unused.sort();
        unused.iter().rev().skip(MAX_UNUSED).for_each(|(_, path)| _ = fs::remove_file(path));
    }
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The file is whole or absent after a crash, and only its owner can read it.
fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().expect("it is in the data folder");
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    };
    write().map_err(Error::storage)
}
