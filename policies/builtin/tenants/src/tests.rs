use heddle_sdk::testing::Cluster;

use crate::Tenants;

const FROM_POOL: &str = r#"{"loans": [{"from": "pool"}]}"#;
const HOUR: u64 = 3_600_000;

fn pool(capacity: u64) -> Cluster {
    Cluster::new(&[("pool", capacity), ("a", 0), ("b", 0)])
}

#[track_caller]
fn check(cluster: &Cluster, config: &str, expected: &[&str]) {
    assert_eq!(cluster.describe(&cluster.plan::<Tenants>(config).unwrap()), expected);
}

#[test]
fn a_star_follows_the_hint_and_a_name_overrides_it() {
    let cluster = Cluster::new(&[("a", 2), ("b", 4), ("c", 8)]).exclusive("c");
    check(&cluster, r#"{"loans": [{"from": "*"}]}"#, &["a -> b c", "b -> a c"]);
    check(&cluster, r#"{"loans": [{"from": "c", "to": ["a"]}]}"#, &["c -> a"]);
}

#[test]
fn max_and_keep_set_the_limit() {
    let config = r#"{"loans": [{"from": "pool", "max": "50%", "keep": {"gpu": 2}}]}"#;
    check(&pool(8), config, &["pool -> a b, limit 4"]);
    check(&pool(8).using("pool", 5).lent("pool", "a", 3, 1), config, &["pool -> a b, limit 1"]);
}

#[test]
fn hours_open_and_close_across_midnight() {
    let config = r#"{"loans": [{"from": "pool", "hours": "20:00-06:00"}]}"#;
    for (now, grants, next) in [(0, 1, 6), (6, 0, 20), (20, 1, 30), (47, 1, 54)] {
        let plan = pool(8).at(now * HOUR).plan::<Tenants>(config).unwrap();
        assert_eq!((plan.grants.len(), plan.ask_again), (grants, Some(next * HOUR)));
    }
}

#[test]
fn contenders_split_by_weight_and_leave_what_they_do_not_want() {
    let config = r#"{"loans": [{"from": "pool"}], "weights": {"a": 3}}"#;
    let both = pool(8000).waiting("a", 9000, 1).waiting("b", 9000, 1);
    check(
        &both,
        config,
        &["pool -> a, limit 6000", "pool -> b, limit 2000", "pool -> a b, limit 0"],
    );
    let modest = pool(8).lent("pool", "b", 8, 1).waiting("a", 2, 1);
    check(&modest, config, &["pool -> a, limit 2", "pool -> b, limit 6", "pool -> a b, limit 0"]);
}

#[test]
fn a_task_that_cannot_be_split_stays_with_its_holder() {
    let cluster = pool(8).lent("pool", "b", 1, 8).waiting("a", 1, 8);
    check(
        &cluster,
        FROM_POOL,
        &["pool -> a, limit 0", "pool -> b, limit 8", "pool -> a b, limit 0"],
    );
}

#[test]
fn nothing_is_recalled_while_another_lender_is_idle() {
    let cluster = Cluster::new(&[("x", 8), ("y", 8), ("a", 0), ("b", 0)]);
    let cluster = cluster.lent("x", "a", 8, 1).waiting("b", 6, 1);
    check(
        &cluster,
        r#"{"loans": [{"from": ["x", "y"], "to": ["a", "b"]}]}"#,
        &["y -> a b", "x -> a b"],
    );
}

#[test]
fn bad_configs_are_refused_with_the_path() {
    for (rule, expected) in [
        (r#"{"from": "a", "max": "150%"}"#, "loans[0].max: `150%` is not a share"),
        (r#"{"from": "a", "wait": 5}"#, "loans[0].wait: `5` is not a duration"),
        (r#"{"from": "a", "hours": "25:00-06:00"}"#, "loans[0].hours: `25:00-06:00` is not"),
        (r#"{"from": "a", "queues": []}"#, "loans[0]: `queues` is empty"),
        (r#"{"to": "a"}"#, "loans[0]: missing field `from`"),
    ] {
        let error = pool(1).plan::<Tenants>(&format!(r#"{{"loans": [{rule}]}}"#)).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
