//! Each language's real toolchain, from `policy new` to `policy test`. `.ci/toolchains` installs them.

#![cfg(unix)]

mod tutorial;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const LANGUAGES: [&str; 5] = ["rust", "python", "typescript", "go", "c"];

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

const CHECK: &str =
    r#"heddle policy build . && heddle policy test . && "$ROOT/host/author/lint.sh" ."#;

/// Makes, builds, tests and lints a project away from this repository.
fn project(parent: &TempDir, language: &str, kind: &str) -> PathBuf {
    let name = format!("My {language} {kind} policy");
    run(parent.path(), &format!("heddle policy new '{name}' --lang {language} --kind {kind}"));
    run(&parent.path().join(&name), CHECK);
    parent.path().join(name)
}

/// One test, since two Rust projects cannot be built in one target folder at once.
#[test]
#[ignore = "needs the guest toolchains"]
fn every_template_passes_and_the_sharing_ones_decide_alike() {
    let parent = TempDir::new().unwrap();
    let logs = LANGUAGES.map(|language| {
        project(&parent, language, "trust");
        let folder = project(&parent, language, "sharing");
        fs::write(folder.join("own.yaml"), "policies: {sharing: {module: policy.wasm}}").unwrap();
        let simulate = r#"heddle simulate "$ROOT/host/author/tests/parity.yaml" own.yaml --events - --record calls"#;
        let log = run(&folder, simulate);
        run(&folder, "heddle policy replay calls policy.wasm");
        log
    });
    for (language, log) in LANGUAGES.iter().zip(&logs) {
        assert!(*log == logs[0], "{language} decides otherwise than {}", LANGUAGES[0]);
    }
    let events = logs[0].lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let reasons =
        BTreeSet::from_iter(events.filter_map(|it| Some(it["reason"].as_str()?.to_owned())));
    assert!(reasons.contains("recall") && reasons.contains("reclaim"), "{reasons:?}");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn every_example_passes() {
    for example in fs::read_dir(format!("{ROOT}/examples/policies")).unwrap() {
        let folder = TempDir::new().unwrap();
        run(folder.path(), &format!("cp -R {:?}/. . && {CHECK}", example.unwrap().path()));
    }
}

#[test]
#[ignore = "needs the guest toolchains"]
fn python_prints_tells_the_time_and_shows_its_traceback() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "heddle policy new . --lang python");
    let path = folder.path().join("policy.py");
    let body = "settings = parse_config(config)
        print('it is', time.time(), dict(os.environ).get('HOME'), os.path.exists('/etc'))
        time.sleep(1 // len(view.state) * 3600)";
    let source =
        fs::read_to_string(&path).unwrap().replace("settings = parse_config(config)", body);
    fs::write(path, source.replace("import json", "import json, os, time")).unwrap();
    // Any command builds a project whose source is newer.
    run(folder.path(), "heddle policy inspect .");

    let eval = |state: &str| {
        let call = format!("{{call: plan, input: {{now: 90s, state: \"{state}\"}}}}");
        let output = shell(folder.path(), &format!("heddle policy eval . <<< '{call}'"));
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(eval("xx"), (Some(0), "it is 90.0 None False\n".into()));
    for (state, words) in [("", "ZeroDivisionError"), ("x", "used up its fuel")] {
        let (status, log) = eval(state);
        assert!(status == Some(1) && log.contains(words), "{log}");
    }
}
