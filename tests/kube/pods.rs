//! Ordinary pods, and those that cannot be placed.

use serde_json::json;

use crate::cluster::{Cluster, PODS, merged, pod, text};
use crate::kubernetes::until;

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn each_pod_that_cannot_be_placed_says_why_and_holds_up_no_other() {
    let config =
        "{queues: {default: {}, closed: {}}, kubernetes: {namespaces: {default: default}}}";
    let cluster = Cluster::new(config, "a=4");
    let require = |text| json!({"metadata": {"annotations": {"heddle/require": text}}});
    let spec = |spec| json!({"spec": spec});
    let volume = |source| spec(json!({"volumes": [merged(json!({"name": "v"}), source)]}));
    let claim = json!({"metadata": {"name": "late"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    cluster.send("POST", "/api/v1/namespaces/default/persistentvolumeclaims", &claim);
    let cases = [
        (
            "",
            require("ssd &&"),
            "invalid: the annotation heddle/require, at character 7: expected a test",
        ),
        (
            "",
            require("count(main, node) == 0"),
            "a count within the job needs the label heddle/job",
        ),
        ("", require("ssd"), "constraint: no node is left after `ssd`"),
        (
            "queue=closed",
            json!({}),
            "the namespace `default` may not use the queue `closed`, only default",
        ),
        (
            "partition=defualt",
            json!({}),
            "there is no partition `defualt`; did you mean `default`?",
        ),
        ("borrow=no", json!({}), "the label heddle/borrow is `no`, not true or false"),
        ("job=j gang-size=0", json!({}), "is `0`, not a number from 1 to 10000"),
        ("gang-size=2", json!({}), "needs the label heddle/job too"),
        (
            "",
            spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "x"}]})),
            "device: the ResourceClaim `x` does not exist",
        ),
        (
            "",
            volume(json!({"persistentVolumeClaim": {"claimName": "late"}})),
            "volume: the volume claim `late` is not bound",
        ),
        (
            "",
            volume(json!({"persistentVolumeClaim": {"claimName": "none"}})),
            "the volume claim `none` does not exist",
        ),
        ("", volume(json!({"gcePersistentDisk": {"pdName": "d"}})), "does not check inline disks"),
        ("", spec(json!({"resources": {"requests": {"cpu": "1e30"}}})), "is over the limit"),
        (
            "",
            spec(json!({"resources": {"requests": {"memory": "1Gi"}}})),
            "no node has the resource `memory`",
        ),
    ];
    for (at, (labels, more, _)) in cases.iter().enumerate() {
        cluster.create(merged(pod(&format!("p{at}"), 1, labels), more.clone()));
    }
    cluster
        .create(merged(pod("gated", 1, ""), spec(json!({"schedulingGates": [{"name": "hold"}]}))));
    cluster.create(pod("good", 1, ""));
    assert_eq!(cluster.expect_event("good", "Scheduled"), "Assigned default/good to a");
    for (at, (.., words)) in cases.iter().enumerate() {
        let message = cluster.expect_reason(&format!("p{at}"), words);
        assert_eq!(cluster.expect_event(&format!("p{at}"), "FailedScheduling"), message);
    }
    assert_eq!(cluster.layout().matches("@a").count(), 1);
    assert!(cluster.cli(&["explain", "default/p0"]).contains("expected a test"));
    assert!(cluster.cli(&["explain", "default/p2"]).contains("0 left after constraint: ssd"));
    assert!(
        cluster.cli(&["explain", "default/gated"]).contains("it has the scheduling gate `hold`")
    );

    // Each is placed once its own obstacle is gone.
    cluster.patch("p0", require("!ssd"));
    cluster.patch("gated", spec(json!({"schedulingGates": null})));
    until("both are placed", || cluster.layout().matches("@a").count() == 3);
    cluster.send("PATCH", "/api/v1/nodes/a", &json!({"metadata": {"labels": {"ssd": "true"}}}));
    cluster.expect_event("p2", "Scheduled");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn every_schedulers_pods_take_room_until_they_are_gone_and_priorities_go_first() {
    let cluster = Cluster::new("kubernetes:", "a=4");
    cluster.add_priority_class("high", 10, "PreemptLowerPriority");
    cluster.add_priority_class("polite", 20, "Never");
    cluster.write("cluster.yaml", "scheduler: {grace: 0s}");
    cluster.cli(&["reload"]);
    let ranked = |name, cpu, class| {
        merged(pod(name, cpu, ""), json!({"spec": {"priorityClassName": class}}))
    };
    cluster.create(merged(
        pod("alien", 3, ""),
        json!({"spec": {"schedulerName": "other", "nodeName": "a"}}),
    ));
    cluster.create(pod("low", 2, ""));
    cluster.expect_reason("low", "capacity");
    cluster.send("DELETE", &format!("{PODS}/alien"), &json!(null));
    cluster.create(pod("small", 1, ""));
    cluster.expect("alien@a! low@ small@a");
    cluster.patch("alien/status", json!({"status": {"phase": "Succeeded"}}));
    cluster.patch("small/status", json!({"status": {"phase": "Succeeded"}}));
    cluster.expect("low@a");

    cluster.create(ranked("polite", 3, "polite"));
    cluster.expect_reason("polite", "capacity");
    cluster.expect("low@a polite@");
    cluster.remove("polite");
    cluster.create(ranked("high", 3, "high"));
    cluster.expect("high@ low@a!");
    cluster.expect_reason("high", "awaiting-eviction");
    assert_eq!(text(&cluster.pod("high")["status"]["nominatedNodeName"]), "a");
    cluster.remove("low");
    cluster.expect("high@a");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_node_that_holds_more_than_it_has_takes_nothing_until_there_is_room() {
    let cluster = Cluster::new("kubernetes:", "a=2");
    for (name, scheduler, cpu) in [("huge", "other", 999), ("own", "heddle", 2)] {
        cluster.create(merged(
            pod(name, cpu, ""),
            json!({"spec": {"schedulerName": scheduler, "nodeName": "a"}}),
        ));
    }
    cluster.create(pod("next", 1, ""));
    cluster.expect_reason("next", "capacity");
    cluster.remove("huge");
    until("the node is its own size again", || {
        cluster.ask(&["nodes", "a"])["resources"]["cpu"] == "2"
    });
    cluster.expect("next@ own@a");
    cluster.add_node("b=1");
    cluster.expect("next@b own@a");

    cluster.send("DELETE", "/api/v1/nodes/a", &json!(null));
    until("its pod has left with it", || {
        cluster.ask(&["jobs"])["items"].as_array().unwrap().len() == 1
    });
    cluster.add_node("a=3");
    cluster.create(pod("last", 2, ""));
    cluster.expect_reason("last", "capacity");
}
