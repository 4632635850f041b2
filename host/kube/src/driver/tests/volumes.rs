//! Claims that wait for their first consumer.

use serde_json::{Value, json};

use super::{Cluster, Kind, assert_complaint};
use crate::object::SELECTED_NODE;

fn with_class(provisioner: &str, nodes: &[(&str, &str, u32)]) -> Cluster {
    let mut cluster = Cluster::new("kubernetes: {volume-timeout: 20s}", nodes);
    let class = json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
    cluster.patch(Kind::StorageClass, "late", class);
    cluster
}

fn add_volume(cluster: &mut Cluster, name: &str, node: &str) {
    let term = json!({"matchExpressions": [{"key": "host", "operator": "In", "values": [node]}]});
    let spec = json!({
        "storageClassName": "late", "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    cluster.patch(Kind::Volume, name, json!({"spec": spec, "status": {"phase": "Available"}}));
}

/// With a claim of the same name.
fn add_pod(cluster: &mut Cluster, name: &str, marks: Value) {
    let spec = json!({"storageClassName": "late", "resources": {"requests": {"storage": "1Gi"}}});
    cluster.patch(Kind::Claim, name, json!({"spec": spec}));
    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": name}}]);
    cluster.add_pod(name, json!({"cpu": "1"}), marks, json!({"spec": {"volumes": volumes}}));
}

fn selected<'a>(cluster: &'a Cluster, claim: &str) -> &'a Value {
    &cluster.get(Kind::Claim, claim)["metadata"]["annotations"][SELECTED_NODE]
}

#[test]
fn room_is_held_while_a_volume_is_made_and_given_up_after_the_timeout() {
    let mut cluster = with_class("disk.x", &[("a", "default", 1)]);
    add_pod(&mut cluster, "db", json!({}));
    cluster.create("next", 1, json!({}));
    cluster.pass(18);
    assert_eq!((cluster.layout(), selected(&cluster, "db")), ("db@ next@".into(), &json!("a")));
    assert_complaint(
        &cluster,
        "db",
        "Waiting; volume: the volume claim `db` is having its volume made",
    );
    cluster.pass(6);
    assert_eq!(cluster.layout(), "db@ next@a");
    assert_complaint(&cluster, "db", "within `volume-timeout`");

    cluster.delete("next");
    cluster.bind_volume("db", "made");
    cluster.pass(1);
    assert_eq!(cluster.layout(), "db@a");
}

#[test]
fn when_a_provisioner_gives_up_another_node_is_tried() {
    let mut cluster = with_class("disk.x", &[("a", "default", 1), ("b", "default", 1)]);
    add_pod(&mut cluster, "db", json!({}));
    cluster.pass(1);
    let first = selected(&cluster, "db").clone();
    cluster.patch(Kind::Claim, "db", json!({"metadata": {"annotations": {SELECTED_NODE: null}}}));
    cluster.pass(2);
    let second = selected(&cluster, "db").clone();
    assert!(first.is_string() && second.is_string() && first != second, "{first} {second}");

    cluster.elect();
    cluster.bind_volume("db", "made");
    cluster.pass(1);
    assert_eq!(cluster.node_of("db"), second.as_str());
}

#[test]
fn pods_that_would_be_packed_go_where_the_local_volumes_are_in_a_gang_or_not() {
    for marks in [json!({}), json!({"heddle/job": "j", "heddle/gang-size": "4"})] {
        let nodes = ["a", "b", "c", "d", "e"].map(|name| (name, "default", 8));
        let mut cluster = with_class("kubernetes.io/no-provisioner", &nodes);
        for node in ["b", "c", "d", "e"] {
            add_volume(&mut cluster, &format!("on-{node}"), node);
        }
        for name in ["p0", "p1", "p2", "p3"] {
            add_pod(&mut cluster, name, marks.clone());
        }
        cluster.elect();
        cluster.pass(1);
        for name in ["p0", "p1", "p2", "p3"] {
            let node = cluster.node_of(name).unwrap_or_else(|| panic!("{}", cluster.layout()));
            assert_eq!(cluster.get(Kind::Claim, name)["spec"]["volumeName"], format!("on-{node}"));
        }
        add_pod(&mut cluster, "late", json!({}));
        cluster.pass(2);
        assert_complaint(&cluster, "late", "no node has a free volume");
        add_volume(&mut cluster, "on-a", "a");
        cluster.pass(1);
        assert_eq!(cluster.node_of("late"), Some("a"));
    }
}

#[test]
fn no_pod_of_a_gang_is_bound_before_all_have_their_volumes() {
    let mut cluster = with_class("disk.x", &[("a", "default", 2)]);
    for name in ["p0", "p1"] {
        add_pod(&mut cluster, name, json!({"heddle/job": "j", "heddle/gang-size": "2"}));
    }
    cluster.pass(1);
    cluster.bind_volume("p0", "v0");
    cluster.pass(5);
    assert_eq!(cluster.layout(), "p0@ p1@");
    cluster.bind_volume("p1", "v1");
    cluster.pass(1);
    assert_eq!(cluster.layout(), "p0@a p1@a");
}
