//! What operators do with YARN's own commands and pages.

use serde_json::{Value, json};

use super::assert_has;
use super::cluster::Cluster;
use crate::case::{items, text};

pub(super) fn users_are_refused_and_mapped(cluster: &mut Cluster) {
    cluster.announce("ACLs and mappings");
    for (user, queue, words) in [
        ("mallory", "closed", "the queue `closed` does not take jobs from this user"),
        ("alice", "closd", "there is no queue `closd`; did you mean `closed`?"),
        ("alice", "root.home", "the queue `home` has children"),
    ] {
        assert_has(&cluster.try_submit("refused", user, queue).unwrap_err(), words);
    }
    let by_group = cluster.try_submit("by-group", "olga", "root.closed").unwrap();
    let id = text(&by_group["id"]);
    assert_has(
        &cluster.try_yarn(&format!("mallory: application -kill {id}")).unwrap_err(),
        "mallory cannot",
    );
    cluster.yarn(&format!("carol: application -kill {id}"));
    cluster.await_job_end(id);

    assert_eq!(cluster.try_submit("mapped", "sam", "default").unwrap()["queue"], "root.home.sam");
    cluster.ask("mapped", json!({"count": 4, "memory": 1024}));
    cluster.expect_state("mapped", "half of the cluster", |state| {
        items(&state["containers"]).len() == 3
            && text(&state["diagnostics"]).contains("`home.sam` uses 3Gi")
    });
    cluster.finish("mapped");
}

pub(super) fn commands_and_pages_work(cluster: &mut Cluster) {
    cluster.announce("commands and pages");
    let id = cluster.submit("shown", "small");
    cluster.ask(
        "shown",
        json!({"count": 2, "memory": 384, "hosts": [["nm1"], ["nm1"]], "relax": false}),
    );
    cluster.expect("shown", "nm1 nm1");
    cluster.expect_state("shown", "what its limit leaves", |state| state["headroom"] == 256);

    let status = cluster.yarn("queue -status small");
    for words in ["Queue Path : root.small", "State : RUNNING", "Current Capacity : 75.00%"] {
        assert_has(&status, words);
    }
    assert_has(&cluster.yarn("queue -list all"), "root.closed");
    assert_has(&cluster.fetch("cluster/scheduler"), "768Mi memory, 2 vcores");
    cluster.until("the metrics add up", |cluster| {
        let metrics: Value = serde_json::from_str(&cluster.fetch("ws/v1/cluster/metrics")).unwrap();
        let metrics = &metrics["clusterMetrics"];
        ["totalMB", "allocatedMB", "containersAllocated"].map(|key| &metrics[key]) == [6144, 768, 2]
    });
    top_shows(cluster, &id);

    cluster.yarn(&format!("application -appId {id} -changeQueue default"));
    cluster.yarn(&format!("application -appId {id} -updatePriority 7"));
    cluster.until("the job has moved", |cluster| {
        let jobs = cluster.heddle_json("job list");
        items(&jobs)
            .iter()
            .any(|job| job["name"] == *id && job["queue"] == "default" && job["priority"] == 7)
    });
    cluster.ask("shown", json!({"memory": 512, "hosts": [["nm1"]], "relax": false}));
    cluster.expect("shown", "nm1 nm1 nm1");
    let back = cluster.try_yarn(&format!("application -appId {id} -changeQueue small"));
    assert_has(&back.unwrap_err(), "has no room for the job's 1280Mi memory under a limit of 1Gi");
    cluster.finish("shown");

    let config = cluster.read("heddle.yaml");
    cluster.write("heddle.yaml", &config.replace("secure: {}", "secure: {limt: 5%}"));
    assert_has(&cluster.try_yarn("rmadmin -refreshQueues").unwrap_err(), "unknown key `limt`");
    cluster
        .write("heddle.yaml", &config.replace("secure: {}", "secure: {}\n  new: {state: stopped}"));
    cluster.yarn("rmadmin -refreshQueues");
    assert_has(&cluster.yarn("queue -status new"), "State : STOPPED");
}

/// It draws until it is killed, and needs a terminal's codes.
fn top_shows(cluster: &mut Cluster, id: &str) {
    let mut top = cluster.java();
    top.env("TERM", "xterm").args([
        "org.apache.hadoop.yarn.client.cli.TopCLI",
        "-rows",
        "40",
        "-cols",
        "200",
    ]);
    cluster.spawn("top", &mut top);
    cluster.until("`yarn top` has the application", |cluster| cluster.read("top.log").contains(id));
    cluster.kill("top");
    assert_has(&cluster.read("top.log"), "Queue(s) Containers: 2 allocated");
}
