//! A whole copy of a data folder that is in use.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;

use super::Folder;
use super::database::{Condition, Unopened};
use super::folder::{ADMIN_TOKEN, COMPONENTS, DATABASE, PROGRESS};
use super::in_folder::witness_line;
use crate::error::{Error, Result};

const PREFIX: &str = "unsent-backup-";

/// It lies in the data folder, since the system's temporary one may be in memory.
pub(crate) struct Backup(TempDir);

impl Backup {
    /// It reads through a connection of its own, so the engine goes on. No component may be pruned meanwhile.
    pub(crate) fn of(folder: &Folder) -> Result<Self> {
        let copy = TempDir::with_prefix_in(PREFIX, &folder.path).map_err(Error::storage)?;
        let database = copy.path().join(DATABASE);
        Unopened::existing(&folder.database())?.copy_to(&database)?;
        let Condition::Sound { progress } = Unopened::at(&database)?.examine()? else {
            return Err(Error::storage("the copy of the database is not sound"));
        };
        copy_files(folder, copy.path(), progress).map_err(Error::storage)?;
        Ok(Self(copy))
    }

    /// Writes it as a tar archive, whose files are for their owner alone.
    pub(crate) fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(out);
        for folder in [Path::new(""), Path::new(COMPONENTS)] {
            for entry in fs::read_dir(self.0.path().join(folder))? {
                let entry = entry?;
                let metadata = entry.metadata()?;
                if metadata.is_file() {
                    let mut header = tar::Header::new_gnu();
                    header.set_metadata(&metadata);
                    header.set_mode(0o600);
                    let file = fs::File::open(entry.path())?;
                    archive.append_data(&mut header, folder.join(entry.file_name()), file)?;
                }
            }
        }
        archive.into_inner()?.flush()
    }

    /// Removes the copies that a crash has left.
    pub(super) fn remove_leftovers(folder: &Folder) {
        for entry in fs::read_dir(&folder.path).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

fn copy_files(folder: &Folder, copy: &Path, progress: i64) -> io::Result<()> {
    fs::write(copy.join(PROGRESS), witness_line(progress))?;
    // An operator may have moved it to a safer place.
    if folder.admin_token().exists() {
        fs::copy(folder.admin_token(), copy.join(ADMIN_TOKEN))?;
    }
    fs::create_dir(copy.join(COMPONENTS))?;
    for entry in fs::read_dir(folder.components())? {
        let entry = entry?;
        fs::copy(entry.path(), copy.join(COMPONENTS).join(entry.file_name()))?;
    }
    Ok(())
}
