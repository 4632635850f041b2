//! Runs each scenario under `tests/cases` and in `examples` as a test, and checks its `expect`.
//!
//! A test has its file's path as its name: `cargo test --workspace --test cases fragmented`.
//! That builds only this crate and those below it. `-p heddle-sim` works too, but it selects other
//! features, and so builds wasmtime a second time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use heddle_sandbox::Sandbox;
use heddle_scenario::Scenario;
use heddle_sim::{Policies, Simulation};
use libtest_mimic::{Arguments, Failed, Trial};

/// Compiling a built-in policy takes far longer than running a case.
const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

fn main() -> ExitCode {
    // From the repository's root, a failure names its file as an editor can open it.
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
    let cases = scenarios_under(Path::new("tests/cases"));
    // The folders in `examples` hold other things, such as Kubernetes' manifests.
    let examples = scenarios_in(Path::new("examples"));
    assert!(!cases.is_empty() && !examples.is_empty(), "the scenarios have moved");

    let mut trials = Vec::new();
    for path in cases.into_iter().chain(examples) {
        trials.push(Trial::test(path.display().to_string(), move || check(&path)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(path: &Path) -> Result<(), Failed> {
    let scenario = Scenario::load(&[path])?;
    if scenario.expectations.is_empty() {
        return Err(format!("{}:1: a case needs an `expect`", path.display()).into());
    }
    let mut sandbox = Sandbox::new()?;
    sandbox.use_cache(CACHE)?;
    let policies = Policies::load(&scenario, &mut sandbox)?;
    let summary = Simulation::new(&scenario, &policies).run(&mut ())?;
    if summary.failures.is_empty() {
        return Ok(());
    }
    let lines = Vec::from_iter(summary.failures.iter().map(ToString::to_string));
    Err(lines.join("\n").into())
}

/// The scenarios in `folder` and in every folder below it.
fn scenarios_under(folder: &Path) -> Vec<PathBuf> {
    let mut scenarios = scenarios_in(folder);
    for path in entries(folder) {
        if path.is_dir() {
            scenarios.extend(scenarios_under(&path));
        }
    }
    scenarios
}

fn scenarios_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = entries(folder);
    paths.retain(|path| path.extension().is_some_and(|it| it == "yaml" || it == "yml"));
    paths
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths
}
