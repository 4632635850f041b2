//! Gangs, and the info of jobs.

use serde_json::{Value, json};

use crate::cluster::{Cluster, items, merged, pod};
use crate::kubernetes::until;
use crate::sharing::lending;

const INFO: &str = "/api/v1/namespaces/default/configmaps/heddle-job-train";

fn member(name: &str, size: u32) -> Value {
    pod(name, 1, &format!("job=train gang-size={size}"))
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_gang_starts_whole_on_a_loan_and_is_evicted_whole() {
    let cluster = Cluster::new(&lending("{from: pool, grace: 0s}"), "a=1 b=1:pool");
    cluster.create(member("w0", 3));
    cluster.create(member("w1", 3));
    cluster.expect_reason("w0", "gang: its gang needs 3 pods, and only 2 of them");
    assert!(cluster.cli(&["explain", "default/train"]).contains("its gang needs 3 pods"));
    cluster.create(member("w2", 3));
    cluster.expect_reason("w2", "too-large: the gang needs 3 cpu");
    assert!(cluster.cli(&["explain", "default/train"]).contains("3 pending"));
    cluster.expect("w0@ w1@ w2@");
    cluster.add_node("c=1");
    until("all are bound", || cluster.layout().split(' ').all(|it| !it.ends_with('@')));

    cluster.create(pod("owner", 1, "partition=pool"));
    until("all are evicted", || cluster.layout().matches('!').count() == 3);
    ["w0", "w1", "w2"].into_iter().for_each(|name| cluster.remove(name));
    cluster.expect("owner@b");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_gang_that_is_bound_in_part_is_completed_or_else_rolled_back() {
    let mut cluster = Cluster::new("kubernetes: {gang-timeout: 1h}", "a=3");
    cluster.refuse_bindings("request.name.endsWith('1')");
    ["w0", "w1"].into_iter().for_each(|name| cluster.create(member(name, 2)));
    cluster.expect_event("w0", "Scheduled");
    until("the other is refused", || cluster.read("heddle.log").contains("not today"));
    cluster.heddle = None;
    cluster.allow_bindings();
    cluster.start(&[]);
    cluster.expect("w0@a w1@a");
    until("it is one job again", || cluster.ask(&["jobs", "default/train:gang"])["running"] == 2);

    // A pod that has done its work is not missed, and one beyond the size goes by itself.
    cluster.write("cluster.yaml", "kubernetes: {gang-timeout: 1s}");
    cluster.cli(&["reload"]);
    cluster.patch("w1/status", json!({"status": {"phase": "Succeeded"}}));
    cluster.create(merged(member("w2", 2), json!({"spec": {"nodeSelector": {"no": "where"}}})));
    cluster.expect_reason("w2", "constraint");
    cluster.expect("w0@a w2@");
    ["w0", "w1", "w2"].into_iter().for_each(|name| cluster.remove(name));

    // One that is lost, and whose successor finds no node, takes the others with it.
    ["x0", "x1"].into_iter().for_each(|name| cluster.create(pod(name, 1, "job=next gang-size=2")));
    cluster.expect("x0@a x1@a");
    cluster.remove("x1");
    cluster.create(pod("x2", 3, "job=next gang-size=2"));
    cluster.expect("x0@a! x2@");
    assert_eq!(cluster.expect_event("x0", "Evicted"), "Evicted (gang)");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn the_example_job_finds_its_peers_in_a_config_map_that_leaves_with_it() {
    let cluster = Cluster::new("kubernetes: {info-every: 3s}", "a=4 b=4");
    let _controller = cluster.spawn(
        "controller.log",
        "kube-controller-manager --kubeconfig admin.conf --controllers job --leader-elect=false --secure-port 0",
    );
    cluster.kubectl(&[
        "apply",
        "-n",
        "default",
        "-f",
        &format!("{}/examples/kubernetes/gang.yaml", crate::ROOT),
    ]);
    let info = || {
        serde_json::from_str::<Value>(
            cluster.call("GET", INFO, &Value::Null).1["data"]["app.json"].as_str()?,
        )
        .ok()
    };
    let column = |key: &str| {
        info().map(|it| Value::from_iter(items(&it["tasks"]).iter().map(|it| it[key].clone())))
    };
    until("both are placed", || column("state") == Some(json!(["running", "running"])));
    assert!([json!(["a", "b"]), json!(["b", "a"])].contains(&column("node").unwrap()));
    assert_eq!(column("index"), Some(json!([0, 1])));

    let (pods, mut revisions) =
        (column("pod").unwrap(), vec![info().unwrap()["revision"].as_u64().unwrap()]);
    let pods = [0, 1].map(|at| pods[at].as_str().unwrap());
    for (at, addresses) in
        [json!(["10.0.0.1", null]), json!(["10.0.0.1", "10.0.0.2"])].into_iter().enumerate()
    {
        cluster.run(pods[at], addresses[at].as_str().unwrap());
        until("its address is listed", || column("address").as_ref() == Some(&addresses));
        revisions.push(info().unwrap()["revision"].as_u64().unwrap());
    }
    assert!(
        revisions.windows(2).all(|it| it[1] >= it[0] + 3000),
        "{revisions:?} are closer than `info-every`"
    );

    pods.iter().for_each(|it| {
        cluster.patch(&format!("{it}/status"), json!({"status": {"phase": "Succeeded"}}))
    });
    until("it is removed", || cluster.call("GET", INFO, &Value::Null).0 == 404);
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_gang_is_one_job_in_its_queue_misses_no_pod_that_has_succeeded_and_can_run_again() {
    let cluster = Cluster::new(
        "{queues: {default: {max-running-jobs: 1}}, kubernetes: {gang-timeout: 2s}}",
        "a=3",
    );
    let owned = |name: &str, uid: &str| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": uid, "uid": uid, "controller": true});
        merged(member(name, 2), json!({"metadata": {"ownerReferences": [owner]}}))
    };
    let succeed = |name: &str| {
        cluster.patch(&format!("{name}/status"), json!({"status": {"phase": "Succeeded"}}))
    };
    [owned("launcher", "1"), owned("w0", "2")].into_iter().for_each(|it| cluster.create(it));
    cluster.expect("launcher@a w0@a");
    cluster.create(owned("w1", "2"));
    cluster.remove("w0");
    cluster.expect("launcher@a w1@a");

    succeed("launcher");
    cluster.remove("launcher");
    // Three looks at a pod that waits take longer than the gang's timeout.
    cluster.create(pod("clock", 1, ""));
    for (queue, words) in [("x", "queue `x`"), ("y", "queue `y`"), ("z", "queue `z`")] {
        cluster.patch("clock", json!({"metadata": {"labels": {"heddle/queue": queue}}}));
        cluster.expect_reason("clock", words);
    }
    cluster.expect("clock@ w1@a");
    cluster.remove("clock");
    succeed("w1");

    for run in ["p", "q"] {
        let [first, second] = [0, 1].map(|at| format!("{run}{at}"));
        cluster.create(member(&first, 2));
        cluster.expect_reason(&first, "its gang needs 2 pods");
        cluster.create(member(&second, 2));
        cluster.expect(&format!("{first}@a {second}@a"));
        [first, second].iter().for_each(|it| succeed(it));
    }
}
