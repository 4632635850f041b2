//! Each language's real toolchain, from `policy new` to `policy test`. `.ci/toolchains` installs them.

#![cfg(unix)]

mod libraries;
mod own_builds;
mod released;
mod rules;
mod templates;
mod tutorial;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use heddle_author::Language;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const LANGUAGES: [&str; 5] = ["rust", "python", "typescript", "go", "c"];

const BUILD_AND_TEST: &str = "heddle policy build . && heddle policy test .";
const LINT: &str = r#""$ROOT/host/author/lint.sh" ."#;

/// Runs a script in `folder`, with the new `heddle` first on the PATH.
fn shell(folder: &Path, script: &str) -> Output {
    let own = Path::new(env!("CARGO_BIN_EXE_heddle")).parent().unwrap().to_owned();
    let others = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap()));
    let mut bash = Command::new("bash");
    bash.current_dir(folder).env("PATH", env::join_paths([vec![own], others].concat()).unwrap());
    bash.env("ROOT", ROOT).env("HEDDLE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    // The Rust projects share their dependencies' builds.
    bash.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/guests"));
    bash.args(["-ec", script]).output().unwrap()
}

#[track_caller]
fn run(folder: &Path, script: &str) -> String {
    let output = shell(folder, script);
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "in {}: {script}\n{stdout}\n{stderr}", folder.display());
    stdout
}

/// An empty folder for a project, away from this repository.
struct Project {
    parent: TempDir,
    /// Rust projects share a name and a target folder, so only one can be built at a time.
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Project {
    fn empty(language: &str) -> Self {
        static RUST: Mutex<()> = Mutex::new(());
        let turn =
            (language == "rust").then(|| RUST.lock().unwrap_or_else(PoisonError::into_inner));
        let project = Self { parent: TempDir::new().unwrap(), _turn: turn };
        fs::create_dir(project.folder()).unwrap();
        project
    }

    fn new(language: &str, kind: &str) -> Self {
        let project = Self::empty(language);
        project.run(&format!("heddle policy new . --lang {language} --kind {kind}"));
        project
    }

    fn copy_of(original: &Path) -> Self {
        let project = Self::empty(Language::of(original).map_or("other", Language::name));
        project.run(&format!("cp -R {original:?}/. ."));
        project
    }

    fn folder(&self) -> PathBuf {
        self.parent.path().join("My policy")
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        run(&self.folder(), script)
    }

    /// The exit status, and standard error.
    fn attempt(&self, script: &str) -> (Option<i32>, String) {
        let output = shell(&self.folder(), script);
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
