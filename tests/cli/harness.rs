//! `heddle policy test`, `eval`, `inspect` and `bench`, on components that need no toolchain.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;
use tempfile::TempDir;

use crate::wat_guests::component;
use crate::{Output, folder_with, heddle, heddle_in};

const CALLS: &str = r#"
- name: lends what is open
  call: plan
  config: {grace: 1m}
  input: {partitions: {pool: {exclusive: false}}}
  expect: {grants: [{lender: pool, borrowers: [default], grace: 60s}]}
- name: "a <wrong> & \"odd\" guess"
  call: plan
  input: {partitions: {pool: {exclusive: false}}}
  expect: {grants: [{lender: pool, wait: 0s, limit: {gpu: 1}}]}
- {call: validate, config: {grase: 1m}, expect: {refused: "`grase`"}}
- {call: validate, config: {grase: 1m}, expect: {}}
"#;

const SCENARIO: &str = "
partitions: {pool: {exclusive: false}}
nodes: [{name: p, partition: pool, resources: {cpu: 1}}]
policies: {sharing: {module: ../policy.wasm}}
jobs: [{name: j, tasks: [{resources: {cpu: 1}}]}]
expect: [{at: 5s, borrowed: 1}]";

fn project(policy: &[u8], tests: &[(&str, &str)]) -> TempDir {
    let tests = tests.iter().map(|(name, text)| (*name, text.as_bytes()));
    folder_with(&Vec::from_iter(tests.chain([("policy.wasm", policy)])))
}

fn yarn(tests: &[(&str, &str)]) -> TempDir {
    project(heddle_sandbox::builtin("yarn").unwrap(), tests)
}

fn test(folder: &TempDir, arguments: &[&str]) -> Output {
    heddle_in(folder, &[&["policy", "test"], arguments].concat())
}

#[test]
fn a_failure_shows_its_difference_and_exits_with_1() {
    let late = SCENARIO.replace("5s", "4s");
    let folder = yarn(&[
        ("tests/calls.yaml", CALLS),
        ("tests/good.yaml", SCENARIO),
        ("tests/late.yaml", &late),
    ]);
    let output = test(&folder, &["--junit", "out.xml"]);
    assert_eq!(output.status, 1);
    assert_snapshot!(output.stdout);

    let xml = fs::read_to_string(folder.path().join("out.xml")).unwrap();
    assert!(xml.contains(r#"<testsuite name="calls.yaml" tests="4" failures="2""#), "{xml}");
    assert!(xml.contains(r#"name="a &lt;wrong&gt; &amp; &quot;odd&quot; guess""#), "{xml}");
    assert_eq!(
        test(&folder, &["--filter", "What is OPEN", "--format", "json"]).json()["passed"],
        1
    );
    assert_eq!(test(&folder, &["--filter", "nothing"]).status, 2);
    assert_eq!(test(&folder, &["--junit", "tests/calls.yaml"]).status, 2);
}

#[test]
fn a_test_that_cannot_mean_anything_is_bad_input() {
    let files = [
        "{call: plan, input: {}}",
        "{call: plan, input: {}, expcet: {}}",
        "{call: plan, input: {partitions: {a: {demand: [{lenders: [b]}]}}}, expect: {}}",
        "{call: admit, input: {}, expect: {}}",
        "nodes: []",
    ];
    let outputs = files.map(|text| test(&yarn(&[("tests/t.yaml", text)]), &[]));
    assert!(outputs.iter().all(|output| output.status == 2));
    assert_snapshot!(outputs.map(|output| output.stderr).concat());
}

#[test]
fn generated_inputs_find_a_flaw_and_shrink_it_to_a_test_that_fails() {
    // It lends partition 1 to partition 0 whether or not it may, and loops from 10s on.
    let guest = component("loop");
    let report =
        test(&project(&guest, &[]), &["--fuel", "1M", "--filter", "huge", "--format", "json"]);
    let report: serde_json::Value = serde_json::from_str(&report.stdout).unwrap();
    let failure = &report["tests"][0];
    assert_eq!(failure["failures"][0], "it faults: it used up its fuel of 1000000, in `misbehave`");
    let smallest = r#"{"call":"plan","budget":{"fuel":1000000,"memory":134217728},"config":{},"input":{"now":"1h"},"expect":{}}"#;
    assert_eq!(failure["input"], smallest);
    assert_eq!(
        test(&project(&guest, &[("tests/t.json", smallest)]), &["--filter", "t.json"]).status,
        1
    );

    let output = test(&project(&component("frugal"), &[]), &["--filter", "empty"]);
    assert_snapshot!(output.stdout);
}

#[test]
fn the_built_in_policies_pass_the_generated_inputs() {
    let profile =
        format!("{{profiles: [{{name: p, level: 1, pcrs: {{17: {}}}}}]}}", "a1".repeat(32));
    for (name, config) in [
        ("builtin:yarn", "{}"),
        (
            "builtin:tenants",
            "{loans: [{from: '*', keep: {fpga: 1}}, {from: x, queues: [q]}], weights: {x: 3}}",
        ),
        ("builtin:hierarchy", "{groups: {near: [a, b], all: [near, default]}}"),
        ("builtin:measured-boot", &profile),
    ] {
        let output = heddle(&["policy", "test", name, "--config", config]);
        assert!(output.status == 0, "{name}: {}{}", output.stdout, output.stderr);
    }
}

#[test]
fn watching_runs_again_after_a_change() {
    let folder = yarn(&[("tests/t.yaml", "{call: validate, expect: {}}")]);
    let mut command = crate::command();
    command.current_dir(&folder).args(["policy", "test", "--watch", "--filter", "t.yaml"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut totals = lines.filter(|line| line.starts_with("1 test"));
    let first = totals.next();
    fs::write(folder.path().join("tests/u.t.yaml"), "{call: validate, expect: {refused: x}}")
        .unwrap();
    fs::remove_file(folder.path().join("tests/t.yaml")).unwrap();
    let second = totals.next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(
        [first.unwrap(), second.unwrap()],
        ["1 test: 1 passed, 0 failed.", "1 test: 0 passed, 1 failed."]
    );
}

#[test]
fn eval_answers_one_call_and_inspect_and_bench_describe_the_policy() {
    let folder = yarn(&[(
        "call.json",
        r#"{"call": "plan", "input": {"partitions": {"p": {"exclusive": false}}}}"#,
    )]);
    let policy = |arguments: &[&str]| heddle_in(&folder, &[&["policy"], arguments].concat());
    assert_eq!(
        policy(&["eval", ".", "call.json", "--config", "wait: 2m"]).json()["grants"][0]["wait"],
        "2m"
    );
    assert_eq!(policy(&["eval", ".", "call.json", "--config", "{wiat: 2m}"]).status, 2);

    let facts = policy(&["inspect", "policy.wasm", "--format", "json"]).json();
    let bytes = heddle_sandbox::builtin("yarn").unwrap();
    let digest = format!("sha256:{}", hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes)));
    assert_eq!(
        [&facts["kind"], &facts["version"], &facts["digest"]],
        [&json!("sharing"), &json!("0.2.0"), &json!(digest)]
    );

    let costs = policy(&["bench", ".", "--format", "json"]).json();
    let fuel = costs["calls"][1]["fuel"].as_u64().unwrap();
    assert!(fuel > costs["calls"][0]["fuel"].as_u64().unwrap());
    assert_eq!(
        policy(&["bench", ".", "--calls-only", "--fuel", &(fuel / 2).to_string()]).status,
        1
    );
}

#[test]
fn a_test_that_would_not_run_the_policy_does_not_pass_in_silence() {
    let other =
        SCENARIO.replace("../policy.wasm", "'builtin:tenants', config: {loans: [{from: pool}]}");
    let output = test(&yarn(&[("tests/other.yaml", &other)]), &[]);
    assert!(output.status == 1 && output.stdout.contains("it never calls this policy"));
    for (text, words) in [
        ("# nothing", "is empty"),
        ("{call: plan, expect: {grant: []}}", "did you mean `grants`"),
        ("{call: plan, expect: {refused: x}}", "unknown key `refused`"),
        ("{node: [], jobs: []}", "did you mean `nodes`"),
    ] {
        let output = test(&yarn(&[("tests/a.yaml", text)]), &[]);
        assert!(output.status == 2 && output.stderr.contains(words), "{}", output.stderr);
    }
    let stderr = test(&yarn(&[("tests/a.ymal", CALLS)]), &[]).stderr;
    assert!(stderr.contains("a.ymal is skipped") && stderr.contains("there are no tests"));
}

#[test]
fn a_saved_input_keeps_the_budget_under_which_it_failed() {
    let output = test(&yarn(&[]), &["--filter", "50 part", "--fuel", "50k"]);
    let input = output.stdout.lines().find(|line| line.contains(r#"{"call""#)).unwrap();
    let output = test(&yarn(&[("tests/saved.json", input)]), &["--filter", "saved"]);
    assert!(output.status == 1 && output.stdout.contains("used up its fuel"), "{}", output.stdout);
}

const SHARING_0_2: &str = "tests/fixtures/0.2/sharing";
const TRUST_0_2: &str = "tests/fixtures/0.2/trust";

#[test]
fn inspect_shows_what_a_policy_says_of_itself() {
    let facts = heddle(&["policy", "inspect", SHARING_0_2, "--format", "json"]).json();
    assert_eq!(facts["description"]["name"], "echo");
    assert_eq!(facts["description"]["config-schema"]["properties"]["span"]["format"], "duration");
    assert_eq!(facts["needs"]["zones"], json!(["Europe/Berlin"]));

    let tenants =
        |more: &[&str]| heddle(&[&["policy", "inspect", "builtin:tenants"], more].concat());
    let unloaded = heddle(&["policy", "inspect", "builtin:measured-boot"]);
    assert!(unloaded.stdout.contains("give one with --config"));
    assert!(tenants(&["--config", "{loans: [{from: a}]}"]).stdout.contains(r#"partitions: ["a"]"#));
    assert_eq!(tenants(&["--config", "{lones: []}"]).status, 2);

    let old = heddle(&["policy", "inspect", "tests/fixtures/0.1/trust", "--format", "json"]).json();
    assert_eq!([&old["description"], &old["needs"]], [&json!(null); 2]);
}

#[test]
fn generated_inputs_follow_what_a_policy_needs() {
    let output = heddle(&["policy", "test", TRUST_0_2]);
    assert_eq!(output.status, 0, "{}", output.stdout);
    for group in ["dates", "nodes without evidence", "outside data"] {
        assert!(output.stdout.contains(&format!("ok    generated: {group}")), "{}", output.stdout);
    }

    // Under this config it faults on a label that is no number, and it has a test with that label.
    let output = heddle(&["policy", "test", TRUST_0_2, "--config", "{strict: true}"]);
    assert!(output.stdout.contains("FAIL  generated: nodes without evidence"), "{}", output.stdout);
    assert!(output.stdout.contains(r#""tier":"true""#), "{}", output.stdout);
}

#[test]
fn a_fault_names_the_policys_error_and_its_function() {
    let call = "
- {call: plan, config: {do: crash}, expect: {fault: 'Assertion failed'}}
- {call: plan, config: {do: spin}, budget: {fuel: 1M}, expect: {}}";
    let policy = fs::read(format!("{SHARING_0_2}/policy.wasm")).unwrap();
    let printed =
        test(&project(&policy, &[("tests/t.yaml", call)]), &["--filter", "t.yaml"]).stdout;
    assert!(printed.contains("1 passed, 1 failed"), "{printed}");
    assert!(printed.contains("fuel of 1000000, in `spin`, called from `policy_plan`"), "{printed}");
}

#[test]
fn coverage_says_where_there_is_none() {
    let output = heddle(&["policy", "test", SHARING_0_2, "--coverage"]);
    assert!(output.status == 2 && output.stderr.contains("is not a policy project"));
    let output = heddle(&["policy", "test", "builtin:yarn", "--coverage"]);
    assert_eq!(output.status, 2);
}
