//! `heddle policy diff`, and recording and replaying calls.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;
use tempfile::TempDir;

use crate::{ROOT, folder_with, heddle, heddle_in};

const LENDING: &str = "examples/lending.yaml";

#[test]
fn diff_shows_who_gains_and_where_the_runs_part() {
    assert_snapshot!(heddle(&["policy", "diff", LENDING, "--old", "builtin:yarn"]).success());
    let diff =
        heddle(&["policy", "diff", LENDING, "--new-config", "{loans: []}", "--format", "json"])
            .json();
    let reports = &diff["queues"][0];
    assert_eq!([&reports["name"], &reports["verdict"]], [&json!("reports"), &json!("loses")]);
    assert_eq!(diff["first_difference"]["old"]["borrowed"], true);
}

#[test]
fn diff_takes_a_file_to_merge_and_can_serve_as_a_check() {
    let strict = "policies: {trust: {module: 'builtin:measured-boot', config: {profiles: [], queues: {finance: {min-level: 1}}}}}";
    let folder = folder_with(&[("strict.yaml", strict), ("same.yaml", "scheduler: {replan: 1s}")]);
    let trust = format!("{ROOT}/examples/trust.yaml");
    let diff = |new| heddle_in(&folder, &["policy", "diff", &trust, "--new", new, "--exit-code"]);
    assert!(diff("same.yaml").success().contains("Every decision is the same"));
    assert_eq!(diff("strict.yaml").status, 1);
    assert_eq!(diff("missing.wasm").status, 2);
}

fn record(scenario: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    heddle_in(&folder, &["simulate", &format!("{ROOT}/{scenario}"), "--record", "calls"]).success();
    folder
}

#[test]
fn every_recorded_case_replays_exactly() {
    let scenarios =
        ["sharing", "trust"].map(|it| fs::read_dir(format!("{ROOT}/tests/cases/{it}")).unwrap());
    let mut replayed = 0;
    for path in scenarios.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let folder = record(path.strip_prefix(ROOT).unwrap().to_str().unwrap());
        let calls = fs::read_to_string(folder.path().join("calls")).unwrap();
        let modules =
            ["yarn", "tenants", "hierarchy", "measured-boot"].map(|name| format!("builtin:{name}"));
        for module in modules.iter().filter(|module| calls.contains(*module)) {
            let replay =
                heddle_in(&folder, &["policy", "replay", "calls", module, "--format", "json"])
                    .json();
            assert!(
                replay["is_exact"] == true && replay["differing"] == 0,
                "{}: {replay}",
                path.display()
            );
            replayed += 1;
        }
    }
    assert!(replayed > 20, "{replayed}");
}

#[test]
fn replay_shows_anothers_answers_and_finds_a_changed_record() {
    let folder = record(LENDING);
    let replay =
        |rest: &[&str]| heddle_in(&folder, &[&["policy", "replay", "calls"], rest].concat());
    let other = [
        "builtin:tenants",
        "--config",
        "{loans: [{from: research, to: analytics, max: 75%, grace: 1m}]}",
    ];
    assert!(replay(&other).success().contains(r#"grants[0].grace: "30s" -> "1m""#));
    assert_eq!(replay(&[&other[..], &["--exit-code"]].concat()).status, 1);
    assert_eq!(replay(&["builtin:measured-boot"]).status, 2);

    let calls = fs::read_to_string(folder.path().join("calls")).unwrap();
    fs::write(folder.path().join("calls"), calls.replacen(r#""fuel":"#, r#""fuel":1"#, 1)).unwrap();
    let output = replay(&["builtin:tenants"]);
    assert!(
        output.status == 1 && output.stdout.starts_with("line 1, plan at 0s\n  fuel: 1"),
        "{}",
        output.stdout
    );

    fs::write(folder.path().join("calls"), &calls[..calls.len() - 9]).unwrap();
    let output = replay(&["builtin:tenants"]);
    assert!(
        output.status == 2 && output.stderr.contains(&format!("calls:{}:", calls.lines().count())),
        "{}",
        output.stderr
    );
}
