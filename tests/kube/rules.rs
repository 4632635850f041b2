//! Grants' tests of nodes and jobs, whole nodes, the ceiling, data, and policies' state.

use serde_json::json;

use crate::cluster::{Cluster, pod};
use crate::components::{keeper, old_keeper};
use crate::kubernetes::until;
use crate::sharing::lending;

/// Stops the leader once its records are saved, and starts another.
pub(crate) fn change_leader(cluster: &mut Cluster, config: Option<&str>) {
    cluster.signal(rustix::process::Signal::TERM);
    assert!(cluster.heddle.take().unwrap().0.wait().unwrap().success());
    if let Some(config) = config {
        cluster.write("cluster.yaml", config);
    }
    cluster.start(&[]);
}

const RULES: &str = "
data: {price: 140}
partitions: {pool: {exclusive: false}, ads: {}}
queues: {default: {}, batch: {}}
scheduler: {replan: 100ms}
policies:
  sharing:
    module: builtin:tenants
    config: {loans: [{from: pool, nodes: 'model == old', jobs: 'queue == batch', when: 'price < 100', grace: 0s}]}
  ceiling: {module: 'builtin:tenants', config: {loans: [{from: '*', to: default}]}}";

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_loan_keeps_to_its_nodes_its_jobs_the_ceiling_and_the_data_under_any_leader() {
    let mut cluster = Cluster::new(RULES, "new=8:pool old=3:pool");
    cluster.send("PATCH", "/api/v1/nodes/old", &json!({"metadata": {"labels": {"model": "old"}}}));
    cluster.create(pod("ads", 1, "queue=batch partition=ads"));
    cluster.create(pod("batch", 1, "queue=batch"));
    cluster.create(pod("other", 1, "queue=default"));
    cluster.expect("ads@ batch@ other@");
    assert_eq!(cluster.cli(&["data", "set", "price=80"]), "Changed price.\n");
    cluster.expect("ads@ batch@old other@");

    change_leader(&mut cluster, None);
    cluster.create(pod("later", 1, "queue=batch"));
    cluster.expect("ads@ batch@old later@old other@");
    // The files say something new while there is no leader, so they win.
    change_leader(&mut cluster, Some(&RULES.replace("140", "150")));
    cluster.expect("ads@ batch@old! later@old! other@");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn the_next_leader_starts_no_owner_beside_a_loan_of_a_whole_node() {
    let config = lending("{from: pool, whole-nodes: true, grace: 1h}");
    let mut cluster = Cluster::new(&config, "pool=2:pool");
    cluster.create(pod("guest", 1, ""));
    cluster.expect("guest@pool");
    cluster.create(pod("owner", 1, "partition=pool"));
    cluster.expect_event("guest", "Evicting");
    change_leader(&mut cluster, None);
    until("it has planned", || cluster.ask(&["policies", "sharing"])["calls"] != 0);
    assert_eq!(cluster.ask(&["nodes", "pool"])["tasks"], 1);
    cluster.remove("guest");
    cluster.expect("owner@pool");
}

fn keeping(module: &str, partitions: &str) -> String {
    format!("{{partitions: {partitions}, policies: {{sharing: {{module: {module}}}}}}}")
}

#[track_caller]
fn await_state(cluster: &Cluster, text: &str) {
    until(text, || cluster.ask(&["policies", "sharing", "state"])["text"] == text);
}

fn with_keepers(config: &str) -> Cluster {
    let cluster = Cluster::prepare(config, "p=2:pool q=2:other");
    cluster.write("old.wasm", old_keeper("aaaa"));
    cluster.write("first.wasm", keeper("fair", "1.0"));
    cluster.write("second.wasm", keeper("fair", "2.0"));
    cluster
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn states_and_ids_pass_to_the_next_leader_whatever_its_files_say() {
    let mut cluster = with_keepers(&keeping("old.wasm", "{pool: {}, other: {}}"));
    cluster.start(&[]);
    await_state(&cluster, "aaaa");
    cluster.write("ledger", "ledger");
    cluster.cli(&["policy", "state", "--set", "ledger"]);
    await_state(&cluster, "ledger");

    change_leader(&mut cluster, Some(&keeping("first.wasm", "{}")));
    await_state(&cluster, "1.0");
    assert!(cluster.read("heddle.log").contains("starts with an empty state"));
    change_leader(&mut cluster, Some(&keeping("second.wasm", "{}")));
    until("it is told", || cluster.cli(&["policy", "calls"]).contains(r#""state-from":"1.0""#));

    // It lends partition 1, which is still `pool`.
    change_leader(&mut cluster, Some(&keeping("old.wasm", "{other: {}, pool: {}}")));
    await_state(&cluster, "ledger");
    cluster.create(pod("guest", 1, ""));
    cluster.expect("guest@p");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn records_of_format_3_are_read() {
    let config = keeping("old.wasm", "{other: {}, pool: {}}");
    let mut cluster = Cluster::prepare(&config, "p=2:pool q=2:other");
    let fixtures = format!("{}/tests/fixtures", crate::ROOT);
    let component = format!("{fixtures}/data-4/components/{OLD_KEEPER}.wasm");
    cluster.write("old.wasm", std::fs::read(component).unwrap());
    let records = format!("{fixtures}/records-3.json");
    cluster.kubectl(&["--kubeconfig=heddle.conf", "create", "-f", &records]);
    cluster.start(&[]);
    await_state(&cluster, "ledger");
    assert_eq!(cluster.ask(&["data"])["items"][0]["value"], "80");
    assert_eq!(cluster.ask(&["tokens"])["items"][1]["keys"], json!(["price"]));
    cluster.create(pod("guest", 1, ""));
    cluster.expect("guest@p");
}

/// The digest of the component whose older state that fixture keeps.
const OLD_KEEPER: &str = "851d1f33561647baa344e5851f30b35941545a2e016a3b9e47e227de0def04c1";
