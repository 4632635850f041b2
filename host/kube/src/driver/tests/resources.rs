//! Queue and Policy resources beside the files.

use serde_json::{Value, json};

use super::cluster::merge;
use super::{Cluster, Kind};
use crate::object::{Object, eviction_marks};

const FILES: &str = "
partitions: {pool: {}, other: {}}
kubernetes: {owners: {pool: team}, registries: [registry.example/teams]}
server: {max-evictions: 100%}
";

fn apply(cluster: &mut Cluster, kind: Kind, name: &str, spec: Value) {
    cluster.patch(kind, name, json!({"spec": spec}));
    _ = cluster.engine().reload();
    cluster.pass(4);
}

fn lending(config: Value) -> Value {
    json!({"partition": "pool", "module": "builtin:tenants", "config": config})
}

#[track_caller]
fn assert_condition(cluster: &Cluster, kind: Kind, name: &str, reason: &str, words: &str) {
    let condition = &cluster.get(kind, name)["status"]["conditions"][0];
    assert!(
        condition["reason"] == reason && condition["message"].as_str().unwrap().contains(words),
        "{condition}"
    );
}

#[test]
fn a_queue_comes_into_force_beside_one_that_is_refused() {
    let mut cluster = Cluster::new(FILES, &[("a", "default", 4)]);
    cluster.create("before", 1, json!({}));
    cluster.patch(Kind::Queue, "bad", json!({"spec": {"limt": "50%"}}));
    apply(
        &mut cluster,
        Kind::Queue,
        "lab.train",
        json!({"limit": {"cpu": 1}, "namespaces": ["team"]}),
    );
    for name in ["p0", "p1"] {
        cluster.create(name, 1, json!({}));
    }
    for _ in 0..2 {
        cluster.pass(4);
        assert_eq!(cluster.layout(), "before@a p0@a p1@");
        assert_condition(&cluster, Kind::Queue, "bad", "Refused", "did you mean `limit`?");
        let status = &cluster.get(Kind::Queue, "lab.train")["status"];
        assert_eq!((&status["used"], &status["pending"]), (&json!("cpu=1"), &json!(1)));
        cluster.elect();
    }
    assert!(cluster.has_event("bad", "Refused"));
}

#[test]
fn a_refused_change_leaves_the_last_policy_in_force_for_the_next_leader_too() {
    let mut cluster = Cluster::new(FILES, &[("p", "pool", 4)]);
    cluster.create("guest", 1, json!({}));
    apply(
        &mut cluster,
        Kind::Policy,
        "own",
        lending(json!({"loans": [{"from": "pool", "grace": "1s"}]})),
    );
    apply(&mut cluster, Kind::Policy, "own", lending(json!({"loans": "all"})));
    for _ in 0..2 {
        assert_condition(&cluster, Kind::Policy, "own", "Refused", "loans");
        let status = &cluster.get(Kind::Policy, "own")["status"];
        assert_eq!([&status["acceptedGeneration"], &status["loans"]], [&json!(1); 2], "{status}");
        assert_eq!(cluster.layout(), "guest@p");
        cluster.elect();
        _ = cluster.engine().reload();
        cluster.pass(4);
    }
    // Its owner cannot keep the operator from taking the partition away.
    cluster.reconfigure(&FILES.replace("owners: {pool: team}", "owners: {}"));
    cluster.pass(40);
    assert_eq!(cluster.layout(), "guest@p!");
    assert_condition(&cluster, Kind::Policy, "own", "Refused", "`kubernetes.owners` does not give");
}

#[test]
fn a_resource_that_is_made_anew_and_refused_says_so() {
    let mut cluster = Cluster::new(FILES, &[("a", "default", 4)]);
    apply(&mut cluster, Kind::Queue, "lab", json!({"namespaces": ["team"]}));
    cluster.create("pod", 1, json!({}));
    let anew =
        json!({"metadata": {"uid": "other", "generation": 0}, "spec": {"limt": 1}, "status": null});
    cluster.patch(Kind::Queue, "lab", anew);
    _ = cluster.engine().reload();
    cluster.pass(4);
    assert_eq!(cluster.get(Kind::Queue, "lab")["metadata"]["generation"], 1);
    assert_condition(&cluster, Kind::Queue, "lab", "Refused", "limt");
}

#[test]
fn a_team_can_say_only_what_the_files_let_it() {
    let mut cluster = Cluster::new(FILES, &[("p", "pool", 4)]);
    for (partition, module, words) in [
        (json!("other"), "builtin:tenants", "does not give the partition `other`"),
        (Value::Null, "builtin:tenants", "only a Policy in `heddle`"),
        (json!("pool"), "/etc/heddle/policy.wasm", "must begin with `builtin:` or `oci://`"),
        (
            json!("pool"),
            "oci://registry.example/teams-other/p:1",
            "under none of `kubernetes.registries`",
        ),
        (json!("pool"), "oci://registry.example/teams/p:1", "must be signed"),
    ] {
        apply(&mut cluster, Kind::Policy, "own", json!({"partition": partition, "module": module}));
        assert_condition(&cluster, Kind::Policy, "own", "Refused", words);
    }
}

#[test]
fn one_partitions_bad_policy_in_the_files_stops_no_start_and_no_other_change() {
    let own = |name, config| {
        format!("{name}: {{sharing: {{module: 'builtin:tenants', config: {config}}}}}")
    };
    let (good, bad) = (own("other", "{loans: [{from: other}]}"), own("pool", "{loans: all}"));
    let files = format!("kubernetes: {{}}\npartitions: {{{good}, {bad}}}");
    let mut cluster = Cluster::new(&files, &[("o", "other", 1), ("p", "pool", 1)]);
    for name in ["g0", "g1"] {
        cluster.create(name, 1, json!({}));
    }
    apply(&mut cluster, Kind::Queue, "lab", json!({}));
    assert_eq!(cluster.layout(), "g0@o g1@");
    assert!(cluster.has_event("lease", "Refused"));
    assert_condition(&cluster, Kind::Queue, "lab", "InForce", "");

    cluster.reconfigure(&files.replace("loans: all", "loans: [{from: pool}]"));
    cluster.pass(4);
    assert_eq!(cluster.layout(), "g0@o g1@p");
}

#[test]
fn annotations_of_format_2_and_statuses_of_format_1_are_read_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/annotations-2.json");
    let stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let Ok((_, Object::Pod(pod))) = Kind::Pod.read(&stored["pod"].to_string(), "heddle") else {
        panic!()
    };
    let placement = pod.own.unwrap().placement.unwrap();
    let marks = &stored["pod"]["metadata"]["annotations"];
    let mut written = placement.marks("pool");
    merge(&mut written, &eviction_marks(None, placement.blocked_since));
    let own = marks.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("placed."));
    assert_eq!(written, Value::from_iter(own.map(|(key, value)| (key.clone(), value.clone()))));

    // The Policy's spec is one that was refused, so only its status can make it lend.
    let mut cluster = Cluster::prepare(FILES, &[("p", "pool", 1)]);
    cluster.patch(Kind::Queue, "lab", stored["queue"].clone());
    cluster.patch(Kind::Policy, "own", stored["policy"].clone());
    cluster.elect();
    cluster.create("guest", 1, json!({"heddle/queue": "lab"}));
    cluster.pass(2);
    assert_eq!(cluster.pod("guest")["metadata"]["annotations"]["placed.heddle/grace"], "1s");
}
