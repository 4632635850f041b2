//! Policies from a real registry, under changing leaders.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::components::keeper;
use crate::kubernetes::{greeting, until};
use crate::registry::{Form, Registry};
use crate::rules::change_leader;

fn files(module: &str) -> String {
    format!("policies: {{signed-by: ops.pub, sharing: {{module: '{module}'}}}}")
}

fn live(cluster: &Cluster) -> Value {
    cluster.ask(&["policies", "sharing"])["live"].take()
}

/// As a new pod has it.
fn empty_cache(cluster: &Cluster, name: &str) {
    let cache = cluster.path(&format!("{name}.cache"));
    _ = fs::remove_dir_all(&cache);
    fs::create_dir(cache).unwrap();
}

#[test]
#[ignore = "needs etcd, Kubernetes, a registry, oras and cosign"]
fn every_leader_has_what_the_tag_first_stood_for_and_only_a_new_pod_needs_the_registry() {
    let mut registry = Registry::new();
    let release = |name: &str, version: &str| {
        registry.push(name, &keeper("keep", version));
        registry.sign(name, "ops", Form::Bundle);
    };
    release("keep:a", "1.0");
    release("keep:b", "2.0");
    let [first, second] = ["keep:a", "keep:b"].map(|name| files(&registry.reference(name)));
    let mut cluster = Cluster::prepare(&first, "a=1");
    cluster.write("ops.pub", registry.read("ops.pub"));
    empty_cache(&cluster, "heddle");
    cluster.start(&[]);
    assert_eq!(live(&cluster)["signed-by"][0]["key"], "ops.pub");

    release("keep:a", "1.1");
    empty_cache(&cluster, "heddle");
    change_leader(&mut cluster, None);
    assert_eq!(live(&cluster)["version"], "1.0");

    cluster.write("cluster.yaml", &second);
    until("the second is live", || live(&cluster)["version"] == "2.0");
    empty_cache(&cluster, "standby");
    let mut standby = cluster.launch("standby", &[]);
    let digest = live(&cluster)["digest"].as_str().unwrap().replace("sha256:", "");
    let component = cluster.path(&format!("standby.cache/components/{digest}.wasm"));
    until("the standby has pulled it", || component.exists());

    registry.stop();
    cluster.signal(Signal::TERM);
    let (url, token) = greeting(&mut standby);
    let client = heddle_client::Client::new(&url, &token, None).unwrap();
    let policy = client.request("GET", &["policies", "sharing"]).send().unwrap();
    assert_eq!(policy["live"]["version"], "2.0");

    // The first pod's container starts again, with files that have gone back.
    cluster.heddle = Some(standby);
    change_leader(&mut cluster, Some(&first));
    assert_eq!(live(&cluster)["version"], "1.0");
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn records_of_format_4_are_read() {
    let fixtures = Path::new(crate::ROOT).join("tests/fixtures");
    let mut cluster = Cluster::prepare(&files("oci://127.0.0.1:15000/keep:1"), "a=1");
    cluster.write("ops.pub", fs::read(fixtures.join("data-5/ops.pub")).unwrap());
    let cache = cluster.path("heddle.cache/components");
    fs::create_dir_all(&cache).unwrap();
    for component in fs::read_dir(fixtures.join("data-5/components")).unwrap().flatten() {
        fs::copy(component.path(), cache.join(component.file_name())).unwrap();
    }
    let records = fixtures.join("records-4.json");
    cluster.kubectl(&["--kubeconfig=heddle.conf", "create", "-f", records.to_str().unwrap()]);
    // That registry is long gone, so only the record can say what the tag stands for.
    cluster.start(&[]);
    assert_eq!(live(&cluster)["signed-by"][0]["key"], "ops.pub");
}
