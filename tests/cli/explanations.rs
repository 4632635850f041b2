//! What `explain` says of lines, gangs, reservations and coming evictions.

use insta::assert_snapshot;

use crate::{folder_with, heddle_in};

fn explain(scenario: &str, job: &str, at: &str) -> String {
    let folder = folder_with(&[("s.yaml", scenario)]);
    heddle_in(folder, &["explain", job, "--scenario", "s.yaml", "--at", at]).success()
}

#[test]
fn a_job_is_told_its_place_in_line_and_its_start() {
    let scenario = "
nodes: [{name: n, resources: {gpu: 2}}]
jobs:
  - {name: running, time-limit: 2h, tasks: [{count: 2, resources: {gpu: 1}, duration: 90m}]}
  - {name: ahead, time-limit: 1h, tasks: [{count: 4, resources: {gpu: 1}, duration: 50m}]}
  - {name: last, tasks: [{resources: {gpu: 1}, duration: 1m}]}";
    assert_snapshot!(explain(scenario, "last", "1m"));
}

#[test]
fn a_gang_that_is_larger_than_the_cluster_is_told_so() {
    let scenario = "
nodes: [{name: n, count: 2, resources: {gpu: 8}}]
jobs: [{name: g, gang: true, tasks: [{count: 3, resources: {gpu: 8}}]}]";
    assert_snapshot!(explain(scenario, "g", "1m"));
}

#[test]
fn the_reserver_and_the_guest_in_its_way_are_named() {
    let scenario = "
partitions: {pool: {exclusive: false}}
nodes: [{name: n, count: 2, partition: pool, resources: {gpu: 8}}]
jobs:
  - {name: own, tasks: [{partition: pool, resources: {gpu: 6}, require: node == n-1}]}
  - {name: guest, tasks: [{resources: {gpu: 1}, require: node == n-2}]}
  - {name: g, submit: 10m, gang: true, tasks: [{partition: pool, count: 2, resources: {gpu: 8}}]}
  - {name: small, submit: 20m, tasks: [{partition: pool, resources: {gpu: 1}}]}";
    assert_snapshot!(explain(scenario, "g", "21m") + &explain(scenario, "small", "21m"));
}

#[test]
fn work_that_waits_for_a_full_lender_is_not_called_too_large() {
    let scenario = "
partitions: {pool: {exclusive: false}}
nodes: [{name: small, resources: {gpu: 1}}, {name: big, partition: pool, resources: {gpu: 8}}]
jobs:
  - {name: own, tasks: [{partition: pool, resources: {gpu: 8}}]}
  - {name: guest, tasks: [{resources: {gpu: 8}}]}";
    assert_snapshot!(explain(scenario, "guest", "10m"));
}

#[test]
fn a_coming_eviction_is_shown_with_its_reason() {
    let digest = "ab".repeat(32);
    let scenario = format!(
        "
nodes: [{{name: n, resources: {{cpu: 1}}, evidence: {{pcrs: {{0: {digest}}}}}}}]
scheduler: {{trust-grace: 1h}}
policies:
  trust:
    module: builtin:measured-boot
    config: {{valid-for: 10m, profiles: [{{name: p, level: 1, pcrs: {{0: {digest}}}}}]}}
jobs: [{{name: j, tasks: [{{resources: {{cpu: 1}}, require: trust.level >= 1}}]}}]"
    );
    assert_snapshot!(explain(&scenario, "j", "20m"));
}
