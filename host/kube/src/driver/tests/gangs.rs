//! Elastic gangs, domains, and other tools' PodGroups.

use serde_json::{Value, json};

use super::{Cluster, Kind, LENDING, assert_complaint};

fn add_pods(cluster: &mut Cluster, names: &str, marks: &Value) {
    for name in names.split(' ') {
        cluster.add_pod(name, json!({"cpu": "1"}), marks.clone(), json!({}));
    }
    cluster.pass(2);
}

#[test]
fn an_elastic_gang_starts_small_grows_shrinks_and_stops_below_its_least() {
    let mut cluster = Cluster::new(LENDING, &[("p", "pool", 3)]);
    let marks = json!({"heddle/job": "j", "heddle/gang-size": "4", "heddle/min-count": "2"});
    add_pods(&mut cluster, "w0 w1 w2 w3", &marks);
    assert_eq!(cluster.layout(), "w0@p w1@p w2@p w3@");
    cluster.patch(Kind::Node, "p", json!({"status": {"allocatable": {"cpu": "4"}}}));
    cluster.pass(2);
    assert_eq!(cluster.bindings.len(), 4);

    for (owner, evicted) in [("x0", 1), ("x1", 1), ("x2", 2)] {
        cluster.create(owner, 1, json!({"heddle/partition": "pool"}));
        cluster.pass(22);
        let layout = cluster.layout();
        let victims = Vec::from_iter(layout.split(' ').filter_map(|it| it.strip_suffix("@p!")));
        victims.iter().for_each(|name| cluster.delete(name));
        cluster.pass(1);
        let layout = cluster.layout();
        let rest = Vec::from_iter(layout.split(' ').filter_map(|it| it.strip_suffix("@p!")));
        assert_eq!(victims.len() + rest.len(), evicted, "{owner}: {layout}");
        assert_eq!(cluster.node_of(owner), Some("p"));
    }
}

#[test]
fn a_role_without_a_least_number_is_needed_whole() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 3)]);
    add_pods(
        &mut cluster,
        "w0 w1 w2",
        &json!({"heddle/job": "j", "heddle/gang-size": "4", "heddle/min-count": "2"}),
    );
    assert_complaint(&cluster, "w0", "Waiting; gang: its gang needs 4 pods, and only 3");
    add_pods(
        &mut cluster,
        "z",
        &json!({"heddle/job": "j", "heddle/gang-size": "4", "heddle/task": "launcher"}),
    );
    assert_eq!(cluster.layout(), "w0@a w1@a w2@ z@a");
    cluster.delete("z");
    cluster.pass(62);
    assert_eq!(cluster.layout(), "w0@a! w1@a! w2@");
}

#[test]
fn a_gang_keeps_to_one_rack_and_so_does_a_pod_that_replaces_one_of_it() {
    let mut cluster = Cluster::prepare(
        "kubernetes: {}",
        &[("a", "default", 2), ("b", "default", 2), ("c", "default", 1)],
    );
    for (node, rack) in [("a", "r1"), ("b", "r2"), ("c", "r2")] {
        cluster.patch(Kind::Node, node, json!({"metadata": {"labels": {"x.io/rack": rack}}}));
    }
    cluster.elect();
    let marks =
        json!({"heddle/job": "j", "heddle/gang-size": "3", "heddle/within": "x.io/rack, zone"});
    add_pods(&mut cluster, "w0 w1 w2", &marks);
    assert!(
        !cluster.layout().contains("@a") && cluster.bindings.len() == 3,
        "{}",
        cluster.layout()
    );
    add_pods(&mut cluster, "w3", &marks);
    assert_eq!(cluster.node_of("w3"), None);
    let freed = cluster.node_of("w0").unwrap().to_owned();
    cluster.delete("w0");
    assert_eq!(cluster.node_of("w3"), Some(&*freed));

    cluster.create("alone", 1, json!({"heddle/within": "zone"}));
    cluster.pass(2);
    assert_complaint(&cluster, "alone", "heddle/within is for a gang");
}

#[test]
fn a_pod_group_of_either_tool_makes_a_gang() {
    for (kind, mark) in [
        (Kind::PluginsGroup, "scheduling.x-k8s.io/pod-group"),
        (Kind::VolcanoGroup, "scheduling.k8s.io/group-name"),
    ] {
        let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 2)]);
        add_pods(&mut cluster, "w0 w1 w2 w3", &json!({mark: "pg"}));
        assert_complaint(&cluster, "w0", "its PodGroup `pg` does not exist");
        cluster.patch(kind, "pg", json!({"spec": {"minMember": 3}}));
        cluster.pass(2);
        assert_eq!(cluster.bindings, [""; 0]);
        cluster.patch(Kind::Node, "a", json!({"status": {"allocatable": {"cpu": "3"}}}));
        cluster.pass(2);
        assert_eq!(cluster.layout(), "w0@a w1@a w2@a w3@");
        assert!(!cluster.has_event("w0", "GangIgnored"));
    }
}

#[test]
fn a_pod_group_with_no_pod_to_spare_gets_its_notice_whole_and_stays_whole_under_a_budget() {
    let config = LENDING.replace("kubernetes: {}", "kubernetes: {force-after: never}");
    let mut cluster = Cluster::new(&config, &[("p", "pool", 3)]);
    cluster.patch(Kind::PluginsGroup, "pg", json!({"spec": {"minMember": 3}}));
    add_pods(&mut cluster, "w0 w1 w2", &json!({"scheduling.x-k8s.io/pod-group": "pg"}));
    cluster.protected.push("w1");
    cluster.create("owner", 1, json!({"heddle/partition": "pool"}));
    cluster.pass(2);
    assert!(["w0", "w1", "w2"].iter().all(|name| cluster.has_event(name, "Evicting")));
    cluster.pass(60);
    assert_eq!(cluster.layout(), "owner@ w0@p w1@p w2@p");
}

#[test]
fn volcanos_roles_are_honoured_and_what_is_not_gets_an_event() {
    let mut cluster = Cluster::new("kubernetes: {admit-pod-groups: true}", &[("a", "default", 3)]);
    let spec =
        json!({"minMember": 2, "minTaskMember": {"head": 1}, "networkTopology": {"mode": "hard"}});
    cluster.patch(Kind::VolcanoGroup, "pg", json!({"spec": spec}));
    let marks = |role| json!({"scheduling.k8s.io/group-name": "pg", "volcano.sh/task-spec": role});
    add_pods(&mut cluster, "w0 w1", &marks("worker"));
    assert_eq!(cluster.get(Kind::VolcanoGroup, "pg")["status"]["phase"], "Inqueue");
    add_pods(&mut cluster, "y", &json!({"yunikorn.apache.org/task-group-name": "g"}));
    add_pods(&mut cluster, "z", &marks("head"));
    assert_eq!(cluster.layout(), "w0@a w1@ y@a z@a");
    assert!(cluster.has_event("w0", "GangIgnored") && cluster.has_event("y", "GangIgnored"));
}

#[test]
fn a_misspelt_or_misplaced_key_gets_an_event() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 3)]);
    add_pods(&mut cluster, "right", &json!({"heddle/job": "j", "heddle/time-limit": "1h"}));
    add_pods(&mut cluster, "misspelt", &json!({"heddle/gangsize": "2"}));
    let annotated = json!({"metadata": {"annotations": {"heddle/gang-size": "2"}}});
    cluster.add_pod("misplaced", json!({"cpu": "1"}), json!({}), annotated);
    cluster.pass(2);
    let is_warned =
        ["right", "misspelt", "misplaced"].map(|pod| cluster.has_event(pod, "KeyIgnored"));
    assert_eq!(is_warned, [false, true, true]);
}

#[test]
fn a_pod_that_lacks_trust_asks_for_no_new_node() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 3)]);
    add_pods(&mut cluster, "trusting", &json!({"heddle/require": "trust.level >= 1"}));
    add_pods(&mut cluster, "picky", &json!({"heddle/require": "ssd"}));
    assert_complaint(&cluster, "trusting", "Waiting; constraint");
    assert_complaint(&cluster, "picky", "Unschedulable; constraint");
}
