//! Bad input exits with 2, and the message names the file, the place and the cause.

use insta::assert_snapshot;

use crate::{folder_with, heddle_in};

const NODE: &str = "nodes: [{name: a, partition: accel, resources: {cpu: 4}}]\n";

/// The message and the place, without the excerpt.
fn refusal<T: AsRef<[u8]>>(files: &[(&str, T)]) -> String {
    let output = heddle_in(folder_with(files), &["simulate", "s.yaml"]);
    assert_eq!((output.status, &*output.stdout), (2, ""), "{}", output.stderr);
    let lines =
        output.stderr.lines().filter(|line| line.starts_with("error") || line.contains("--> "));
    lines.map(str::trim).collect::<Vec<_>>().join(" ") + "\n"
}

fn refusals(prefix: &str, scenarios: &[&str]) -> String {
    scenarios
        .iter()
        .map(|text| format!("{text}\n    {}", refusal(&[("s.yaml", format!("{prefix}{text}"))])))
        .collect()
}

#[test]
fn files_and_nodes() {
    assert_snapshot!(refusals(
        "",
        &[
            "",
            "- a",
            "node: []",
            "nodes: [",
            "nodes: []\nnodes: []",
            "nodes: missing.csv",
            "nodes: [{name: a}, {name: a}]",
            "nodes: [{name: a, resources: {memory: 4GB}}]",
            "nodes: [{name: a, resources: {memory: 512m}}]",
            "nodes: [{name: a, resources: {cpu: -1}}]",
            "nodes: [{name: a, resources: {gpu: 1.5}}]",
            "nodes: [{name: a, attributes: {trust.level: 3}}]",
            "nodes: [{name: a, attributes: {cuda: new}}]\nattributes: {cuda: version}",
            "nodes: [{name: \"a\\e[2J\"}]",
        ]
    ));
}

#[test]
fn jobs_and_events() {
    assert_snapshot!(refusals(
        NODE,
        &[
            "jobs: [{name: j, tasks: [{resouces: {cpu: 1}}]}]",
            "jobs: [{name: j, tasks: [{partition: acel}]}]",
            "jobs: [{name: j, queue: defualt, tasks: [{}]}]",
            "jobs: [{name: j, tasks: [{}]}]\nqueues: {team: {}}",
            "jobs: [{name: j, queue: org, tasks: [{}]}]\nqueues: {org: {queues: {a: {}}}}",
            "jobs: [{name: j, tasks: [{partition: accel}]}]\nqueues: {default: {partitions: [default]}}",
            "jobs: [{name: j, tasks: [{duration: 90}]}]",
            "jobs: [{name: j, tasks: [{resources: {gpu: 1.5}}]}]",
            "jobs: [{name: j, tasks: [{require: 'ssd && zone = east'}]}]",
            "jobs:\n- name: j\n  tasks:\n  - require: !ssd\n    count: 2",
            "jobs: [{name: j, tasks: [{require: {yarn: 'web(1),NOTIN,NODE,web'}}]}]",
            "jobs: [{name: j, tasks: [{}]}, {name: j, tasks: [{}]}]",
            "jobs: [{name: j, tasks: []}]",
            "events: [{at: 1s, node-down: aa}]",
            "events: [{at: 1s, node-down: a, node-up: a}]",
            "events: [{at: 1s, cancel: j}]",
            "expect: [{at: 1s}]",
            "scheduler: {placement: spred}",
            "scheduler: {replan: 0s}",
            "scheduler: {half-life: 0s}",
            "scheduler: {half-life: 24}",
            "jobs: [{name: j, checkpoint: 0s, tasks: [{}]}]",
            "jobs: [{name: j, checkpoint: hourly, tasks: [{}]}]",
        ]
    ));
}

#[test]
fn gangs_and_time() {
    assert_snapshot!(refusals(
        NODE,
        &[
            "jobs: [{name: j, gang: true, tasks: [{count: 2, min-count: 3}]}]",
            "jobs: [{name: j, gang: true, tasks: [{count: 2, min-count: 0}]}]",
            "jobs: [{name: j, tasks: [{count: 2, min-count: 1}]}]",
            "jobs: [{name: j, gang: true, within: zone, tasks: [{}]}]",
            "jobs: [{name: j, gang: true, within: [node, rak], tasks: [{}]}]",
            "jobs: [{name: j, within: node, tasks: [{}]}]",
            "jobs: [{name: j, time-limit: 0s, tasks: [{}]}]",
            "jobs: [{name: j, time-limit: 90, tasks: [{}]}]",
            "scheduler: {reserve-for: 0s}",
            "events: [{at: 1s, node-drain: aa}]",
            "events: [{at: 1h, node-drain: {node: a, deadline: 10m}}]",
        ]
    ));
}

#[test]
fn queues() {
    assert_snapshot!(refusals(
        NODE,
        &[
            "queues: {a: {guarantee: 60%}, b: {guarantee: 50%}}",
            "queues: {a: {guarantee: {cpu: 3}}, b: {guarantee: {accel: 50%}}}",
            "queues: {org: {guarantee: {cpu: 2}, queues: {a: {guarantee: {cpu: 3}}}}}",
            "queues: {a: {guarantee: {cpu: 3}, limit: 50%}}",
            "queues: {a: {guarantee: {acel: 50%}}}",
            "queues: {a: {limit: {cpus: 2}}}",
            "queues: {a: {limit: 120%}}",
            "queues: {a: {limit: 2}}",
            "queues: {a: {weight: 0}}",
            "queues: {a.b: {}}",
            "queues: {a: {borrow-from: [acel]}}",
            "queues: {a: {min-runtime: -5m}}",
        ]
    ));
}

#[test]
fn policies() {
    assert_snapshot!(refusals(
        NODE,
        &[
            "policies: {sharing: {module: 'builtin:tenant'}}",
            "policies: {sharing: {module: missing.wasm}}",
            "policies: {sharing: {module: s.yaml}}",
            "policies: {sharing: {module: 'builtin:yarn', config: {grase: 1s}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: acel}]}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: accel, max: 150%}]}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: accel, rank: high}]}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: accel, rank: 3000000000}]}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {rebalance: sometimes}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {rebalance: false}}}",
            "policies: {sharing: {module: 'builtin:tenants', config: {half-life: 0s}}}",
            "policies: {sharing: {module: 'builtin:hierarchy', config: {half-life: 7}}}",
            "policies: {sharing: {module: 'builtin:hierarchy', config: {weights: {accel: 0}}}}",
            "events: [{at: 1h, policies: {sharing: {module: 'builtin:yarn', config: {wait: soon}}}}]",
        ]
    ));
}

#[test]
fn csv() {
    let tables: [&[u8]; 14] = [
        b"name,cpu\na,1\nb,2\nTotal,3\n",
        b"",
        b"name,memroy\na,1",
        b"name,cpu,CPU\na,1,2",
        b"name,cpu\n\na,1\n\nb,lots",
        b"name,cpu\na,0,5",
        b"name;cpu\na;1,024",
        b"name;cpu\na;1.024\nb;0,5",
        b"name;cpu\na;1.024,5",
        b"name,Memory (GiB)\na,1",
        b"name,mem\na,1",
        b"name,attributes.ssd\na,1",
        b"name,rack,cpu\na,4",
        b"name\nz\xfcrich",
    ];
    assert_snapshot!(
        tables.map(|table| refusal(&[("s.yaml", &b"nodes: n.csv"[..]), ("n.csv", table)])).concat()
    );
}

#[test]
fn input_beyond_a_limit_is_refused() {
    let laughs: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)))
        .collect();
    let chain: String =
        (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for text in [
        format!("a0: &a0 x\n{laughs}"),
        format!("a0: &a0 x\n{chain}"),
        format!("nodes: {}", "[".repeat(100_000)),
        format!("nodes:\n{}x", "- ".repeat(100_000)),
        "nodes: [{name: a, count: 1000001}]".to_owned(),
        "nodes: [{name: a, resources: {gpu: 1G}}]".to_owned(),
        "nodes: [{name: a, count: 3, resources: {memory: 1Ei}}]".to_owned(),
        format!("{NODE}jobs: [{{name: j, tasks: [{{count: 99999999999999999999}}]}}]"),
        format!(
            "{NODE}jobs: [{{name: j, tasks: [{{count: 9000000}}]}}, {{name: k, tasks: [{{count: 9000000}}]}}]"
        ),
        format!("{NODE}jobs: [{{name: j, tasks: [{{require: '{}'}}]}}]", "(".repeat(100_000)),
        format!("{NODE}until: 999999d"),
    ] {
        let message = refusal(&[("s.yaml", &text)]);
        assert!(message.contains("limit"), "{message}");
    }
}
