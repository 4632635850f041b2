//! Claims on devices, under limits and on loans.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Cluster, Kind, LENDING, assert_complaint};

const LARGE: &str = "device.attributes['gpu.nvidia.com'].large";

/// Each device is `L` for a large one or `s`. Each two are on one bus.
fn with_devices(config: &str, nodes: &[(&str, &str, &str)]) -> Cluster {
    let plain = Vec::from_iter(nodes.iter().map(|(name, partition, _)| (*name, *partition, 16)));
    let mut cluster = Cluster::prepare(config, &plain);
    cluster.patch(Kind::DeviceClass, "gpu", json!({"spec": {}}));
    for (node, _, kinds) in nodes {
        let devices = kinds.chars().enumerate().map(|(at, kind)| {
            json!({"name": format!("d{at}"), "attributes": {"large": {"bool": kind == 'L'}, "bus": {"int": at / 2}}})
        });
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        let spec = json!({"driver": "gpu.nvidia.com", "nodeName": node, "pool": pool, "devices": Value::from_iter(devices)});
        cluster.patch(Kind::Slice, node, json!({"spec": spec}));
    }
    cluster.elect();
    cluster
}

fn add_claim(
    cluster: &mut Cluster,
    name: &str,
    count: usize,
    selector: Option<&str>,
    is_on_one_bus: bool,
) {
    let selectors = selector.map(|text| json!([{"cel": {"expression": text}}]));
    let request = json!({"name": "r", "exactly": {"deviceClassName": "gpu", "count": count, "selectors": selectors}});
    let constraints = is_on_one_bus.then(|| json!([{"matchAttribute": "gpu.nvidia.com/bus"}]));
    cluster.patch(
        Kind::DeviceClaim,
        name,
        json!({"spec": {"devices": {"requests": [request], "constraints": constraints}}}),
    );
}

fn add_user(cluster: &mut Cluster, name: &str, claim: &str, marks: Value) {
    let claims = json!([{"name": "c", "resourceClaimName": claim}]);
    cluster.add_pod(name, json!({"cpu": "1"}), marks, json!({"spec": {"resourceClaims": claims}}));
}

/// With a claim of the same name.
fn create(cluster: &mut Cluster, name: &str, count: usize, selector: Option<&str>, marks: Value) {
    add_claim(cluster, name, count, selector, false);
    add_user(cluster, name, name, marks);
    cluster.pass(2);
}

/// Such as `a/d0`.
fn devices_of(claim: &Value) -> Vec<String> {
    let results =
        claim["status"]["allocation"]["devices"]["results"].as_array().into_iter().flatten();
    results
        .map(|it| format!("{}/{}", it["pool"].as_str().unwrap(), it["device"].as_str().unwrap()))
        .collect()
}

/// As Kubernetes' controller does once the claim's pod is gone.
fn release(cluster: &mut Cluster, claim: &str) {
    cluster.patch(Kind::DeviceClaim, claim, json!({"status": null}));
    cluster.settle();
}

#[test]
fn devices_count_toward_a_limit_and_a_shared_claim_counts_once() {
    let mut cluster = with_devices(
        "kubernetes: {}\nqueues: {default: {limit: {gpu: 3}}}",
        &[("a", "default", "ssss"), ("b", "default", "ssss")],
    );
    add_claim(&mut cluster, "both", 2, None, false);
    add_user(&mut cluster, "p0", "both", json!({}));
    cluster.pass(1);
    add_user(&mut cluster, "p1", "both", json!({}));
    create(&mut cluster, "two", 2, None, json!({}));
    create(&mut cluster, "one", 1, None, json!({}));
    assert_eq!(cluster.node_of("p0"), cluster.node_of("p1"));
    assert_eq!(cluster.bindings, ["p0", "p1", "one"]);
    assert_complaint(&cluster, "two", "Waiting; queue-limit");
    // The other pod takes the devices on.
    cluster.delete("p0");
    cluster.pass(1);
    assert_eq!(cluster.node_of("two"), None);
}

#[test]
fn an_owner_reclaims_the_very_device_that_it_needs_and_waits_until_that_is_released() {
    let mut cluster = with_devices(LENDING, &[("p", "pool", "sLss")]);
    create(&mut cluster, "old", 1, Some(LARGE), json!({}));
    create(&mut cluster, "young", 1, None, json!({}));
    create(&mut cluster, "owner", 1, Some(LARGE), json!({"heddle/partition": "pool"}));
    cluster.pass(21);
    assert_eq!(cluster.layout(), "old@p! owner@ young@p");
    cluster.delete("old");
    cluster.pass(40);
    assert_eq!(cluster.layout(), "owner@ young@p");
    assert_complaint(&cluster, "owner", "until Kubernetes has released");
    release(&mut cluster, "old");
    assert_eq!(cluster.layout(), "owner@p young@p");
    assert_eq!(devices_of(cluster.get(Kind::DeviceClaim, "owner")), ["p/d1"]);
}

#[test]
fn all_the_pods_of_a_shared_claim_are_evicted_for_its_devices() {
    let mut cluster = with_devices(LENDING, &[("p", "pool", "s")]);
    create(&mut cluster, "g0", 1, None, json!({}));
    add_user(&mut cluster, "g1", "g0", json!({}));
    cluster.pass(2);
    create(&mut cluster, "owner", 1, None, json!({"heddle/partition": "pool"}));
    cluster.pass(21);
    assert_eq!(cluster.layout(), "g0@p! g1@p! owner@");
}

fn member(size: usize, home: &str) -> Value {
    json!({"heddle/job": "g", "heddle/gang-size": size.to_string(), "heddle/partition": home})
}

#[test]
fn a_gang_that_shares_a_claim_needs_its_devices_once_and_room_beside_them() {
    let nodes = [("a", "default", "s"), ("b", "default", "s")];
    let mut cluster = with_devices("kubernetes: {}\nqueues: {default: {limit: {gpu: 1}}}", &nodes);
    cluster.create("filler", 14, json!({"heddle/require": "node == a"}));
    add_claim(&mut cluster, "all", 1, None, false);
    for name in ["g0", "g1", "g2"] {
        add_user(&mut cluster, name, "all", member(3, "default"));
    }
    cluster.pass(2);
    assert_eq!(cluster.layout(), "filler@a g0@b g1@b g2@b");
}

#[test]
fn a_gang_that_can_never_start_keeps_no_device_from_others() {
    let mut cluster = with_devices(LENDING, &[("p", "pool", "Lss")]);
    for name in ["g0", "g1"] {
        create(&mut cluster, name, 1, Some(LARGE), member(2, "default"));
    }
    create(&mut cluster, "owner", 1, Some(LARGE), json!({"heddle/partition": "pool"}));
    cluster.pass(6);
    assert_eq!(cluster.layout(), "g0@ g1@ owner@p");
}

#[test]
fn an_owners_gang_reclaims_the_devices_of_all_its_pods() {
    let mut cluster = with_devices(LENDING, &[("p", "pool", "LLLsss")]);
    let guests = ["b0", "b1", "b2"];
    for name in guests {
        create(&mut cluster, name, 1, Some(LARGE), json!({}));
    }
    for name in ["g0", "g1", "g2"] {
        create(&mut cluster, name, 1, Some(LARGE), member(3, "pool"));
    }
    for _ in 0..70 {
        cluster.pass(1);
        for name in guests {
            if cluster.layout().contains(&format!("{name}@p!")) {
                cluster.delete(name);
                release(&mut cluster, name);
            }
        }
    }
    assert_eq!(cluster.layout(), "g0@p g1@p g2@p");
}

#[test]
fn a_slow_selector_fails_only_its_own_pod() {
    let mut cluster = with_devices("kubernetes: {}", &[("a", "default", "ssssssss")]);
    let list = format!("[{}]", ["1"; 40].join(","));
    let slow = format!(r"{list}.all(a, {list}.all(b, !'a'.matches('\\pL{{15}}')))");
    create(&mut cluster, "slow", 1, Some(&slow), json!({}));
    create(&mut cluster, "plain", 1, Some("device.driver.matches('^gpu')"), json!({}));
    assert_complaint(&cluster, "slow", "take too long");
    assert_eq!(cluster.bindings, ["plain"]);
}

#[test]
fn a_shared_device_does_not_get_a_pod_past_a_limit() {
    let config = "kubernetes: {}\nqueues: {default: {limit: {gpu: 1}}}";
    let mut cluster = with_devices(config, &[("a", "default", "ss")]);
    let pool = json!({"name": "net", "generation": 1, "resourceSliceCount": 1});
    let spec =
        json!({"driver": "link.x", "allNodes": true, "pool": pool, "devices": [{"name": "d"}]});
    cluster.patch(Kind::Slice, "net", json!({"spec": spec}));
    create(&mut cluster, "greedy", 2, None, json!({}));
    assert_complaint(&cluster, "greedy", "unsupported: one request matches both");
}

#[test]
fn a_device_that_comes_to_many_nodes_at_once_is_found() {
    let names = Vec::from_iter((0..100).map(|at| format!("n{at}")));
    let nodes = Vec::from_iter(names.iter().map(|name| (&**name, "default", "")));
    let mut cluster = with_devices("kubernetes: {}", &nodes);
    create(&mut cluster, "linked", 1, None, json!({}));
    assert_complaint(&cluster, "linked", "too-large");
    let pool = json!({"name": "net", "generation": 1, "resourceSliceCount": 1});
    let spec =
        json!({"driver": "link.x", "allNodes": true, "pool": pool, "devices": [{"name": "d"}]});
    cluster.patch(Kind::Slice, "net", json!({"spec": spec}));
    cluster.pass(2);
    assert_eq!(cluster.bindings, ["linked"]);
}

#[test]
fn what_cannot_be_met_says_why() {
    let mut cluster = with_devices("kubernetes: {}", &[("a", "default", "ss")]);
    create(&mut cluster, "large", 1, Some(LARGE), json!({}));
    create(&mut cluster, "slip", 1, Some("device.attributes['gpu.nvidia.com'].lrage"), json!({}));
    cluster.patch(
        Kind::DeviceClaim,
        "either",
        json!({"spec": {"devices": {"requests": [{"name": "r", "firstAvailable": []}]}}}),
    );
    add_user(&mut cluster, "either", "either", json!({}));
    create(&mut cluster, "good", 2, None, json!({}));
    assert_complaint(&cluster, "large", "Unschedulable; too-large: no node has the devices");
    assert_complaint(&cluster, "slip", "lrage");
    assert_complaint(
        &cluster,
        "either",
        "unsupported: the ResourceClaim `either` has `firstAvailable`",
    );
    assert_eq!(cluster.bindings, ["good"]);
}

/// Gangs and single pods of mixed needs come and go, at home and on loans, under changing leaders.
#[test]
fn no_device_is_given_twice_and_every_pod_gets_its_turn() {
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nodes = [
            ("a", "default", "LLss"),
            ("b", "default", "ssss"),
            ("p", "pool", "sLLL"),
            ("q", "pool", "LLLL"),
        ];
        let mut cluster = with_devices(&LENDING.replace("20s", "1s"), &nodes);
        for round in 0..400 {
            if round < 16 {
                let (size, count) = (rng.usize(1..=2), rng.usize(1..=2));
                let (selector, is_on_one_bus) = (rng.bool().then_some(LARGE), rng.bool());
                let home = if rng.bool() { "pool" } else { "default" };
                for name in (0..size).map(|at| format!("j{round}-{at}")) {
                    add_claim(&mut cluster, &name, count, selector, is_on_one_bus);
                    let marks = json!({"heddle/job": format!("j{round}"), "heddle/gang-size": size.to_string(), "heddle/partition": home});
                    add_user(&mut cluster, &name, &name, marks);
                }
            }
            if rng.u8(..12) == 0 {
                cluster.elect();
            }
            cluster.pass(1);

            let taken = Vec::from_iter(cluster.all(Kind::DeviceClaim).flat_map(devices_of));
            assert_eq!(BTreeSet::from_iter(&taken).len(), taken.len(), "seed {seed}: {taken:?}");
            let layout = cluster.layout();
            let ending_job = format!("j{}-", rng.usize(..16));
            for (name, node) in layout
                .split(' ')
                .filter_map(|it| it.split_once('@'))
                .filter(|(_, node)| !node.is_empty())
            {
                let devices = devices_of(cluster.get(Kind::DeviceClaim, name));
                assert!(
                    !devices.is_empty() && devices.iter().all(|it| it[..1] == node[..1]),
                    "seed {seed}: {layout}"
                );
                if node.ends_with('!') || name.starts_with(&ending_job) || round > 30 {
                    cluster.delete(name);
                    release(&mut cluster, name);
                }
            }
            if round > 30 && layout.is_empty() {
                break;
            }
        }
        assert_eq!(cluster.layout(), "", "seed {seed}");
    }
}
