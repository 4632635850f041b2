//! Policies that misbehave, as real components.

use serde_json::Value;

use crate::wat_guests::{component, encode, source};
use crate::{Output, folder_with, heddle_in};

/// The guest is `pool`'s own policy. It lends at first, and misbehaves from 10s on.
const SCENARIO: &str = "
partitions: {pool: {sharing: {module: guest.wasm}}, private: {}}
nodes:
  - {name: home, resources: {cpu: 1}}
  - {name: pool, partition: pool, resources: {cpu: 4}}
  - {name: private, partition: private, resources: {cpu: 4}}
jobs:
  - {name: brief, tasks: [{resources: {cpu: 1}, duration: 12s}]}
  - {name: early, tasks: [{count: 2, resources: {cpu: 1}}]}
  - {name: late, submit: 11s, tasks: [{count: 2, resources: {cpu: 1}}]}
  - {name: owner, submit: 13s, tasks: [{partition: pool, resources: {cpu: 3}}]}
until: 13s
expect:
  - {at: 5s, job: early, borrowed: 2}
  - {at: 13s, job: owner, running: 1}
";

/// No new loan starts and the old ones stay, while work at home starts and reclaims as ever.
const AFTER_A_FAULT: &str = "
  - {at: 11s, job: late, running: 0, reason: policy-fault}
  - {at: 12s, job: late, nodes: [home]}
  - {at: 12s, borrowed: 2, evicted: 0}
  - {at: 13s, borrowed: 1, evicted: 1}
";

const WITHOUT_A_FAULT: &str = "  - {at: 11s, job: late, borrowed: 2, nodes: [pool]}";

fn simulate(guest: Vec<u8>, expectations: &str) -> Output {
    let folder = folder_with(&[
        ("s.yaml", format!("{SCENARIO}{expectations}").into_bytes()),
        ("guest.wasm", guest),
    ]);
    heddle_in(folder, &["simulate", "s.yaml", "--format", "json"])
}

/// Returns the policy counts.
#[track_caller]
fn check(guest: &str, expectations: &str, logged: &str) -> Value {
    let output = simulate(component(guest), expectations);
    assert!(output.stderr.contains(logged), "{:.2000}", output.stderr);
    output.json()["policies"].take()
}

macro_rules! faults {
    ($($test:ident: $guest:literal => $cause:literal,)*) => {$(
        #[test]
        fn $test() {
            assert!(check($guest, AFTER_A_FAULT, $cause)["faults"].as_u64() > Some(0));
        }
    )*};
}

faults! {
    looping: "loop" => "used up its fuel",
    looping_over_bulk_memory: "fill-loop" => "used up its fuel",
    exhausting_memory: "grow-memory" => "its memory is over the limit",
    exhausting_tables: "grow-table" => "its tables are over the limit",
    overflowing_the_stack: "recurse" => "overflowed its stack",
    returning_a_huge_list: "huge-list" => "its answer is over the limit",
    returning_a_huge_state: "huge-state" => "its state of 65537 bytes is over the limit",
    returning_a_list_beyond_its_memory: "wild-list" => "out of bounds",
    flooding_the_log: "log-flood" => "its log is over the limit",

    exhausting_the_gc_heap: "gc-hoard" => "its memory is over the limit of 128 MiB, which counts garbage too",
    filling_the_gc_heap_beside_its_memory: "gc-beside-memory" => "its memory is over the limit",
    growing_its_memory_beside_the_gc_heap: "gc-before-memory" => "its memory is over the limit",
    making_a_huge_array: "gc-huge-array" => "an object that is over the limit of 64 MiB",
    looping_over_array_fills: "gc-fill-loop" => "used up its fuel",
    looping_over_array_copies: "gc-copy-loop" => "used up its fuel",

    throwing: "throw" => "it threw an exception that nothing caught, in `misbehave`",
    looping_over_throws: "throw-loop" => "used up its fuel",
    exhausting_memory_with_exceptions: "throw-hoard" => "its memory is over the limit",
    catching_the_stacks_overflow: "catch-recurse" => "overflowed its stack",
    catching_the_end_of_its_fuel: "catch-loop" => "used up its fuel",
    catching_the_refusal_of_memory: "catch-grow" => "its memory is over the limit",
}

#[test]
fn lending_what_is_not_its_own_drops_that_grant_only() {
    let counts = check("lend-others", WITHOUT_A_FAULT, "does not decide for `private`");
    assert!(counts["faults"] == 0 && counts["invalid_grants"].as_u64() > Some(0));
}

#[test]
fn staying_within_every_limit_is_no_fault_and_its_log_is_escaped() {
    assert_eq!(check("frugal", WITHOUT_A_FAULT, r"says: hello\u{1b}[2J")["faults"], 0);
}

#[test]
fn what_cannot_load_is_refused_with_a_way_to_mend_it() {
    let text = |text: &str| wat::parse_str(text).unwrap();
    let exporting = |version: &str, functions: &[&str], import: &str| {
        let exports = functions.iter().map(|name| format!(r#"(export "{name}" (func $f))"#));
        text(&format!(
            r#"(component {import}
                 (core module $m (func (export "f"))) (core instance $i (instantiate $m))
                 (func $f (canon lift (core func $i "f")))
                 (instance $sharing {}) (export "heddle:policy/sharing@{version}" (instance $sharing)))"#,
            String::from_iter(exports)
        ))
    };
    let importing = |name: &str| {
        let import = format!(r#"(import "{name}" (instance (export "get" (func))))"#);
        exporting("0.1.0", &["validate", "plan"], &import)
    };
    let guests = [
        wat::parse_str(source("loop")).unwrap(),
        component("loop")[..200].to_vec(),
        text("(component)"),
        component("trust-allow"),
        exporting("0.3.0", &["validate", "plan"], ""),
        exporting("0.1.0", &["validate"], ""),
        importing("wasi:keyvalue/store@0.2.0"),
        importing("heddle:policy/host@0.1.9"),
        exporting("0.1.0", &["validate", "plan"], ""),
        [component("loop"), vec![0; 128 << 20]].concat(),
    ];
    let messages = guests.map(|guest| {
        let output = simulate(guest, "");
        assert_eq!(output.status, 2, "{}", output.stderr);
        output.stderr.lines().next().unwrap().to_owned()
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn the_operator_sets_a_policys_budget() {
    let run = |budget: &str| {
        let scenario = SCENARIO.replace("guest.wasm", &format!("guest.wasm, budget: {budget}"));
        let folder = folder_with(&[("s.yaml", scenario.into()), ("guest.wasm", component("loop"))]);
        heddle_in(folder, &["simulate", "s.yaml"]).stderr
    };
    assert!(run("{fuel: 5M}").contains("it used up its fuel of 5000000, in `misbehave`"));
    assert!(run("{memory: 1Mi}").contains("its memory is over the limit of 1 MiB"));
    assert!(run("{fuel: 500m}").contains("such as 500M"));
}

/// A call of `plan` at a time when a guest misbehaves.
const LATE_CALL: &str = "{call: plan, input: {now: 1m, partitions: {pool: {}}}}";

#[test]
fn garbage_and_exceptions_within_the_limits_are_no_fault() {
    assert_eq!(check("gc-frugal", WITHOUT_A_FAULT, "")["faults"], 0);
}

#[cfg(target_os = "linux")]
#[test]
fn calls_with_gc_and_exceptions_replay_exactly_without_the_pool() {
    let scenario = format!("{SCENARIO}{WITHOUT_A_FAULT}");
    for guest in ["gc-frugal", "gc-hoard"] {
        let files = [("s.yaml", scenario.clone().into_bytes()), ("guest.wasm", component(guest))];
        let folder = folder_with(&files);
        heddle_in(&folder, &["simulate", "s.yaml", "--record", "calls"]);
        // 24 GiB of address space hold one memory and one heap, but not the pool's eight.
        let script = r#"ulimit -v 25165824 && "$0" policy replay calls guest.wasm --format json"#;
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_heddle")]).env("HEDDLE_CACHE", "");
        let output = shell.current_dir(&folder).output().unwrap();
        let replay: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(replay["is_exact"] == true && replay["differing"] == 0, "{guest}: {replay}");
    }
}

/// The usual frame around `parts`.
fn framed(parts: &str) -> Vec<u8> {
    let frame = include_str!("../guests/frame.wat");
    encode(&format!("{frame} {parts})"), "sharing-policy")
}

fn eval(guest: Vec<u8>, fuel: &str) -> Output {
    let folder = folder_with(&[("guest.wasm", guest), ("call.yaml", LATE_CALL.into())]);
    heddle_in(folder, &["policy", "eval", "guest.wasm", "call.yaml", "--fuel", fuel])
}

/// With the default fuel, it would take seconds.
#[test]
fn looping_over_throws_through_a_deep_stack() {
    assert!(eval(component("throw-deep"), "20M").stderr.contains("used up its fuel"));
}

#[test]
fn a_throw_and_its_handler_cost_more_fuel_than_an_instruction() {
    let throws = "(block $caught (try_table (catch $oops $caught) (throw $oops)))".repeat(100);
    let body = format!("{throws} (call $spend) (call $plan (i32.const 1) (i32.const 1))");
    let guest = framed(&format!("(tag $oops) (func $spend) (func $misbehave (result i32) {body})"));
    assert!(eval(guest.clone(), "26000").stderr.contains("used up its fuel"));
    eval(guest, "27000").success();
}

#[test]
fn the_catch_clauses_around_any_code_are_limited() {
    let nested = |clauses: &[&str]| {
        let open = String::from_iter(clauses.iter().map(|it| format!("(try_table {it} (block ")));
        let tries = format!("{open} (call $other) {}", "))".repeat(clauses.len()));
        let body = format!("(block $out {tries} {tries}) (call $plan (i32.const 1) (i32.const 1))");
        let parts = format!("(tag $oops) (func $other) (func $misbehave (result i32) {body})");
        eval(framed(&parts), "1M")
    };
    let (one, all) = ("(catch $oops $out)", "(catch_all $out)");
    nested(&[one; 64]).success();
    nested(&[[one; 64].as_slice(), &[all], &[one; 64]].concat()).success();
    for refused in [nested(&[one; 65]), nested(&[&(one.repeat(65) + all)])] {
        assert!(refused.status == 2 && refused.stderr.contains("more than 64 `catch` clauses"));
    }
}

#[test]
fn a_feature_that_is_off_is_named() {
    let messages = [
        "(core module (func try catch_all end))",
        "(core module (memory 1 1 shared))",
        "(core module (memory 1) (func (drop (i32.atomic.load (i32.const 0)))))",
        "(core module (type $f (func)) (type (cont $f)))",
        "(core module (memory 1 (pagesize 1)))",
        "(type (stream u8))",
    ]
    .map(|part| eval(wat::parse_str(format!("(component {part})")).unwrap(), "1M").stderr);
    insta::assert_snapshot!(messages.concat());
}
