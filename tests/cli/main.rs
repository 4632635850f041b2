//! Runs the real binary.

mod attest;
mod bad_input;
#[cfg(unix)]
mod cache;
mod commands;
mod comparing;
mod explanations;
mod files;
mod guests;
mod harness;
mod installing;
mod kubernetes;
mod manual;
#[cfg(unix)]
mod own_build;
mod released;
mod report;
mod rules;
mod sweep;
mod trust;
mod wasi;
mod wit;
mod workloads;

#[path = "../support/browser.rs"]
#[expect(dead_code, reason = "the tests of the server use the rest")]
mod browser;
#[path = "../support/json_schema.rs"]
#[expect(dead_code, reason = "the tests of the server use the rest")]
mod json_schema;
#[path = "../support/promises.rs"]
mod promises;
#[path = "../support/guests.rs"]
#[expect(dead_code, reason = "the tests of the server use the rest")]
mod wat_guests;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    fn success(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}

const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
    command.env("HEDDLE_CACHE", CACHE);
    command
}

fn heddle_in(folder: impl AsRef<Path>, arguments: &[&str]) -> Output {
    let output = command().current_dir(&folder).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn heddle(arguments: &[&str]) -> Output {
    heddle_in(ROOT, arguments)
}

fn folder_with<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}
