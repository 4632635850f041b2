//! Writing to the store.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::Time;
use heddle_scenario::ServerSettings;
use rusqlite::{Transaction, params};

use super::{Log, Store};
use crate::api::{AuditEntry, Event};
use crate::error::Result;
use crate::model::{Job, Model};
use crate::to_json;

/// How many rows of each table one pruning removes, so that it holds nothing up for long.
const PRUNE_STEP: i64 = 2000;

/// An event, with the text that is stored and sent.
pub(crate) struct Logged {
    pub(crate) event: Event,
    pub(crate) json: String,
}

impl From<Event> for Logged {
    fn from(event: Event) -> Self {
        Self { json: to_json(&event), event }
    }
}

/// What the next commit must write, apart from the tables, which know their own changes.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) events: Vec<Logged>,
    pub(crate) audit: Vec<AuditEntry>,
    /// Those whose revision has risen.
    pub(crate) jobs: BTreeSet<Arc<str>>,
    /// Those among them that are new, or whose record has changed.
    pub(crate) records: BTreeSet<Arc<str>>,
    /// By job, group and index.
    pub(crate) tasks: BTreeSet<(Arc<str>, u32, u32)>,
    /// The ids of ended jobs whose names are free again.
    pub(crate) forgotten: Vec<i64>,
}

fn millis(time: Time) -> i64 {
    time.as_millis() as i64
}

impl Store {
    /// Writes all or nothing, and returns once it is on the disk. It does nothing if nothing has changed.
    pub(crate) fn commit(&mut self, model: &mut Model, batch: &Batch, now: Time) -> Result<bool> {
        let changes = model.tables().map(|(kind, table)| (kind, table.take_changes()));
        let has_logs = !(batch.events.is_empty() && batch.audit.is_empty());
        let has_jobs = !(batch.jobs.is_empty() && batch.forgotten.is_empty());
        if !has_logs && !has_jobs && changes.iter().all(|(_, it)| it.is_empty()) {
            return Ok(false);
        }
        let db = self.db.transaction()?;
        for (kind, changes) in changes {
            for (name, body) in changes {
                match body {
                    Some(body) => {
                        run(&db, "REPLACE INTO records VALUES (?, ?, ?)", params![kind, name, body])
                    }
                    None => run(
                        &db,
                        "DELETE FROM records WHERE kind = ? AND name = ?",
                        params![kind, name],
                    ),
                }?;
            }
        }
        for id in &batch.forgotten {
            run(&db, "DELETE FROM jobs WHERE id = ?", [id])?;
            run(&db, "DELETE FROM tasks WHERE job = ?", [id])?;
        }
        for (name, job) in batch.jobs.iter().filter_map(|name| model.jobs.get_key_value(name)) {
            write_job(&db, job, batch.records.contains(name))?;
        }
        for (name, group, index) in &batch.tasks {
            let Some(job) = model.jobs.get(name).filter(|job| job.ended.is_none()) else {
                continue;
            };
            match job.task(*group, *index).map(to_json) {
                Some(body) => run(
                    &db,
                    "REPLACE INTO tasks VALUES (?, ?, ?, ?)",
                    params![job.id, group, index, body],
                ),
                None => run(
                    &db,
                    r#"DELETE FROM tasks WHERE (job, "group", "index") = (?, ?, ?)"#,
                    params![job.id, group, index],
                ),
            }?;
        }
        for Logged { event, json } in &batch.events {
            run(&db, "INSERT INTO events VALUES (?, ?, ?)", params![event.id, millis(now), json])?;
        }
        for entry in &batch.audit {
            run(
                &db,
                "INSERT INTO audit VALUES (NULL, ?, ?)",
                params![millis(now), to_json(entry)],
            )?;
        }
        db.commit()?;
        Ok(true)
    }

    /// Removes some of what is too old. Returns the ids of the jobs among that, and whether there may be more.
    pub(crate) fn prune(
        &mut self,
        settings: &ServerSettings,
        now: Time,
        last_event: i64,
    ) -> Result<(Vec<i64>, bool)> {
        let before = |age: Duration| millis(Time::ZERO + (now - (Time::ZERO + age)));
        let db = self.db.transaction()?;
        let sql = "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ended < ? LIMIT ?) RETURNING id";
        let jobs: Vec<i64> = db
            .prepare_cached(sql)?
            .query_map([before(settings.keep_jobs), PRUNE_STEP], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut has_more = jobs.len() as i64 == PRUNE_STEP;
        for (log, age, last_surplus) in [
            (Log::Events, settings.keep_events, last_event - self.max_events),
            (Log::Audit, settings.keep_audit, 0),
        ] {
            // By id and not by time, so that what is left has no gap even if the date was set back.
            let table = log.table();
            let sql = format!(
                "DELETE FROM {table} WHERE id <= (SELECT max(id) FROM (SELECT id, at FROM {table} ORDER BY id LIMIT ?) WHERE at < ? OR id <= ?)"
            );
            has_more |=
                run(&db, &sql, [PRUNE_STEP, before(age), last_surplus])? as i64 == PRUNE_STEP;
        }
        db.commit()?;
        Ok((jobs, has_more))
    }

    /// Succeeds if there is room again for more than a few rows.
    pub(crate) fn probe(&self) -> Result<()> {
        Ok(self.db.execute_batch(
            "REPLACE INTO records VALUES ('probe', '', hex(randomblob(500000)));
             DELETE FROM records WHERE kind = 'probe';",
        )?)
    }
}

fn run(db: &Transaction<'_>, sql: &str, values: impl rusqlite::Params) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute(values)
}

fn write_job(db: &Transaction<'_>, job: &Job, has_new_record: bool) -> rusqlite::Result<usize> {
    let (ended, summary) = job.ended.map(|(_, at)| (millis(at), to_json(&job.summary()))).unzip();
    if ended.is_some() {
        run(db, "DELETE FROM tasks WHERE job = ?", [job.id])?;
    }
    if has_new_record {
        let values =
            params![job.id, job.spec.name, job.revision, ended, summary, to_json(&job.record)];
        run(db, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)", values)
    } else if ended.is_some() {
        run(
            db,
            "UPDATE jobs SET revision = ?, ended = ?, summary = ? WHERE id = ?",
            params![job.revision, ended, summary, job.id],
        )
    } else {
        run(db, "UPDATE jobs SET revision = ? WHERE id = ?", [job.revision, job.id])
    }
}
