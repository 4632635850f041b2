//! What the shipped manifests forbid.

use serde_json::{Value, json};

use crate::cluster::{Cluster, PODS, merged, pod, text};
use crate::kubernetes::{User, until};

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn there_is_no_way_round_heddle_and_heddle_has_no_right_that_it_does_not_need() {
    let cluster = Cluster::new("kubernetes:", "a=2");
    let (admin, kubelet) = (&cluster.admin, &cluster.user("kubelet", "kubelet"));
    let heddle = &cluster.user("own", cluster.kubectl(&["create", "token", "heddle"]).trim());
    let answer = |user: &User, method, path: &str, body: &Value| {
        cluster.runtime.block_on(user.call(method, path, body))
    };
    cluster.kubectl(&["label", "namespace", "default", "heddle/protected=true"]);
    let pinned = merged(pod("x", 1, ""), json!({"spec": {"nodeName": "a"}}));
    until("it is protected", || {
        answer(admin, "POST", &format!("{PODS}?dryRun=All"), &pinned).0 == 422
    });
    cluster.create(pod("bound", 1, ""));
    cluster.create(pod("waits", 9, ""));
    cluster.expect("bound@a waits@");
    let foreign = "/api/v1/namespaces/kube-system/pods";
    cluster.send(
        "POST",
        foreign,
        &merged(pod("x", 1, ""), json!({"spec": {"schedulerName": "other"}})),
    );

    let (node, bound, secrets) =
        ("/api/v1/nodes/a", &format!("{PODS}/bound")[..], "/api/v1/namespaces/heddle/secrets");
    let volume = "/api/v1/persistentvolumes/v";
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/v"}});
    cluster.send(
        "POST",
        "/api/v1/persistentvolumes",
        &json!({"metadata": {"name": "v"}, "spec": spec}),
    );
    let binding = json!({"metadata": {"name": "waits"}, "target": {"name": "a"}});
    let meta = |part: &str, key: &str, value: Value| json!({"metadata": {part: {key: value}}});
    let refusals = [
        (admin, "POST", PODS, pinned, "needs schedulerName heddle"),
        (
            admin,
            "POST",
            PODS,
            merged(pod("x", 1, ""), json!({"spec": {"schedulerName": "other"}})),
            "needs schedulerName heddle",
        ),
        (admin, "POST", &format!("{PODS}/waits/binding"), binding.clone(), "only Heddle binds"),
        (admin, "POST", "/api/v1/namespaces/default/bindings", binding, "only Heddle binds"),
        (
            admin,
            "POST",
            PODS,
            merged(pod("x", 1, ""), meta("annotations", "placed.heddle/grace", "9m".into())),
            "only Heddle sets",
        ),
        (
            admin,
            "PATCH",
            bound,
            meta("annotations", "placed.heddle/home", Value::Null),
            "only Heddle sets",
        ),
        (
            admin,
            "PATCH",
            &format!("{bound}/status"),
            meta("annotations", "placed.heddle/home", "x".into()),
            "only Heddle sets",
        ),
        (
            admin,
            "PATCH",
            node,
            meta("labels", "heddle/trust-level", "9".into()),
            "only Heddle sets",
        ),
        (
            kubelet,
            "PATCH",
            &format!("{node}/status"),
            meta("labels", "heddle/partition", "x".into()),
            "its own partition",
        ),
        (
            admin,
            "PATCH",
            &format!("{secrets}/heddle-admin"),
            meta("labels", "heddle/record", Value::Null),
            "only Heddle writes",
        ),
        (
            heddle,
            "POST",
            "/api/v1/namespaces/default/configmaps",
            json!({"metadata": {"name": "app"}}),
            "only the ConfigMaps of jobs",
        ),
        (
            heddle,
            "PATCH",
            bound,
            json!({"spec": {"containers": [{"name": "c", "image": "y", "resources": {"requests": {"cpu": 1}}}]}}),
            "only its own annotations",
        ),
        (heddle, "PATCH", node, json!({"spec": {"unschedulable": true}}), "only its own labels"),
        (
            heddle,
            "PATCH",
            node,
            meta("labels", "heddle/partition", "x".into()),
            "only its own labels",
        ),
        (heddle, "PATCH", bound, meta("labels", "heddle/leader", "heddle".into()), "only its own"),
        (heddle, "PATCH", volume, json!({"spec": {"storageClassName": "x"}}), "only chooses"),
        (heddle, "DELETE", &format!("{foreign}/x"), Value::Null, "another scheduler's pod"),
        (heddle, "GET", "/api/v1/namespaces/default/secrets", Value::Null, "cannot list"),
        (heddle, "GET", "/api/v1/namespaces/default/configmaps", Value::Null, "cannot list"),
    ];
    for (user, method, path, body, words) in refusals {
        let (_, message) = answer(user, method, path, &body);
        assert!(text(&message).contains(words), "{method} {path} {body}: {message}");
    }
    // A node pool gives its kubelets their partition.
    let joining = merged(
        json!({"metadata": {"name": "new"}}),
        meta("labels", "heddle/partition", "x".into()),
    );
    assert_eq!(answer(kubelet, "POST", "/api/v1/nodes", &joining).0, 200);
    // What is not Heddle's business goes on as before.
    cluster.patch("bound", meta("annotations", "note", "x".into()));
    assert_eq!(answer(kubelet, "PATCH", node, &meta("labels", "kernel", "6".into())).0, 200);
    assert_eq!(answer(admin, "DELETE", &format!("{secrets}/heddle-admin"), &Value::Null).0, 200);
}
