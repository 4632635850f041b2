//! The model and the logs in SQLite.

mod components;
mod folder;
mod read;
mod write;

use std::path::Path;

use rusqlite::Connection;

pub(crate) use self::components::Components;
pub(crate) use self::folder::Folder;
pub(crate) use self::read::Log;
pub(crate) use self::write::{Batch, Logged};
use crate::error::{Error, Result};

/// Of the schema and of the JSON in it. A change to either needs a new version and a migration.
/// Each so far only adds. Version 2 has the `past-use` record, and a job's `checkpoint`. Version 3 has
/// drains' deadlines, the state `timed-out`, and a job's `within`, `min-count`, `time-limit` and `grown`.
/// Version 4 has the records `state-context`, `kept-states`, `data` and `lending`, the slot `ceiling`,
/// the role `feed`, a version's description, interests and last fault, and events' partitions.
/// Version 5 has the record `resolutions`, and a version's provenance and signers.
pub(crate) const VERSION: i32 = 5;

/// `Hddl`, which tells our file from another program's.
const APPLICATION: i32 = 0x4864_646c;

/// About 2 GB.
const MAX_EVENTS: i64 = 10_000_000;
const MAX_EVENTS_IN_MEMORY: i64 = 50_000;

pub(crate) struct Store {
    db: Connection,
    /// However young they are, no more events are kept than this.
    max_events: i64,
}

impl Store {
    /// For the recent logs of a server whose model is kept elsewhere.
    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self { max_events: MAX_EVENTS_IN_MEMORY, ..Self::open(Path::new(":memory:"))? })
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        let number = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let found = (number("application_id")?, number("user_version")?);
        let is_new = number("schema_version")? == 0;
        match found {
            _ if is_new => {}
            (APPLICATION, VERSION) => {}
            (APPLICATION, 1..VERSION) => db.pragma_update(None, "user_version", VERSION)?,
            (APPLICATION, other) => {
                return Err(Error::storage(format!(
                    "it has format {other}, and this Heddle reads formats up to {VERSION}; upgrade Heddle"
                )));
            }
            _ => {
                return Err(Error::storage(format!(
                    "{} is not a database of Heddle's",
                    path.display()
                )));
            }
        }
        // FULL syncs the log at each commit, so a commit outlives a power cut too.
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864;",
        )?;
        if is_new {
            let schema = include_str!("schema.sql");
            db.execute_batch(&format!("BEGIN; {schema} PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}; COMMIT;"))?;
        }
        db.set_prepared_statement_cache_capacity(32);
        Ok(Self { db, max_events: MAX_EVENTS })
    }
}
