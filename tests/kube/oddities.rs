//! Odd objects, refusals and networks, none of which may keep another pod waiting.

use serde_json::{Value, json};

use crate::cluster::{Cluster, PODS, pod, text};
use crate::forward::Forwarder;
use crate::kubernetes::{greeting, until};

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_far_date_a_quota_and_a_resize_harm_no_other_pod() {
    let mut cluster = Cluster::prepare("queues: {default: {limit: {cpu: 2}}}", "a=2");
    let manager = json!({"manager": "x", "operation": "Update", "apiVersion": "v1", "time": "9999-12-31T23:59:59Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {}}});
    cluster.create(pod("odd", 2, ""));
    cluster.patch("odd", json!({"metadata": {"managedFields": [manager]}}));
    assert!(cluster.pod("odd").to_string().contains("9999-12-31"));
    cluster.start(&[]);
    cluster.expect("odd@a");

    let quota = "/api/v1/namespaces/default/resourcequotas";
    let none = json!({"configmaps": "0"});
    cluster.send("POST", quota, &json!({"metadata": {"name": "q"}, "spec": {"hard": none}}));
    cluster.send(
        "PATCH",
        &format!("{quota}/q/status"),
        &json!({"status": {"hard": none, "used": none}}),
    );
    cluster.create(pod("next", 1, "job=j"));
    cluster.expect_reason("next", "cpu");
    assert_eq!(cluster.pod("next")["status"]["conditions"][0]["reason"], "Waiting");
    cluster.remove("odd");
    cluster.expect("next@a");
    assert!(cluster.expect_event("next", "InfoRefused").contains("exceeded quota"));
    cluster.send("DELETE", quota, &Value::Null);
    // The second time, someone has deleted it before the pod could start.
    let info = "/api/v1/namespaces/default/configmaps/heddle-job-j";
    for _ in 0..2 {
        until("the ConfigMap is there", || cluster.call("DELETE", info, &Value::Null).0 == 200);
    }

    let resize = |cpu| {
        let patch = json!({"spec": {"containers": [{"name": "c", "image": "x", "resources": {"requests": {"cpu": cpu}}}]}});
        cluster.call("PATCH", &format!("{PODS}/next/resize"), &patch)
    };
    assert!(text(&resize("2").1).contains("cannot grow in place"), "{:?}", resize("2"));
    assert_eq!(resize("500m").0, 200);
    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "heddle-resize"]);
    until("it may grow", || resize("2").0 == 200);
    cluster.expect_event("next", "ResizedUnderLimit");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_leader_outlasts_connections_that_go_silent_and_ignores_a_proxy_that_is_not_for_it() {
    let cluster = Cluster::prepare("kubernetes:", "a=2");
    let direct = format!("127.0.0.1:{}", cluster.ports[0]);
    let target = direct.clone();
    let network = Forwarder::start("127.0.0.1:0", move || Some(target.clone()));
    cluster.write("heddle.conf", cluster.read("heddle.conf").replace(&direct, &network.address));
    let mut command = cluster.command(&[
        "kube",
        "cluster.yaml",
        "--kubeconfig=heddle.conf",
        "--listen=127.0.0.1:0",
        "--format=json",
    ]);
    // It leads nowhere.
    let proxy = Forwarder::start("127.0.0.1:0", || None);
    command.env("HTTPS_PROXY", format!("http://{}", proxy.address)).env("NO_PROXY", "127.0.0.1");
    let mut heddle =
        crate::kubernetes::Process(command.stdout(std::process::Stdio::piped()).spawn().unwrap());
    greeting(&mut heddle);
    cluster.create(pod("before", 1, ""));
    cluster.expect("before@a");
    network.go_silent();
    cluster.create(pod("later", 1, ""));
    cluster.expect("before@a later@a");
}
