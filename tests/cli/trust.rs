//! Trust in scenarios: what the commands say of it, and what a faulty policy can do.

use insta::assert_snapshot;
use serde_json::json;

use crate::wat_guests::component;
use crate::{folder_with, heddle, heddle_in};

const EXAMPLE: &str = "examples/trust.yaml";

/// The guest replaces a working policy at 10s. The verdict runs out at 60s.
const SWAP: &str = "
nodes: [{name: a, evidence: {pcrs: &pcrs {17: a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1}}}]
queues: {finance: {}, general: {}}
policies:
  trust:
    module: builtin:measured-boot
    config: {valid-for: 60s, profiles: [{name: p, level: 1, pcrs: *pcrs}], queues: {finance: {min-level: 1}}}
jobs:
  - {name: bound, queue: finance, tasks: [{}]}
  - {name: asks, queue: general, tasks: [{require: trust.level >= 1}]}
  - {name: plain, queue: general, tasks: [{}]}
  - {name: late-asks, queue: general, submit: 20s, tasks: [{require: trust.level >= 1}]}
  - {name: late-plain, queue: general, submit: 20s, tasks: [{}]}
events:
  - {at: 10s, policies: {trust: {module: guest.wasm}}}
  - {at: 30s, evidence: {node: a, pcrs: *pcrs}}
expect:
  - {at: 59s, evicted: 0}
  - {at: 60s, job: asks, evicted: 1}
  - {job: plain, running: 1, evicted: 0}
  - {job: late-asks, running: 0, evicted: 0}
";

/// Returns the explanation of `late-asks` at 40s.
#[track_caller]
fn swap_to(guest: &str, expectations: &str) -> String {
    let scenario = format!("{SWAP}{expectations}").into_bytes();
    let folder = folder_with(&[("s.yaml", scenario), ("guest.wasm", component(guest))]);
    let output = heddle_in(&folder, &["simulate", "s.yaml"]);
    assert!(output.stderr.contains("guest.wasm has faulted"), "{}", output.stderr);
    output.success();
    heddle_in(&folder, &["explain", "late-asks", "--scenario", "s.yaml", "--at", "40s"]).success()
}

#[test]
fn when_appraise_faults_nothing_new_is_trusted_and_other_work_goes_on() {
    let explanation = swap_to("trust-allow", "  - {at: 20s, job: late-plain, running: 1}");
    assert!(
        explanation.contains("a is unknown: the trust policy has failed on its evidence"),
        "{explanation}"
    );
}

#[test]
fn when_admit_faults_too_new_work_waits_and_expiry_still_evicts() {
    let expectations = "  - {at: 20s, job: late-plain, running: 0, reason: policy-fault}
  - {at: 60s, job: bound, running: 0, evicted: 1}";
    swap_to("trust-trap", expectations);
}

#[test]
fn explain_gives_each_verdicts_reason() {
    let explain =
        |rest: &[&str]| heddle(&[&["explain", "audit", "--scenario", EXAMPLE], rest].concat());
    let texts = [&[][..], &["--node", "plain"], &["--at", "2h"]];
    assert_snapshot!(texts.map(|arguments| explain(arguments).success()).join("\n----\n"));
    let report = explain(&["--node", "plain", "--format", "json"]).json();
    let verdict = &report["waiting"][0]["partitions"][0]["steps"][0]["verdicts"][0];
    assert_eq!((&report["reason"], &verdict["state"]), (&json!("trust"), &json!("untrusted")));
}

#[test]
fn check_and_match_see_the_verdicts_of_time_0() {
    assert_eq!(heddle(&["match", EXAMPLE, "trust.state == untrusted"]).success(), "plain\n");
    let report = heddle(&["check", EXAMPLE, "--format", "json"]).json();
    let trusted =
        json!({"state": "trusted", "level": 2, "attributes": {"profile": "txt"}, "nodes": 3});
    assert_eq!(report["trust"]["classes"][0], trusted);
}

#[test]
fn mistakes_about_trust_are_pointed_at() {
    let policy = |config: &str| {
        format!(
            "nodes: [{{name: a}}]\npolicies:\n  trust:\n    module: builtin:measured-boot\n    config: {config}"
        )
    };
    let digest = "a1".repeat(32);
    let scenarios = [
        (2, "nodes: [{name: a, attributes: {trust.level: 9}}]".to_owned()),
        (2, "nodes: [{name: a, evidence: {pcrs: {17: abcd}}}]".to_owned()),
        (2, format!("nodes: [{{name: a, evidence: {{pcrs: {{24: {digest}}}}}}}]")),
        (2, "nodes: [{name: a}]\npolicies: {trust: {module: builtin:yarn}}".to_owned()),
        (2, policy("{profiles: [{name: open, level: 1, pcrs: {}}]}")),
        (2, policy("{profiles: [], queues: {defalt: {min-level: 1}}}")),
        (2, policy("{profiles: [], valid_for: 1h}")),
        (0, format!("nodes: [{{name: a, evidence: {{pcrs: {{17: {digest}}}}}}}]")),
        (
            0,
            "nodes: [{name: a}]\njobs: [{name: j, tasks: [{require: trust.level >= 1}]}]"
                .to_owned(),
        ),
        (0, policy("{profiles: []}\njobs: [{name: j, tasks: [{require: trust.state == good}]}]")),
    ];
    let messages = scenarios.map(|(status, scenario)| {
        let output = heddle_in(folder_with(&[("s.yaml", &scenario)]), &["check", "s.yaml"]);
        assert_eq!(output.status, status, "{scenario}");
        output.stderr
    });
    assert_snapshot!(messages.concat());
}
