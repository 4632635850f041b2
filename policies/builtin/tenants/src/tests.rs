use heddle_sdk::testing::Cluster;
use heddle_sdk::v0_2::{Follows, Plan, Rebalance};

use crate::Tenants;

const FROM_POOL: &str = r#"{"loans": [{"from": "pool"}]}"#;
const HOUR: u64 = 3_600_000;

fn pool(capacity: u64) -> Cluster {
    Cluster::new(&[("pool", capacity), ("a", 0), ("b", 0)])
}

#[track_caller]
fn check(cluster: &mut Cluster, config: &str, expected: &[&str]) {
    let plan = cluster.plan_0_2::<Tenants>(config).unwrap();
    assert_eq!(cluster.describe_0_2(&plan), expected);
}

fn weights(plan: &Plan) -> Vec<(u32, f64)> {
    plan.grants[0].weights.iter().flatten().map(|it| (it.borrower, it.value)).collect()
}

#[test]
fn a_star_follows_the_hint_and_a_name_overrides_it() {
    let mut cluster = Cluster::new(&[("a", 2), ("b", 4), ("c", 8)]).exclusive("c");
    check(&mut cluster, r#"{"loans": [{"from": "*"}]}"#, &["a -> b c", "b -> a c"]);
    check(&mut cluster, r#"{"loans": [{"from": "c", "to": ["a"]}]}"#, &["c -> a"]);
}

#[test]
fn max_and_keep_set_the_limit() {
    let config = r#"{"loans": [{"from": "pool", "max": "50%", "keep": {"gpu": 2}}]}"#;
    check(&mut pool(8), config, &["pool -> a b, limit 4"]);
    check(&mut pool(8).using("pool", 5).lent("pool", "a", 3, 1), config, &["pool -> a b, limit 1"]);
}

#[test]
fn hours_open_and_close_across_midnight() {
    let config = r#"{"loans": [{"from": "pool", "hours": "20:00-06:00"}]}"#;
    for (now, grants, next) in [(0, 1, 6), (6, 0, 20), (20, 1, 30), (47, 1, 54)] {
        let plan = pool(8).at(now * HOUR).plan_0_2::<Tenants>(config).unwrap();
        assert_eq!((plan.grants.len(), plan.ask_again), (grants, Some(next * HOUR)));
    }
}

#[test]
fn contention_narrows_no_grant() {
    let config = r#"{"loans": [{"from": "pool"}, {"from": "pool", "to": "a", "rank": 2}],
        "weights": {"a": 3}, "rebalance": "1h"}"#;
    let mut cluster = pool(8).lent("pool", "b", 8, 1).waiting("a", 9, 1);
    let plan = cluster.plan_0_2::<Tenants>(config).unwrap();
    assert_eq!(cluster.describe_0_2(&plan), ["pool -> a, rank 2", "pool -> a b"]);
    assert_eq!(weights(&plan), [(1, 3.0)]);
    assert_eq!(plan.grants[1].rebalance, Rebalance::UpTo(HOUR));
    assert_eq!(plan.follows, Follows::Capacity);

    let plan = cluster.plan_0_2::<Tenants>(FROM_POOL).unwrap();
    assert_eq!(plan.grants[0].rebalance, Rebalance::Always);
}

#[test]
fn keep_follows_one_dip_and_then_holds_the_peak() {
    let config = r#"{"loans": [{"from": "pool", "keep": {"gpu": 2}}]}"#;
    let mut state = Vec::new();
    // The minute, the owner's use, what is lent, and the limit.
    let steps =
        [(0, 0, 6, 6), (20, 2, 6, 4), (40, 0, 4, 6), (60, 2, 6, 4), (80, 0, 4, 4), (100, 2, 4, 4)];
    let lull = [(120, 0, 4, 4), (159, 0, 4, 4), (160, 0, 4, 6)];
    for (minute, used, lent, limit) in steps.into_iter().chain(lull) {
        let mut cluster =
            pool(8).at(minute * 60_000).using("pool", used).lent("pool", "a", lent, 1);
        cluster.view.state = state;
        let plan = cluster.plan_0_2::<Tenants>(config).unwrap();
        assert_eq!(plan.grants[0].limit[0].amount, limit, "at minute {minute}");
        state = plan.state;
    }
}

#[test]
fn keep_counts_what_earlier_rules_have_lent() {
    let config = r#"{"loans": [{"from": "pool", "max": "25%"}, {"from": "pool", "keep": "25%"}]}"#;
    let expected = ["pool -> a b, limit 2", "pool -> a b, limit 4"];
    check(&mut pool(8).lent("pool", "a", 5, 1), config, &expected);
}

#[test]
fn past_borrowing_lowers_a_weight_and_fades() {
    let config = r#"{"loans": [{"from": "pool"}], "half-life": "1h"}"#;
    let mut cluster = pool(8).lent("pool", "a", 8, 1).waiting("b", 8, 1);
    assert_eq!(weights(&cluster.plan_0_2::<Tenants>(config).unwrap()), []);

    // For long it has had twice its part.
    cluster = cluster.at(100 * HOUR);
    assert_eq!(weights(&cluster.plan_0_2::<Tenants>(config).unwrap()), [(1, 0.25)]);
    cluster.view.partitions[0].loans.clear();
    cluster.plan_0_2::<Tenants>(config).unwrap();
    let plan = cluster.at(200 * HOUR).plan_0_2::<Tenants>(config).unwrap();
    assert_eq!((weights(&plan), plan.ask_again), (vec![], None));
}

#[test]
fn bad_configs_are_refused_with_the_path() {
    for (rule, expected) in [
        (r#"{"from": "a", "max": "150%"}"#, "loans[0].max: `150%` is not a share"),
        (r#"{"from": "a", "wait": 5}"#, "loans[0].wait: `5` is not a duration"),
        (r#"{"from": "a", "hours": "25:00-06:00"}"#, "loans[0].hours: `25:00-06:00` is not"),
        (r#"{"from": "a", "queues": []}"#, "loans[0]: `queues` is empty"),
        (r#"{"from": "a", "rank": 1.5}"#, "loans[0].rank: invalid type"),
        (r#"{"to": "a"}"#, "loans[0]: missing field `from`"),
    ] {
        let error = pool(1).plan_0_2::<Tenants>(&format!(r#"{{"loans": [{rule}]}}"#)).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
