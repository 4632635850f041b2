//! The driver and the engine together, on a cluster in memory.

mod cluster;

use serde_json::{Value, json};

use self::cluster::Cluster;

const LENDING: &str = "
kubernetes: {}
partitions: {pool: {exclusive: false}}
policies: {sharing: {module: 'builtin:yarn', config: {wait: 0s, grace: 20s}}}
";

/// `guest` has borrowed the pool's only CPU, and `owner` has just come for it.
fn with_reclaim() -> Cluster {
    let mut cluster = Cluster::new(LENDING, &[("p", "pool", 1)]);
    cluster.create("guest", 1, json!({}));
    cluster.pass(2);
    assert_eq!(
        cluster.pod("guest")["metadata"]["annotations"]["placed.heddle/borrowed-from"],
        "pool"
    );
    cluster.create("owner", 1, json!({"heddle/partition": "pool"}));
    cluster
}

fn complaint<'a>(cluster: &'a Cluster, pod: &str) -> &'a str {
    cluster.pod(pod)["status"]["conditions"][0]["message"].as_str().unwrap()
}

fn count_events(cluster: &Cluster, kind: &str) -> usize {
    cluster.engine().events().iter().filter(|event| event.event == kind).count()
}

#[test]
fn a_pod_is_told_why_it_waits_and_is_bound_when_there_is_room() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 2)]);
    cluster.create("first", 2, json!({}));
    cluster.create("second", 1, json!({}));
    cluster.create("odd", 1, json!({"heddle/queue": "nowhere"}));
    cluster.pass(2);
    assert!(complaint(&cluster, "second").contains("cpu"), "{}", complaint(&cluster, "second"));
    assert!(complaint(&cluster, "odd").contains("nowhere"), "{}", complaint(&cluster, "odd"));

    cluster.delete("first");
    assert_eq!(cluster.node_of("second"), Some("a"));
    cluster.reconfigure("kubernetes: {}\nqueues: {default: {}, nowhere: {}}");
    assert_eq!(cluster.bindings, ["first", "second", "odd"]);
}

#[test]
fn a_gang_is_bound_whole_or_not_at_all() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 2), ("b", "default", 1)]);
    let member = || json!({"heddle/job": "train", "heddle/gang-size": "3"});
    cluster.create("blocker", 1, json!({}));
    for name in ["w0", "w1", "w2"] {
        cluster.create(name, 1, member());
    }
    cluster.pass(5);
    assert_eq!(cluster.bindings, ["blocker"]);
    cluster.delete("blocker");
    assert_eq!(cluster.bindings.len(), 4);
}

#[test]
fn a_victim_keeps_its_room_until_its_pod_is_gone_however_long_that_takes() {
    let mut cluster = with_reclaim();
    cluster.pass(10);
    assert!(!cluster.is_terminating("guest"));
    cluster.pass(120);
    assert!(cluster.is_terminating("guest"));
    assert_eq!(cluster.node_of("owner"), None);

    cluster.delete("guest");
    assert_eq!(cluster.node_of("owner"), Some("p"));
    assert_eq!([count_events(&cluster, "evicted"), count_events(&cluster, "finished")], [1, 0]);
}

#[test]
fn an_eviction_that_is_refused_is_tried_again() {
    let mut cluster = with_reclaim();
    cluster.protected.push("guest");
    cluster.pass(25);
    assert!(count_events(&cluster, "eviction-refused") > 0 && !cluster.is_terminating("guest"));
    cluster.protected.clear();
    cluster.pass(120);
    assert!(cluster.is_terminating("guest"));
}

#[test]
fn a_new_leader_keeps_a_notice_binds_nothing_twice_and_uses_no_id_again() {
    let mut cluster = with_reclaim();
    let due = |cluster: &Cluster| {
        cluster.pod("guest")["metadata"]["annotations"]["placed.heddle/evict-at"].clone()
    };
    let (old_due, old_events) = (due(&cluster), cluster.engine().events());
    assert!(old_due.is_string());

    cluster.elect();
    cluster.pass(5);
    assert_eq!((due(&cluster), &cluster.bindings[..]), (old_due, &["guest".to_owned()][..]));
    let events = cluster.engine().events();
    assert!(events[0].id > old_events.last().unwrap().id + 1, "a gap shows that events are missed");
    assert!(events.windows(2).all(|pair| pair[1].id == pair[0].id + 1));
    assert!(events.last().unwrap().id < 1 << 53);
}

#[test]
fn a_change_of_only_the_drivers_own_settings_comes_into_force() {
    let queues = "queues: {default: {}, batch: {}}";
    let mut cluster = Cluster::new(&format!("{queues}\nkubernetes: {{}}"), &[("a", "default", 2)]);
    cluster.reconfigure(&format!("{queues}\nkubernetes: {{namespaces: {{team: batch}}}}"));
    cluster.create("pod", 1, json!({}));
    assert_eq!(cluster.pod("pod")["metadata"]["annotations"]["placed.heddle/queue"], "batch");
    let events = cluster.engine().events();
    let reloads = events.iter().filter(|event| event.event == "config-reloaded");
    assert_eq!(Vec::from_iter(reloads.filter_map(|event| event.reason.as_deref())), ["kubernetes"]);
}

#[test]
fn the_evidence_in_records_of_format_1_makes_a_node_trusted() {
    let profile = json!({"name": "p", "level": 1, "pcrs": {"7": "a".repeat(64)}});
    let trust = json!({"module": "builtin:measured-boot", "config": {"valid-for": "30000d", "profiles": [profile]}});
    let config = json!({"kubernetes": {}, "policies": {"trust": trust}}).to_string();
    let mut cluster = Cluster::prepare(&config, &[("a", "default", 1), ("b", "default", 1)]);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/records-1.json");
    let secrets: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for secret in secrets["items"].as_array().unwrap() {
        let [name, json] = ["name", "json"].map(|key| secret["stringData"][key].as_str().unwrap());
        cluster.records.insert(name.into(), json.into());
    }
    cluster.elect();
    cluster.create("careful", 1, json!({"heddle/require": "trust.level >= 1"}));
    cluster.pass(1);
    assert_eq!((cluster.node_of("careful"), cluster.trust["a"].as_str()), (Some("a"), "trusted"));
}
