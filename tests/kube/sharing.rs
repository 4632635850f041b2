//! Loans, their reclaim, and changes of policy.

use serde_json::{Value, json};

use crate::cluster::{Cluster, pod, text};
use crate::kubernetes::until;

/// `pool` lends to `default` on these terms.
pub(crate) fn lending(loans: &str) -> String {
    format!(
        "
partitions: {{pool: {{exclusive: false}}}}
scheduler: {{replan: 100ms}}
server: {{max-evictions: 100%}}
policies: {{sharing: {{module: 'builtin:tenants', config: {{loans: [{loans}]}}}}}}"
    )
}

fn mark(cluster: &Cluster, pod: &str, name: &str) -> Value {
    cluster.pod(pod)["metadata"]["annotations"][format!("placed.heddle/{name}")].take()
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_loan_outlives_a_kill_and_is_reclaimed_after_its_grace_and_its_room_is_free_only_once_it_is_gone()
 {
    let mut cluster = Cluster::new(&lending("{from: pool, grace: 8s}"), "home=1 pool=2:pool");
    cluster.create(pod("guest", 2, ""));
    cluster.create(pod("shy", 2, "borrow=false"));
    cluster.expect("guest@pool shy@");
    assert_eq!(
        ["borrowed-from", "home", "grace"].map(|it| mark(&cluster, "guest", it)),
        ["pool", "default", "8s"]
    );
    cluster.start(&[]);
    assert_eq!(cluster.ask(&["loans"])["items"][0]["tasks"], 1);

    cluster.create(pod("owner", 1, "partition=pool"));
    assert!(cluster.expect_event("guest", "Evicting").ends_with("(reclaim)"));
    until("the notice is on the pod", || mark(&cluster, "guest", "eviction") == "reclaim");
    let due = mark(&cluster, "guest", "evict-at");
    cluster.expect("guest@pool! owner@ shy@");
    // Both are in whole seconds here, and the deletion is 30 seconds ahead.
    let deleted = cluster.pod("guest")["metadata"]["deletionTimestamp"].take();
    let [due, deleted] = [due, deleted]
        .map(|it| text(&it).parse::<k8s_openapi::jiff::Timestamp>().unwrap().as_second());
    assert!(deleted - 30 >= due, "it was evicted before its grace had ended");

    cluster.start(&[]);
    until("room is held for the owner", || {
        cluster.ask(&["jobs", "default/owner", "explain"])["reason"] == "awaiting-eviction"
    });
    cluster.expect("guest@pool! owner@ shy@");
    cluster.remove("guest");
    cluster.expect("owner@pool shy@");
    assert_eq!(mark(&cluster, "owner", "borrowed-from"), Value::Null);
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_disruption_budget_turns_a_reclaim_to_another_victim_or_shows_it_as_blocked() {
    let cluster = Cluster::new(&lending("{from: pool, grace: 0s}"), "pool=2:pool");
    let _controller = cluster.spawn(
        "controller.log",
        "kube-controller-manager --kubeconfig admin.conf --controllers disruption --leader-elect=false --secure-port 0",
    );
    for (name, layout) in [("plain", "plain@pool"), ("vital", "plain@pool vital@pool")] {
        cluster.create(pod(name, 1, &format!("task={name}")));
        cluster.expect(layout);
        cluster.run(name, "10.0.0.1");
    }
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"heddle/task": "vital"}}});
    cluster.send("POST", budgets, &json!({"metadata": {"name": "keep"}, "spec": spec}));
    until("the budget counts its pod", || {
        cluster.get(&format!("{budgets}/keep"))["status"]["currentHealthy"] == 1
    });

    // The younger loan is tried first.
    cluster.create(pod("first", 1, "partition=pool"));
    cluster.expect("first@ plain@pool! vital@pool");
    assert!(
        cluster
            .expect_event("vital", "EvictionBlocked")
            .contains("disruption budget keep needs 1 healthy pods")
    );
    cluster.remove("plain");
    cluster.create(pod("second", 1, "partition=pool"));
    cluster.expect_reason(
        "second",
        "eviction-refused: the eviction of `default/vital` from pool was refused",
    );
    cluster.expect("first@pool second@ vital@pool");
    assert!(cluster.cli(&["explain", "default/second"]).contains("eviction-refused"));

    cluster.send("DELETE", &format!("{budgets}/keep"), &Value::Null);
    cluster.expect("first@pool second@ vital@pool!");
    cluster.remove("vital");
    cluster.expect("first@pool second@pool");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_policy_in_a_mounted_volume_is_swapped_and_a_bad_one_changes_nothing() {
    let mut cluster = Cluster::prepare("", "pool=2:pool");
    // A kubelet writes a ConfigMap's files into a new folder, and then turns one link.
    let mount = |cluster: &Cluster, version: &str, config: &str| {
        std::fs::create_dir(cluster.path(version)).unwrap();
        cluster.write(&format!("{version}/cluster.yaml"), config);
        std::os::unix::fs::symlink(version, cluster.path("link")).unwrap();
        std::fs::rename(cluster.path("link"), cluster.path("..data")).unwrap();
    };
    mount(&cluster, "v1", &lending(""));
    std::fs::remove_file(cluster.path("cluster.yaml")).unwrap();
    std::os::unix::fs::symlink("..data/cluster.yaml", cluster.path("cluster.yaml")).unwrap();
    cluster.start(&[]);
    cluster.create(pod("guest", 1, ""));
    cluster.expect_reason("guest", "does not lend");

    mount(&cluster, "v2", &lending("{from: pool, grace: 1s}"));
    cluster.expect("guest@pool");
    mount(&cluster, "v3", &lending("{form: pool}"));
    until("it is refused", || cluster.read("heddle.log").contains("the files are not loaded"));
    cluster.create(pod("other", 1, ""));
    cluster.expect("guest@pool other@pool");
    assert!(cluster.cli(&["policy", "load", "builtin:yarn"]).contains("come from the files alone"));

    // New queues have the scheduler built again, around what runs.
    mount(
        &cluster,
        "v4",
        &(lending("{from: pool, max: 50%, grace: 1s}") + "\nqueues: {default: {}, more: {}}"),
    );
    cluster.expect("guest@pool other@pool!");
    assert_eq!(cluster.expect_event("other", "Evicted"), "Evicted (recall)");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn no_label_annotation_or_selector_puts_a_loan_beyond_reclaim_or_a_pod_in_a_closed_queue() {
    let more = "
attributes: {cores: number}
queues: {safe: {preemptible: false}, default: {}, owners: {default-partition: pool}, closed: {users: [other]}}
kubernetes: {namespaces: {default: [owners, '*']}}";
    let cluster = Cluster::new(&(lending("{from: pool, grace: 6s}") + more), "home=1 pool=1:pool");
    for (name, labels, layout) in
        [("a", "queue=safe", "a@home"), ("b", "queue=default", "a@home b@pool")]
    {
        cluster.create(pod(name, 1, labels));
        cluster.expect(layout);
    }
    let labels = json!({"heddle/job": "j", "heddle/gang-size": "2", "heddle/task": "t"});
    let spoilt =
        json!({"metadata": {"labels": labels, "annotations": {"heddle/require": "cores == many"}}});
    ["a", "b"].into_iter().for_each(|name| cluster.patch(name, spoilt.clone()));
    cluster.send(
        "PATCH",
        "/api/v1/nodes/home",
        &json!({"metadata": {"labels": {"cores": "many"}}}),
    );
    until("the node is closed", || cluster.read("heddle.log").contains("a node takes no new pods"));
    assert_eq!(cluster.ask(&["nodes", "home"])["tasks"], 1);

    cluster.create(pod("owner", 1, ""));
    until("the loan has notice", || mark(&cluster, "b", "eviction") == "reclaim");
    let due = mark(&cluster, "b", "evict-at");
    // This matches the owner, which is therefore entered again.
    let term = json!({"topologyKey": "zone", "labelSelector": {}});
    let mut shunner = pod("shunner", 9, "queue=default");
    shunner["spec"]["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    cluster.create(shunner);
    cluster.expect("a@home b@pool! owner@ shunner@");
    assert_eq!(mark(&cluster, "b", "evict-at"), due);
    let events = cluster.cli(&["events", "--no-follow"]);
    let (_, since_notice) = events.split_once(" evicting ").expect("the loan has had notice");
    assert!(
        since_notice.contains(" updated ") && !since_notice.contains(" reprieved "),
        "{events}"
    );

    cluster.patch("shunner", json!({"metadata": {"labels": {"heddle/queue": "closed"}}}));
    cluster.expect_reason("shunner", "the queue `closed` does not take jobs from this user");
}

const WITH_PAST_USE: &str =
    "{queues: {heavy: {}, light: {}, default: {}}, scheduler: {half-life: 3650d}}";

/// The older pod is of `heavy`, so only that queue's past use puts the other first.
fn expect_that_light_goes_first(cluster: &mut Cluster) {
    cluster.create(pod("a-heavy", 1, "queue=heavy"));
    cluster.create(pod("b-light", 1, "queue=light"));
    cluster.start(&[]);
    cluster.expect("a-heavy@ b-light@n");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn past_use_passes_to_the_next_leader() {
    let mut cluster = Cluster::new(&WITH_PAST_USE.replace("3650d", "24h"), "n=1");
    cluster.create(pod("first", 1, "queue=heavy"));
    cluster.expect("first@n");
    cluster.remove("first");
    cluster.signal(rustix::process::Signal::TERM);
    assert!(cluster.heddle.take().unwrap().0.wait().unwrap().success());
    expect_that_light_goes_first(&mut cluster);
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn records_of_format_2_are_read() {
    let mut cluster = Cluster::prepare(WITH_PAST_USE, "n=1");
    let fixture = format!("{}/tests/fixtures/records-2.json", crate::ROOT);
    cluster.kubectl(&["--kubeconfig=heddle.conf", "create", "-f", &fixture]);
    expect_that_light_goes_first(&mut cluster);
}
