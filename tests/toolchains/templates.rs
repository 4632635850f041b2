//! The projects that `heddle policy new` writes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::{BUILD_AND_TEST, LANGUAGES, LINT, Project, ROOT};

/// The command in the table of unit tests in `docs/languages.md`.
fn unit_test_command(language: &str) -> String {
    let page = fs::read_to_string(format!("{ROOT}/docs/languages.md")).unwrap();
    let (_, section) = page.split_once("## Unit tests").unwrap();
    let row = section.lines().find(|line| line.starts_with(&format!("| `{language}`"))).unwrap();
    row.rsplit('`').nth(1).unwrap().to_owned()
}

fn checked_project(language: &str, kind: &str) -> Project {
    let project = Project::new(language, kind);
    // The linter goes first, since it makes cargo forget the last project of this name.
    project.run(LINT);
    let unit_tests = unit_test_command(language);
    assert!(project.run("cat README.md").contains(&unit_tests));
    project.run(&unit_tests);
    project.run(BUILD_AND_TEST);

    let facts = project.run("heddle policy inspect . --format json");
    let facts: Value = serde_json::from_str(&facts).unwrap();
    let schema: Value = serde_json::from_str(&project.run("cat config.schema.json")).unwrap();
    assert_eq!(facts["description"]["name"], "My policy");
    assert_eq!(facts["description"]["version"], "0.1.0");
    assert_eq!(facts["description"]["config-schema"], schema);
    check_coverage(&project, language, kind);
    project
}

/// A template's tests reach all of it, and one test alone does not.
fn check_coverage(project: &Project, language: &str, kind: &str) {
    if ["rust", "c"].contains(&language) {
        let (status, error) = project.attempt("heddle policy test . --coverage");
        assert!(status == Some(2) && error.contains("measure its unit tests natively"), "{error}");
        return;
    }
    let missed_lines = |filter: &str| {
        let command = format!("heddle policy test . --coverage --filter '{filter}' --format json");
        let report: Value = serde_json::from_str(&project.run(&command)).unwrap();
        let [file] = &report["coverage"].as_array().unwrap()[..] else { panic!("{report}") };
        let source = project.run(&format!("cat {}", file["file"]));
        let numbers = file["missed"].as_array().unwrap().iter().map(|it| it.as_u64().unwrap());
        String::from_iter(numbers.map(|number| source.lines().nth(number as usize - 1).unwrap()))
    };
    assert_eq!(missed_lines(".yaml"), "");
    let (test, reached, missed) = match kind {
        "sharing" => ("follows its config", "it is exclusive", "it has nothing to spare"),
        _ => ("needs proof", "Secure Boot is not known", "PCR 0 shows no listed firmware"),
    };
    let lines = missed_lines(test);
    assert!(lines.contains(missed) && !lines.contains(reached), "{language}: {lines}");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn every_trust_template_passes() {
    for language in LANGUAGES {
        checked_project(language, "trust");
    }
}

#[test]
#[ignore = "needs the guest toolchains"]
fn every_sharing_template_passes_and_they_decide_alike() {
    let logs = LANGUAGES.map(|language| {
        let project = checked_project(language, "sharing");
        project.run("echo 'policies: {sharing: {module: policy.wasm}}' > own.yaml");
        let log = project.run(
            r#"heddle simulate "$ROOT/host/author/tests/parity.yaml" own.yaml --events - --record calls"#,
        );
        project.run("heddle policy replay calls policy.wasm");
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
fn deleting_the_schema_calls_for_a_build() {
    let project = Project::new("c", "trust");
    project.run("heddle policy build . && rm config.schema.json");
    assert!(!project.run("heddle policy inspect .").contains("firmware"));
}
