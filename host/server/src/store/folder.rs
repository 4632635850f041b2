//! The data folder: its lock, and the files beside the database.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub(super) const DATABASE: &str = "heddle.db";
pub(super) const COMPONENTS: &str = "components";
pub(super) const ADMIN_TOKEN: &str = "admin.token";

/// Says how many events and audit entries the database is known to have had.
pub(super) const PROGRESS: &str = "progress";

pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let refuse = |cause: io::Error| Error::storage(format!("{}: {cause}", path.display()));
        create_private(path)?;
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
        self.path.join(DATABASE)
    }

    pub(crate) fn components(&self) -> PathBuf {
        self.path.join(COMPONENTS)
    }

    pub(crate) fn admin_token(&self) -> PathBuf {
        self.path.join(ADMIN_TOKEN)
    }

    pub(crate) fn write_admin_token(&self, secret: &str) -> Result<()> {
        write_durably(&self.admin_token(), format!("{secret}\n").as_bytes())
    }
}

/// Makes a folder, and those above it, for its owner alone.
pub(super) fn create_private(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(path);
    created.map_err(|cause| Error::storage(format!("{}: {cause}", path.display())))
}

/// The file is whole or absent after a crash, and only its owner can read it.
pub(super) fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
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
