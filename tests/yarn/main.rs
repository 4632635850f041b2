//! The importers for YARN, on our own files, on public ones, and beside the real CapacityScheduler; and
//! the plug-in in a live cluster.

#[path = "../support/yarn.rs"]
mod case;
mod differences;
mod differential;
mod generate;
mod importing;
mod live;
mod peer;
mod public;
mod refusals;
#[path = "../support/swtpm.rs"]
#[expect(dead_code, reason = "the tests of attestation use the rest")]
mod swtpm;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::case::{items, text, xml};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Where a test's files are, and `heddle` runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Standard output and standard error, or for exit status 2, the latter.
    #[track_caller]
    fn heddle(&self, arguments: &[&str]) -> Result<(String, String), String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command
            .current_dir(&self.0)
            .args(arguments)
            .env("HEDDLE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        let output = command.output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        match output.status.code() {
            Some(0) => Ok((out, errors)),
            Some(2) => Err(errors),
            other => panic!("{arguments:?} ends with {other:?}: {errors}"),
        }
    }

    /// Saves the output as `name`, and returns the warnings.
    #[track_caller]
    fn import(&self, name: &str, arguments: &[&str]) -> String {
        let (out, warnings) = self.heddle(&[&["import"], arguments].concat()).unwrap();
        self.write(name, out);
        warnings
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.heddle(&[arguments, &["--format", "json"]].concat()).unwrap().0)
            .unwrap()
    }
}
