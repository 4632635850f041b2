//! Where containers go. `nm1` is in the rack `/left`, and the other two are in `/right`.

use serde_json::{Value, json};

use super::applications::layout;
use super::cluster::{Cluster, HEDDLE};
use crate::case::{items, text};

pub(super) fn locality_and_blacklists_hold(cluster: &mut Cluster) {
    cluster.announce("locality and blacklists");
    cluster.submit("local", "default");
    // Left to itself Heddle would pack these on one node.
    cluster.ask("local", json!({"count": 3, "hosts": [["nm1"], ["nm3"], ["nm2"]], "relax": false}));
    cluster.expect("local", "nm1 nm2 nm3");
    cluster.ask("local", json!({"memory": 1920, "racks": ["/left"], "relax": false}));
    cluster.expect("local", "nm1 nm1 nm2 nm3");
    cluster.ask("local", json!({"hosts": [["nm1"]], "relax": false}));
    cluster.expect_wait("local", "nm1 nm1 nm2 nm3", "1 container waits");

    cluster.ask("local", json!({"memory": 1920, "hosts": [["nm2"]]}));
    cluster.expect("local", "nm1 nm1 nm2 nm2 nm3");
    // Its host is full now, so it goes to that one's rack.
    cluster.ask("local", json!({"hosts": [["nm2"]]}));
    cluster.expect("local", "nm1 nm1 nm2 nm2 nm3 nm3");
    cluster.ask("local", json!({"hosts": [["nm1"]]}));
    cluster.expect("local", "nm1 nm1 nm2 nm2 nm3 nm3 nm3");
    cluster.finish("local");

    cluster.submit("shy", "default");
    let blacklist =
        |add, remove| json!({"do": "blacklist", "name": "shy", "add": add, "remove": remove});
    cluster.send(&blacklist(json!(["nm1", "/right"]), json!([]))).unwrap();
    cluster.ask("shy", json!({"count": 2, "memory": 2048}));
    cluster.expect_wait("shy", "", "2 containers wait as `priority:1` (avoid)");
    cluster.send(&blacklist(json!([]), json!(["nm1"]))).unwrap();
    cluster.expect_wait("shy", "nm1", "1 container waits");
    cluster.finish("shy");
}

pub(super) fn attributes_constraints_and_resources_hold(cluster: &mut Cluster) {
    cluster.announce("attributes, constraints and resources");
    cluster.submit("picky", "default");
    cluster.ask("picky", json!({"tag": "a", "constraint": "java=17"}));
    cluster.expect_wait("picky", "", "java == 17");
    cluster.yarn("nodeattributes -add nm1:java=17");
    cluster.expect("picky", "nm1");
    cluster.ask("picky", json!({"tag": "b", "constraint": "nm.yarn.io/disk=ssd"}));
    cluster.expect("picky", "nm1 nm2");
    cluster.ask("picky", json!({"tag": "c", "constraint": "AND(IN,RACK,b:NOTIN,NODE,b)"}));
    cluster.expect("picky", "nm1 nm2 nm3");
    cluster.ask("picky", json!({"tag": "d", "count": 3, "constraint": "CARDINALITY,RACK,d,0,0"}));
    let state = cluster.expect_state("picky", "one too many", |it| {
        text(&it["diagnostics"]).contains("1 container waits as `d`")
            && items(&it["containers"]).len() == 5
    });
    assert!(layout(&state).starts_with("nm1 nm1 nm2"), "{state}");
    cluster.finish("picky");

    cluster.submit("hungry", "default");
    cluster.ask("hungry", json!({"count": 3, "resources": {"yarn.io/gpu": 1}}));
    cluster.expect_wait("hungry", "nm3 nm3", "gpu");
    cluster.ask("hungry", json!({"count": 2, "resources": {"example.com/scratch": 60}}));
    cluster.expect_wait("hungry", "nm2 nm3 nm3", "60Gi example.com/scratch");
    cluster.finish("hungry");
}

/// With DistributedShell's own `-placement_spec`, and a token of the application's user.
pub(super) fn a_shells_containers_keep_apart_and_find_each_other(cluster: &mut Cluster) {
    cluster.announce("DistributedShell, and peers");
    cluster
        .write("root.token", &cluster.heddle("token create root --role submitter --queue default"));
    let folder = cluster.folder.display().to_string();
    let script = format!(
        "{HEDDLE} info sync --token-file {folder}/root.token --dir {folder}/peers/$NM_HOST --wait --once --format yarn
         until test $(ls {folder}/peers/*/app.json | wc -l) = 3; do sleep 0.2; done"
    );
    cluster.write("peers.sh", &script);
    // With `-shell_script`, its master's threads would race to rename the file.
    let command = format!("sh {folder}/peers.sh");
    cluster.start_shell(
        "shell",
        &["-placement_spec", "zk(3),NOTIN,NODE,zk", "-shell_command", &command],
    );
    assert!(cluster.await_end("shell"));
    for node in ["nm1", "nm2", "nm3"] {
        let service: Value =
            serde_json::from_str(&cluster.read(&format!("peers/{node}/app.json"))).unwrap();
        let peers = items(&service["components"]).iter().find(|it| it["name"] == "zk").unwrap();
        let mut hosts =
            Vec::from_iter(items(&peers["containers"]).iter().map(|it| text(&it["hostname"])));
        hosts.sort_unstable();
        assert_eq!(hosts, ["nm1", "nm2", "nm3"]);
    }
}
