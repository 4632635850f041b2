//! Files as people save them, and how several merge.

use std::fs;

use serde_json::{Value, json};

use crate::{folder_with, heddle_in};

const SCENARIO: &str = "nodes: nodes.csv\njobs: jobs.csv\n";
const NODES: &str = "name,cpu,resource.ssd,attribute.cuda\nzürich,4,true,12.10\nb,4,,12.4\n";
const JOBS: &str = "name,count,cpu,require\nj,9,1,\"cuda in (12.10, 13)\"\n";

fn events(scenario: &[u8], nodes: &[u8], jobs: &[u8]) -> String {
    let folder =
        folder_with(&[("in/s.yaml", scenario), ("in/nodes.csv", nodes), ("in/jobs.csv", jobs)]);
    heddle_in(folder, &["simulate", "in/s.yaml", "--events", "-"]).success()
}

fn clean() -> String {
    let log = events(SCENARIO.as_bytes(), NODES.as_bytes(), JOBS.as_bytes());
    assert_eq!(
        log.lines().filter(|line| line.contains("placed") && line.contains("zürich")).count(),
        4
    );
    log
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    type Saver<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savers: [Saver<'_>; 5] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    let clean = clean();
    for save in savers {
        assert_eq!(events(&save(SCENARIO), &save(NODES), &save(JOBS)), clean);
    }
}

#[test]
fn spreadsheets_habits_do_not_matter() {
    let clean = clean();
    for nodes in [
        NODES.replace(',', ";"),
        NODES.replace(',', "\t"),
        NODES.replace(',', " , "),
        NODES.replace('\n', ",\n\n,,,\n"),
        NODES.replace("true", "TRUE").replace(
            "name,cpu,resource.ssd,attribute.cuda",
            "Name,CPU,Resource.Ssd,ATTRIBUTE.CUDA",
        ),
        format!("Our nodes, March\n\n{NODES}"),
        format!("sep=;\n{}", NODES.replace(',', ";")),
    ] {
        assert_eq!(
            events(SCENARIO.as_bytes(), nodes.as_bytes(), JOBS.as_bytes()),
            clean,
            "{nodes}"
        );
    }
}

/// The capacity of `default`, and the warnings.
fn checked(nodes: &str) -> (Value, Vec<String>) {
    let folder = folder_with(&[("s.yaml", "nodes: n.csv"), ("n.csv", nodes)]);
    let report = heddle_in(folder, &["check", "s.yaml", "--format", "json"]).json();
    let warnings = serde_json::from_value(report["warnings"].clone()).unwrap();
    (report["partitions"][0]["capacity"].clone(), warnings)
}

#[test]
fn a_decimal_comma_is_a_point() {
    let expected = checked("name,cpu,memory\na,16.5,1.5Gi\nb,0.125,\n");
    assert_eq!(checked("name;cpu;memory\na;16,5;1,5Gi\nb;0,125;\n"), expected);
    assert_eq!(checked("name,cpu,memory\na,\"16,5\",\"1,5Gi\"\nb,\"0,125\",\n"), expected);
}

#[test]
fn what_may_be_misread_gets_a_warning() {
    for (nodes, cpu, warning) in [
        ("name;cpu\na;1.024", 1.024, "n.csv:2:3: `1.024` is ambiguous; write `1024` for thousands"),
        ("name;cpu;attribute.ghz\na;1;2,5", 1.0, "n.csv:2:5: the attribute `2,5` is text"),
        ("name,Comment,cpu\na,new,1", 1.0, "n.csv:1:6: unknown column `Comment` is ignored"),
        (
            "name,partition,cpu\na,,1\nb,DEFAULT,1",
            1.0,
            "n.csv:3:3: this makes a partition `DEFAULT` that is not declared; did you mean `default`?",
        ),
    ] {
        let (capacity, warnings) = checked(nodes);
        assert_eq!(capacity["cpu"], cpu, "{nodes}");
        assert!(warnings.len() == 1 && warnings[0].starts_with(warning), "{warnings:?}");
    }
}

#[test]
fn a_recording_may_be_in_utf_16() {
    let scenario = "nodes: {name: n, partition: zürich, resources: {cpu: 1}}
jobs: {name: j, tasks: {resources: {cpu: 1}}}";
    let folder = folder_with(&[("s.yaml", scenario)]);
    heddle_in(&folder, &["simulate", "s.yaml", "--record", "calls.jsonl"]).success();
    let calls = fs::read_to_string(folder.path().join("calls.jsonl")).unwrap();
    let wide = format!("\u{feff}{}", calls.replace('\n', "\r\n"));
    let bytes = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    fs::write(folder.path().join("wide.jsonl"), &bytes).unwrap();
    fs::write(folder.path().join("unmarked.jsonl"), &bytes[2..]).unwrap();

    heddle_in(&folder, &["policy", "replay", "wide.jsonl", "builtin:yarn"]).success();
    heddle_in(&folder, &["policy", "add-test", "wide.jsonl"]).success();
    let refused = heddle_in(&folder, &["policy", "add-test", "unmarked.jsonl"]);
    assert!(refused.stderr.contains("line 1: it is not text in UTF-8"), "{}", refused.stderr);
}

#[test]
fn json_and_yaml_anchors_say_the_same_as_csv() {
    let json = "{\n\t\"nodes\": [{\"name\": \"z\\u00fcrich\", \"resources\": {\"cpu\": 4}, \"attributes\": {\"cuda\": 12.10}}],\n\t\"jobs\": \"jobs.csv\"\n}";
    let yaml = "jobs: jobs.csv\nnodes:\n  - &base {name: b, resources: {cpu: 4}}\n  - {<<: *base, name: zürich, attributes: {cuda: 12.10}}";
    let clean = clean();
    for scenario in [json, yaml] {
        assert_eq!(events(scenario.as_bytes(), b"", JOBS.as_bytes()), clean);
    }
}

#[test]
fn maps_merge_lists_join_and_a_policy_is_replaced_whole() {
    let first = "
nodes: nodes.csv
queues: {a: {weight: 2, limit: {cpu: 1}}}
policies: {sharing: {module: 'builtin:tenants', config: {loans: []}}}";
    let second = "
nodes: [{name: c}]
queues: {a: {limit: {cpu: 3}}, b: {}}
policies: {sharing: {module: 'builtin:yarn', config: {wait: 1s}}}";
    let folder = folder_with(&[
        ("site/first.yaml", first),
        ("site/nodes.csv", NODES),
        ("second.yaml", second),
    ]);
    let report =
        heddle_in(folder, &["check", "site/first.yaml", "second.yaml", "--format", "json"]).json();
    let queue = &report["queues"][0];
    assert_eq!(
        [
            &report["nodes"],
            &queue["weight"],
            &queue["bounds"]["default"]["limit"]["cpu"],
            &report["partitions"][0]["policy"]
        ],
        [&json!(3), &json!(2.0), &json!(3.0), &json!("builtin:yarn")]
    );
}
