//! Keeps everything in a data folder, and refuses one that has lost some of it.

use std::fs::{self, File};
use std::io::{self, Seek, Write};

use heddle_core::Time;

use super::database::{Condition, Unopened};
use super::folder::{DATABASE, PROGRESS};
use super::{Backup, Batch, Database, Folder, Store, Stored};
use crate::error::{Error, Result};
use crate::model::Model;

pub(crate) struct FolderStore {
    database: Database,
    /// The file [`PROGRESS`]. It is written after each commit and never synced, so it can be behind
    /// the database, but not ahead.
    witness: File,
    progress: i64,
}

impl FolderStore {
    /// A refusal leaves the database as it was.
    pub(crate) fn open(folder: &Folder) -> Result<Self> {
        let is_used = has_been_used(folder);
        // Before SQLite sees it, which would drop the log of an empty file.
        match fs::metadata(folder.database()) {
            Err(cause) if is_used && cause.kind() == io::ErrorKind::NotFound => {
                return Err(refusal(folder, "is missing"));
            }
            Ok(file) if is_used && file.len() == 0 => return Err(refusal(folder, "is empty")),
            _ => {}
        }
        let file = Unopened::at(&folder.database())?;
        let witnessed = witnessed_progress(folder);
        let progress = match file.examine()? {
            Condition::Damaged(cause) => {
                return Err(refusal(folder, &format!("is damaged ({cause})")));
            }
            Condition::Empty if is_used => return Err(refusal(folder, "is empty")),
            Condition::Sound { progress } if progress < witnessed => {
                let finding = format!(
                    "lacks its last {} changes. Either {DATABASE}-wal \
                     is lost, or it is an older copy; to go on from it, delete the file {PROGRESS}",
                    witnessed - progress
                );
                return Err(refusal(folder, &finding));
            }
            Condition::Empty => 0,
            Condition::Sound { progress } => progress,
        };
        let database = file.open()?;
        Backup::remove_leftovers(folder);
        let mut options = File::options();
        let witness = options.create(true).write(true).open(folder.path.join(PROGRESS));
        Ok(Self { database, progress, witness: witness.map_err(Error::storage)? })
    }
}

impl Store for FolderStore {
    fn load(&mut self, _: Time) -> Result<Stored> {
        self.database.load()
    }

    fn commit(&mut self, model: &mut Model, batch: &mut Batch, now: Time) -> Result<bool> {
        let has_written = self.database.commit(model, batch, now)?;
        let entries = batch.events.len() + batch.audit.len();
        if entries > 0 {
            self.progress += entries as i64;
            // The commit stands even if this fails.
            let line = witness_line(self.progress);
            _ = self.witness.rewind().and_then(|()| self.witness.write_all(line.as_bytes()));
        }
        Ok(has_written)
    }

    fn history(&self) -> &Database {
        &self.database
    }
}

/// Each has the same length, so that it replaces all of the one before.
pub(super) fn witness_line(progress: i64) -> String {
    format!("{progress:020}\n")
}

fn witnessed_progress(folder: &Folder) -> i64 {
    let line = fs::read_to_string(folder.path.join(PROGRESS)).unwrap_or_default();
    line.trim().parse().unwrap_or(0)
}

/// Each of these is written only once the database has its tables.
fn has_been_used(folder: &Folder) -> bool {
    folder.path.join(PROGRESS).exists()
        || folder.admin_token().exists()
        || fs::read_dir(folder.components()).is_ok_and(|mut entries| entries.next().is_some())
}

fn refusal(folder: &Folder, finding: &str) -> Error {
    Error::storage(format!(
        "{} has been used, but its {DATABASE} {finding}. To restore it, put a copy from `heddle backup` \
         in the folder's place. To start afresh, with no jobs or tokens, move the folder away",
        folder.path.display()
    ))
}
