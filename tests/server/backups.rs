//! Backups, and data folders that have come to harm.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::server::{Server, outcome, request};
use crate::{LENDING, guests, job, until};

const PAGE: u64 = 4096;

fn with_jobs(count: usize) -> Server {
    let server = Server::new(LENDING);
    for number in 0..count {
        server.submit(job(&format!("j{number}"), "default", 1));
    }
    server
}

/// So that the database has all, and no log is left.
fn stop(server: &mut Server) {
    kill_process(server.pid(), Signal::TERM).unwrap();
    assert!(server.process.as_mut().unwrap().0.wait().unwrap().success());
}

fn copy(server: &Server, from: &str, to: &str) {
    _ = fs::remove_dir_all(server.path(to));
    let copied = Command::new("cp").arg("-R").args([server.path(from), server.path(to)]).status();
    assert!(copied.unwrap().success());
}

fn open(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

fn zero_page(database: &Path, page: u64) {
    open(database).write_all_at(&[0; PAGE as usize], page * PAGE).unwrap();
}

/// The page that has a piece of text.
fn page_with(database: &Path, text: &str) -> u64 {
    let bytes = fs::read(database).unwrap();
    bytes.windows(text.len()).rposition(|it| it == text.as_bytes()).unwrap() as u64 / PAGE
}

#[test]
fn a_backup_under_load_is_whole_and_a_server_starts_from_it() {
    let mut server = Server::new(LENDING);
    server.write("own.wasm", guests::live_component("loop"));
    assert_eq!(server.cli(&["policy", "load", "own.wasm", "--partition", "pool"]).0, 0);
    let viewer = server.token("viewer", json!({"role": "viewer"}));
    let (submitted, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let acknowledged = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                server.submit(job(&format!("j{}", submitted.load(Relaxed)), "default", 1));
                submitted.fetch_add(1, Relaxed);
            }
        });
        until("there is load", || submitted.load(Relaxed) > 50);
        let acknowledged = submitted.load(Relaxed);
        let (status, output) = server.cli(&["backup", "copy"]);
        is_over.store(true, Relaxed);
        assert_eq!(status, 0, "{output}");
        acknowledged
    });
    for file in ["copy", "copy/heddle.db", "copy/admin.token"] {
        assert_eq!(
            fs::metadata(server.path(file)).unwrap().permissions().mode() & 0o077,
            0,
            "{file}"
        );
    }
    let (status, output) = server.cli(&["backup", "copy"]);
    assert!(status == 2 && output.contains("it is not empty"), "{output}");
    assert!(server.cli(&["audit"]).1.contains("backup-taken"));
    assert_eq!(outcome(request(&server.client(&viewer), "POST", "backup")).0, 403);
    let (events, admin) = (server.events(), server.read("data/admin.token"));

    server.kill();
    fs::rename(server.path("data"), server.path("lost")).unwrap();
    fs::rename(server.path("copy"), server.path("data")).unwrap();
    server.start();
    assert_eq!(server.read("data/admin.token"), admin);
    assert_eq!(
        outcome(request(&server.client(&viewer), "GET", "policies/partition:pool")).1["warnings"],
        json!([])
    );
    for number in 0..acknowledged {
        server.get(&format!("jobs/j{number}"));
    }
    assert_eq!(server.events()[..acknowledged], events[..acknowledged]);
}

#[test]
fn a_used_folder_does_not_start_without_a_sound_database() {
    let mut server = with_jobs(300);
    stop(&mut server);
    copy(&server, "data", "sound");
    let (database, token) = (server.path("data/heddle.db"), server.read("data/admin.token"));
    let length = fs::metadata(&database).unwrap().len();
    let harms: [(&str, &dyn Fn()); 6] = [
        ("is missing", &|| fs::remove_file(&database).unwrap()),
        ("is empty", &|| open(&database).set_len(0).unwrap()),
        ("is damaged", &|| open(&database).set_len(length / 2).unwrap()),
        ("is damaged", &|| zero_page(&database, 0)),
        ("is damaged", &|| {
            zero_page(&database, page_with(&database, r#""submitted","job":"j150""#))
        }),
        ("is missing", &|| {
            // As the folder of an older release has it.
            fs::remove_file(database.with_file_name("progress")).unwrap();
            fs::remove_file(&database).unwrap();
        }),
    ];
    for (finding, harm) in harms {
        copy(&server, "sound", "data");
        harm();
        let before = fs::read(&database).ok();
        for _ in 0..2 {
            let log = server.try_start().unwrap_err();
            assert!(
                log.contains(finding) && log.contains("heddle backup") && log.contains("afresh"),
                "{log}"
            );
        }
        assert!(fs::read(&database).ok() == before && server.read("data/admin.token") == token);
    }
}

#[test]
fn a_database_that_has_lost_its_log_starts_only_when_told_to() {
    let mut server = with_jobs(1);
    stop(&mut server);
    server.start();
    // It has no event, only an entry in the audit log.
    server.token("late", json!({"role": "viewer"}));
    server.kill();
    fs::remove_file(server.path("data/heddle.db-wal")).unwrap();
    let log = server.try_start().unwrap_err();
    assert!(log.contains("heddle.db-wal is lost"), "{log}");

    fs::remove_file(server.path("data/progress")).unwrap();
    server.start();
    assert_eq!(server.tasks("j0", "state"), "running");
}

#[test]
fn a_first_start_that_fails_leaves_a_folder_that_the_next_can_use() {
    let mut server =
        Server::prepare("policies: {sharing: {module: 'builtin:yarn', config: {wait: never}}}");
    assert!(server.try_start().is_err());
    server.write("cluster.yaml", LENDING);
    server.start();
}

#[test]
fn an_event_that_cannot_be_read_fails_the_stream_with_its_cause() {
    let mut server = with_jobs(700);
    stop(&mut server);
    let database = rusqlite::Connection::open(server.path("data/heddle.db")).unwrap();
    database.execute("UPDATE events SET body = '{\"id' WHERE id = 600", []).unwrap();
    drop(database);
    server.start();
    let (status, output) = server.cli(&["events", "--no-follow"]);
    assert!(status == 1 && output.contains("the data folder cannot be used"), "{output}");
    assert!(output.lines().count() > 500);
}
