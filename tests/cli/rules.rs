//! Grants with tests, the ceiling, data and dates, as an operator meets them.

use insta::assert_snapshot;
use serde_json::Value;

use crate::{Output, folder_with, heddle, heddle_in};

const CLUSTER: &str = "
data: {price: 140}
partitions: {lab: {exclusive: false}}
nodes:
  - {name: old, partition: lab, resources: {gpu: 8}, attributes: {gpu.model: V100}}
  - {name: new, partition: lab, resources: {gpu: 8}, attributes: {gpu.model: H100}}
jobs:
  - {name: owner, tasks: [{partition: lab, resources: {gpu: 1}, require: node == old}]}
  - {name: large, user: bob, submit: 1s, tasks: [{resources: {gpu: 8}}]}
  - {name: small, submit: 1s, tasks: [{resources: {gpu: 1}, require: node == old}]}
until: 1m
";

/// A file that puts `builtin:tenants` in a slot, with one rule.
fn rule(slot: &str, keys: &str) -> String {
    format!(
        "policies:\n  {slot}:\n    module: builtin:tenants\n    config: {{loans: [{{from: lab, {keys}}}]}}\n"
    )
}

fn run(more: &str, arguments: &[&str]) -> Output {
    heddle_in(folder_with(&[("s.yaml", format!("{CLUSTER}{more}"))]), arguments)
}

/// The inputs of the policy's calls in a simulation.
fn calls(scenario: &str) -> Vec<Value> {
    let folder = folder_with(&[("s.yaml", scenario)]);
    heddle_in(&folder, &["simulate", "s.yaml", "--record", "calls"]).success();
    let lines = std::fs::read_to_string(folder.path().join("calls")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn explain_quotes_the_clause_that_keeps_a_task_out() {
    let cases = [
        ("sharing", "nodes: 'has(gpu.model) && gpu.model != H100'", "large"),
        ("sharing", "jobs: '!gang && (user == ada || time-limit <= 2h)'", "large"),
        ("sharing", "when: price < 100", "large"),
        ("sharing", "when: cost < 100", "large"),
        ("sharing", "whole-nodes: true", "small"),
        ("ceiling", "nodes: gpu.model != H100", "large"),
        ("ceiling", "max: 25%", "large"),
    ];
    let mut all = String::new();
    for (slot, keys, job) in cases {
        let explanation = run(&rule(slot, keys), &["explain", job, "--scenario", "s.yaml"]);
        all += &format!("# {slot}: {keys}\n{}\n", explanation.success());
    }
    assert_snapshot!(all);
}

#[test]
fn a_mistake_in_a_rule_is_refused_at_its_place() {
    let mistakes = [
        "nodes: 'gpu.model !='",
        "nodes: 'count(a, node) > 0'",
        "jobs: usr == ada",
        "jobs: time-limit <= 2",
        "zone: Europe/Berlim",
        "days: [sat, sunn]",
        "except: 2027-02-30",
        "except: 2027-05-10..2027-05-01",
    ];
    let mut all = String::new();
    for keys in mistakes {
        let output = run(&rule("sharing", keys), &["check", "s.yaml"]);
        assert_eq!(output.status, 2, "{keys}");
        all += &output.stderr;
    }
    assert_snapshot!(all);
}

#[test]
fn a_rule_that_is_probably_not_meant_gets_a_warning() {
    let cases = [
        ("grace: 1h", "its grace of 1h is cut to 10m"),
        ("nodes: gpu.modle != H100", "did you mean `gpu.model`?"),
        ("jobs: queue != defualt", "did you mean `default`?"),
        ("when: prize < 100", "the data has no `prize`; did you mean `price`?"),
    ];
    for (keys, warning) in cases {
        let output = run(&rule("sharing", keys), &["check", "s.yaml"]);
        assert!(output.status == 0 && output.stderr.contains(warning), "{}", output.stderr);
    }
    let meant = rule("sharing", "jobs: queue == default, when: 'price < 100 && !freeze'");
    assert_eq!(run(&meant, &["check", "s.yaml"]).stderr, "");
}

#[test]
fn a_bad_start_is_refused() {
    for (start, cause) in [("26.03.2027", "such as 2027-03-26"), ("1969-12-31", "before 1970")] {
        let output = run(&format!("start: {start}"), &["check", "s.yaml"]);
        assert!(output.status == 2 && output.stderr.contains(cause), "{}", output.stderr);
    }
}

#[test]
fn the_schema_knows_the_configs_of_the_built_in_policies() {
    let schema = heddle(&["schema"]).json();
    let faults = |rule: Value| {
        let sharing = serde_json::json!({"module": "builtin:tenants", "config": {"loans": [rule]}});
        let file = serde_json::json!({"nodes": [], "policies": {"sharing": sharing}});
        jsonschema::validator_for(&schema).unwrap().iter_errors(&file).count()
    };
    assert_eq!(faults(serde_json::json!({"from": "lab", "whole-nodes": true})), 0);
    assert_ne!(faults(serde_json::json!({"from": "lab", "whole-node": true})), 0);
}

#[test]
fn a_rule_of_the_clock_is_asked_as_seldom_in_any_year() {
    let fortnight = |start: &str| {
        let nights = rule("sharing", "hours: '20:00-06:00', zone: Europe/Berlin");
        let jobs = "jobs: [{name: j, tasks: [{count: 2000, resources: {gpu: 1}, duration: 1h}]}]";
        let nodes = "nodes: [{name: n, partition: lab, resources: {gpu: 8}}]";
        calls(&format!("start: {start}\n{nodes}\n{jobs}\n{nights}until: 14d")).len()
    };
    // One at the start, and two a day.
    assert_eq!([fortnight("1970-01-01"), fortnight("2027-01-01")], [29, 29]);
}

#[test]
fn state_survives_a_change_of_config() {
    let config = |max: &str| {
        format!(
            "{{module: builtin:tenants, config: {{half-life: 1h, loans: [{{from: lab, max: {max}}}]}}}}"
        )
    };
    let scenario = format!(
        "{}policies: {{sharing: {}}}\nevents: [{{at: 2h, policies: {{sharing: {}}}}}]",
        CLUSTER.replace("until: 1m", "until: 3h"),
        config("100%"),
        config("90%")
    );
    let calls = calls(&scenario);
    let first_new = calls.iter().position(|call| call["config"] != calls[0]["config"]).unwrap();
    let kept = &calls[first_new - 1]["answer"]["state"];
    assert!(!kept.is_null());
    assert_eq!(&calls[first_new]["input"]["state"], kept);
}
