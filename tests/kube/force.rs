//! An owner gets its node back from a gang under a budget, and from kube-scheduler.

use serde_json::json;

use crate::cluster::{Cluster, items, merged, pod, text};
use crate::kubernetes::until;
use crate::sharing::lending;

const BUDGET: &str = "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: g}
spec: {minAvailable: 2, selector: {matchLabels: {heddle/job: g}}}
";

const JOB: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: g}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: x}]}}}
";

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_gang_under_a_budget_stays_whole_until_it_is_deleted_and_its_room_goes_to_the_owner() {
    let config = lending("{from: pool, grace: 0s}");
    let mut cluster = Cluster::prepare(&config, "p=3:pool");
    cluster.write("force.yaml", "kubernetes: {force-after: 2s}");
    let rules =
        cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/heddle")["rules"].take();
    let set_rules = |cluster: &Cluster, may_delete: bool| {
        let kept =
            items(&rules).iter().filter(|rule| may_delete || rule["verbs"] != json!(["delete"]));
        cluster.send(
            "PATCH",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/heddle",
            &json!({"rules": Vec::from_iter(kept)}),
        );
    };
    set_rules(&cluster, false);
    cluster.start(&["force.yaml"]);
    let _controllers = cluster.controllers("disruption");
    let _stock = cluster.stock_scheduler(json!({}));
    cluster.apply(&[BUDGET, JOB].join("---"));
    let uid = cluster.get("/apis/batch/v1/namespaces/default/jobs/g")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "g", "uid": uid, "controller": true});
    let more = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"terminationGracePeriodSeconds": 86_400}});
    let members = ["g0", "g1", "g2"];
    members
        .iter()
        .for_each(|name| cluster.create(merged(pod(name, 1, "job=g gang-size=3"), more.clone())));
    cluster.expect("g0@p g1@p g2@p");
    assert!(cluster.expect_event("g", "EvictionUsesRetry").contains("podFailurePolicy"));
    members.iter().for_each(|name| cluster.run(name, "10.0.0.1"));
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/g";
    until("the budget allows one eviction", || {
        cluster.get(budget)["status"]["disruptionsAllowed"] == 1
    });

    // A victim's author leaves no room for Heddle's marks.
    let marks = cluster.pod("g1")["metadata"]["annotations"].take();
    let used: usize =
        marks.as_object().unwrap().iter().map(|(key, it)| key.len() + text(it).len()).sum();
    let padding = json!({"metadata": {"annotations": {"x": "x".repeat((256 << 10) - used - 1)}}});
    cluster.send("PATCH", "/api/v1/namespaces/default/pods/g1", &padding);

    cluster.create(merged(
        pod("stock", 1, ""),
        json!({"spec": {"schedulerName": "default-scheduler"}}),
    ));
    cluster.create(pod("owner", 3, "partition=pool"));
    assert!(cluster.expect_event("g0", "EvictionBlocked").contains("its gang needs 3 at once"));
    assert!(cluster.expect_event("g0", "ForceRefused").contains("cannot delete"));
    assert!(cluster.read("heddle.log").contains("Heddle may not delete pods"));
    assert_eq!(cluster.layout(), "g0@p g1@p g2@p owner@ stock@");

    set_rules(&cluster, true);
    cluster.signal(rustix::process::Signal::TERM);
    cluster.heddle.take().unwrap().0.wait().unwrap();
    cluster.start(&["force.yaml"]);
    until("its pods are being deleted", || cluster.layout().matches('!').count() == 3);
    let conditions = cluster.pod("g2")["status"]["conditions"].take();
    assert!(items(&conditions).iter().any(|it| it["type"] == "DisruptionTarget"), "{conditions}");
    until("the room is held", || {
        text(&cluster.get("/api/v1/nodes/p")["spec"]["taints"][0]["key"]) == "heddle/held"
    });
    // There is no kubelet, so the others go only when Heddle has run out of patience.
    cluster.remove("g0");
    cluster.expect("owner@p stock@");
    until("the taint is gone", || cluster.get("/api/v1/nodes/p")["spec"]["taints"].is_null());
}
