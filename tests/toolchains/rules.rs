//! The rules of `docs/rules.md`, which are under `examples/policies`.

use std::fs;
use std::path::PathBuf;

use crate::{BUILD_AND_TEST, LINT, Project, ROOT, run};

const CONFIG: &str = "rule.yaml";

/// Those that are config, and those that are code.
fn folders() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let entries = fs::read_dir(format!("{ROOT}/examples/policies")).unwrap();
    entries.map(|entry| entry.unwrap().path()).partition(|folder| folder.join(CONFIG).exists())
}

#[test]
fn every_rule_in_config_meets_its_scenarios() {
    for folder in folders().0 {
        let printed = run(&folder, &format!("heddle simulate {CONFIG} tests/scenario.yaml"));
        assert!(printed.contains("all met"), "{}: {printed}", folder.display());
    }
}

#[test]
fn the_page_links_to_every_rule_and_shows_its_config_as_it_is() {
    let page = fs::read_to_string(format!("{ROOT}/docs/rules.md")).unwrap();
    let (in_config, in_code) = folders();
    assert_eq!(in_config.len() + in_code.len(), 10);
    for folder in in_config.iter().chain(&in_code) {
        let link = format!("(../examples/policies/{})", folder.file_name().unwrap().display());
        assert!(page.contains(&link), "the page lacks {link}");
    }
    for folder in in_config {
        let config = fs::read_to_string(folder.join(CONFIG)).unwrap();
        for line in config.lines().filter(|line| line.contains("from: ")) {
            assert!(page.contains(line.trim()), "the page lacks {line}");
        }
    }
}

#[test]
#[ignore = "needs the guest toolchains"]
fn every_rule_in_code_passes() {
    for folder in folders().1 {
        Project::copy_of(&folder).run(&format!("{BUILD_AND_TEST} && {LINT}"));
    }
}
