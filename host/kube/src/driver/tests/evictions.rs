//! Victims that hold out, and the room that is held meanwhile.

use serde_json::json;

use super::{Cluster, Kind, LENDING, with_reclaim};

fn forcing_after(time: &str) -> String {
    LENDING.replace("kubernetes: {}", &format!("kubernetes: {{force-after: {time}}}"))
}

#[test]
fn a_protected_loan_is_deleted_after_its_time_under_any_leader() {
    let mut cluster = with_reclaim();
    cluster.reconfigure(&forcing_after("100s"));
    cluster.protected.push("guest");
    cluster.pass(80);
    cluster.elect();
    cluster.pass(38);
    assert_eq!(cluster.deletions, []);
    // It was first refused after 20 s, and may be in the middle of another grace.
    cluster.pass(25);
    assert_eq!(cluster.deletions, [("guest".into(), 30)]);
}

#[test]
fn a_refusal_of_long_ago_does_not_count_under_a_new_leader() {
    let mut cluster = with_reclaim();
    cluster.reconfigure(&forcing_after("40s"));
    cluster.protected.push("guest");
    cluster.pass(25);
    cluster.delete("owner");
    cluster.pass(200);
    cluster.elect();
    cluster.create("next", 1, json!({"heddle/partition": "pool"}));
    cluster.pass(50);
    assert_eq!(cluster.deletions, []);
    cluster.pass(50);
    assert_eq!(cluster.deletions.len(), 1);
}

#[test]
fn under_never_nothing_is_deleted() {
    let mut cluster = with_reclaim();
    cluster.reconfigure(&forcing_after("never"));
    cluster.protected.push("guest");
    cluster.pass(700);
    assert_eq!((cluster.layout(), &cluster.deletions[..]), ("guest@p owner@".into(), &[][..]));
}

#[test]
fn a_victim_that_is_slow_to_end_is_hurried_and_then_removed_unless_its_node_is_out_of_touch() {
    for is_reachable in [true, false] {
        let mut cluster = with_reclaim();
        cluster.reconfigure(&forcing_after("10s"));
        cluster.pass(28);
        assert_eq!((cluster.layout(), cluster.deletions.len()), ("guest@p! owner@".into(), 0));
        let taint = json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]);
        cluster.patch(
            Kind::Node,
            "p",
            json!({"spec": {"taints": (!is_reachable).then_some(taint)}}),
        );
        cluster.pass(20);
        let seconds = Vec::from_iter(cluster.deletions.iter().map(|(_, seconds)| *seconds));
        assert_eq!(seconds, if is_reachable { &[1, 0][..] } else { &[1] });
    }
}

#[test]
fn a_gang_with_one_protected_pod_stays_whole_and_then_goes_whole() {
    let mut cluster = Cluster::new(&forcing_after("60s"), &[("p", "pool", 3)]);
    for name in ["g0", "g1", "g2"] {
        cluster.create(name, 1, json!({"heddle/job": "g", "heddle/gang-size": "3"}));
    }
    cluster.pass(2);
    cluster.protected.push("g1");
    cluster.create("owner", 1, json!({"heddle/partition": "pool"}));
    let mut layouts = Vec::from_iter((0..110).map(|_| {
        cluster.pass(1);
        cluster.layout()
    }));
    layouts.dedup();
    assert_eq!(layouts, ["g0@p g1@p g2@p owner@", "g0@p! g1@p! g2@p! owner@"]);
}

#[test]
fn a_node_is_tainted_from_the_eviction_until_the_owner_is_bound() {
    let is_tainted =
        |cluster: &Cluster| cluster.get(Kind::Node, "p")["spec"]["taints"][0].is_object();
    let mut cluster = with_reclaim();
    cluster.pass(10);
    assert!(!is_tainted(&cluster));
    cluster.pass(11);
    assert!(is_tainted(&cluster));
    cluster.elect();
    cluster.delete("guest");
    cluster.pass(1);
    assert_eq!((cluster.layout(), is_tainted(&cluster)), ("owner@p".into(), false));
}

#[test]
fn a_pod_is_evicted_at_the_time_limit_with_which_it_was_placed() {
    let mut cluster = Cluster::new("kubernetes: {}", &[("a", "default", 1)]);
    cluster.create("short", 1, json!({"heddle/time-limit": "20s", "heddle/checkpoint": "5s"}));
    cluster.patch(
        Kind::Pod,
        "short",
        json!({"metadata": {"annotations": {"heddle/time-limit": "1h"}}}),
    );
    cluster.pass(18);
    assert_eq!(cluster.layout(), "short@a");
    cluster.pass(4);
    assert_eq!(cluster.layout(), "short@a!");
}
