use heddle_sdk::config;
use heddle_sdk::v0_2::testing::Cluster;
use heddle_sdk::v0_2::{Needs, Plan, SharingPolicy, Weekday, Weight};

use crate::Tenants;

fn pool(capacity: u32) -> Cluster {
    Cluster::new(&[("pool", capacity), ("a", 0), ("b", 0)])
}

#[track_caller]
fn check(cluster: &mut Cluster, config: &str, expected: &[&str]) {
    let plan = cluster.plan::<Tenants>(config).unwrap();
    assert_eq!(cluster.describe(&plan), expected);
}

fn needs(config: &str) -> Needs {
    config::parse::<Tenants>(config).unwrap().validate().unwrap()
}

/// The plan of one rule at a time in the week of Monday, 10 May 2027.
fn plan_in_may(rule: &str, day: usize, hour: u8) -> Plan {
    use Weekday::{Fri, Mon, Sat, Sun, Thu, Tue, Wed};
    let weekday = [Mon, Tue, Wed, Thu, Fri, Sat, Sun][day - 10];
    let mut cluster = pool(8).with_clock("UTC", &format!("2027-05-{day}"), weekday, hour, 0);
    cluster.plan::<Tenants>(&format!(r#"{{"loans": [{{"from": "pool", {rule}}}]}}"#)).unwrap()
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
    check(&mut pool(8), config, &["pool -> a b, limit 50%, limit 4"]);
    check(&mut pool(8).using("pool", 5), config, &["pool -> a b, limit 50%, limit 1"]);
    check(&mut pool(8).using("pool", 8), config, &["pool -> a b, limit 50%, limit 0"]);
}

#[test]
fn only_keep_and_a_half_life_need_more_than_capacity_and_clocks() {
    let rule = r#"{"from": "pool", "max": "50%", "when": "price < 9", "days": "sat", "zone": "Asia/Tokyo"}"#;
    let plain = needs(&format!(r#"{{"loans": [{rule}, {rule}]}}"#));
    assert_eq!([plain.usage, plain.loans, plain.demand, plain.data], [false; 4]);
    assert_eq!(plain.zones, ["Asia/Tokyo"]);
    assert!(needs(r#"{"loans": [{"from": "pool", "keep": "10%"}]}"#).usage);
    assert!(needs(r#"{"half-life": "1d"}"#).loans);
}

#[test]
fn hours_open_and_close_across_midnight() {
    for (hour, grants, next) in [(0, 1, "6h"), (6, 0, "14h"), (20, 1, "10h"), (23, 1, "7h")] {
        let plan = plan_in_may(r#""hours": "20:00-06:00""#, 10, hour);
        assert_eq!((plan.grants.len(), plan.ask_again.as_deref()), (grants, Some(next)));
    }
}

#[test]
fn a_window_belongs_to_the_day_on_which_it_opens() {
    let friday_night = r#""hours": "20:00-06:00", "days": "Friday""#;
    for (day, hour, grants) in [(14, 3, 0), (14, 21, 1), (15, 3, 1), (15, 21, 0)] {
        assert_eq!(plan_in_may(friday_night, day, hour).grants.len(), grants, "{day} at {hour}");
    }
    let lends_on = |day| plan_in_may(r#""days": ["sat-mon"]"#, day, 12).grants.len();
    assert_eq!(Vec::from_iter((10..=16).map(lends_on)), [1, 0, 0, 0, 0, 1, 1]);
}

#[test]
fn a_range_of_dates_has_both_of_its_ends() {
    for range in [r#""2027-05-11..2027-05-13""#, r#"{"from": "2027-05-11", "to": "2027-05-13"}"#] {
        let rule = format!(r#""except": [{range}, "2027-05-16"]"#);
        let lends_on = |day| plan_in_may(&rule, day, 23).grants.len();
        assert_eq!(Vec::from_iter((10..=16).map(lends_on)), [1, 0, 0, 0, 1, 1, 0]);

        let plan = plan_in_may(&rule, 12, 23);
        assert_eq!(plan.refusals[0].reason, "it does not lend from 2027-05-11 to 2027-05-13");
        assert_eq!(plan.ask_again.as_deref(), Some("1h"));
    }
}

#[test]
fn contention_narrows_no_grant() {
    let config = r#"{"loans": [{"from": "pool"}, {"from": "pool", "to": "a", "rank": 2}],
        "weights": {"a": 3}, "rebalance": "1h"}"#;
    let mut cluster = pool(8).lent("pool", "b", 8).waiting("a", 9);
    let plan = cluster.plan::<Tenants>(config).unwrap();
    assert_eq!(cluster.describe(&plan), ["pool -> a, rank 2", "pool -> a b"]);
    assert_eq!(plan.weights, Some(vec![Weight::new("a", 3.0)]));
    assert_eq!(plan.grants[1].rebalance, "1h");

    let plan = cluster.plan::<Tenants>(r#"{"loans": [{"from": "pool"}]}"#).unwrap();
    assert_eq!(plan.grants[0].rebalance, "always");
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
        let mut cluster = pool(8)
            .at(&format!("{minute}m"))
            .using("pool", used)
            .lent_under("pool", "loans[0]", lent);
        cluster.view.state = state;
        let plan = cluster.plan::<Tenants>(config).unwrap();
        assert_eq!(plan.grants[0].limit[0].most, limit.to_string(), "at minute {minute}");
        state = plan.state;
    }
}

#[test]
fn keep_counts_what_earlier_rules_have_lent() {
    let config = r#"{"loans": [{"from": "pool", "max": "25%"}, {"from": "pool", "keep": "25%"}]}"#;
    let mut cluster = pool(8).lent_under("pool", "loans[0]", 2).lent_under("pool", "loans[1]", 3);
    check(&mut cluster, config, &["pool -> a b, limit 25%", "pool -> a b, limit 4"]);
}

#[test]
fn past_borrowing_lowers_a_weight_and_fades() {
    let config = r#"{"loans": [{"from": "pool"}], "half-life": "1h"}"#;
    let mut cluster = pool(8).lent("pool", "a", 8).waiting("b", 8);
    assert_eq!(cluster.plan::<Tenants>(config).unwrap().weights, Some(vec![]));

    // For long it has had twice its part.
    cluster = cluster.at("100h");
    assert_eq!(
        cluster.plan::<Tenants>(config).unwrap().weights,
        Some(vec![Weight::new("a", 0.25)])
    );
    cluster.view.partitions[0].loans.clear();
    cluster.plan::<Tenants>(config).unwrap();
    let plan = cluster.at("200h").plan::<Tenants>(config).unwrap();
    assert_eq!((plan.weights, plan.ask_again), (Some(vec![]), None));
}

#[test]
fn the_past_counts_no_more_once_the_half_life_is_taken_out() {
    let config = r#"{"loans": [{"from": "pool"}], "half-life": "1h"}"#;
    let mut cluster = pool(8).lent("pool", "a", 8).waiting("b", 8);
    cluster.plan::<Tenants>(config).unwrap();
    cluster = cluster.at("100h");
    cluster.plan::<Tenants>(config).unwrap();
    assert_eq!(
        cluster.plan::<Tenants>(r#"{"loans": [{"from": "pool"}]}"#).unwrap().weights,
        Some(vec![])
    );
}

#[test]
fn bad_configs_are_refused_with_the_path() {
    for (rule, expected) in [
        (r#"{"from": "a", "max": "150%"}"#, "loans[0].max: `150%` is not a share"),
        (r#"{"from": "a", "wait": 5}"#, "loans[0].wait: `5` is not a duration"),
        (r#"{"from": "a", "hours": "25:00-06:00"}"#, "loans[0].hours: `25:00-06:00` is not"),
        (r#"{"from": "a", "days": ["sat", "son"]}"#, "loans[0].days: `son` is not a day"),
        (r#"{"from": "a", "except": "2027-02-29"}"#, "loans[0].except: `2027-02-29` is not a date"),
        (
            r#"{"from": "a", "except": "2027-05-10..2027-05-01"}"#,
            "loans[0].except: `2027-05-10..2027-05-01` ends",
        ),
        (r#"{"from": "a", "queues": []}"#, "loans[0]: `queues` is empty"),
        (r#"{"from": "a", "rank": 1.5}"#, "loans[0].rank: invalid type"),
        (r#"{"to": "a"}"#, "loans[0]: missing field `from`"),
    ] {
        let error = pool(1).plan::<Tenants>(&format!(r#"{{"loans": [{rule}]}}"#)).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn the_schema_has_the_keys_that_are_read() {
    let schema = Tenants::schema();
    let rule = &schema["properties"]["loans"]["items"];
    for (config, schema) in [(r#"{"?": 0}"#, &schema), (r#"{"loans": [{"?": 0}]}"#, rule)] {
        let error = config::parse::<Tenants>(config).err().unwrap();
        let mut read = Vec::from_iter(error.split('`').skip(3).step_by(2));
        read.sort_unstable();
        assert_eq!(Vec::from_iter(schema["properties"].as_object().unwrap().keys()), read);
    }
}
