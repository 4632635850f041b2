use heddle_sdk::v0_2::Weight;
use heddle_sdk::v0_2::testing::Cluster;

use crate::Hierarchy;

const CONFIG: &str = r#"{"groups": {"lab": ["a", "b"], "org": ["lab", "c"]}}"#;

fn cluster() -> Cluster {
    Cluster::new(&[("a", 8), ("b", 0), ("c", 0), ("stranger", 8)])
}

#[test]
fn a_borrower_waits_for_each_step_up_from_its_own_group_and_a_nearer_one_has_the_higher_rank() {
    let mut cluster = cluster().lent("a", "c", 8).waiting("b", 3);
    let plan = cluster.plan::<Hierarchy>(CONFIG).unwrap();
    assert_eq!(
        cluster.describe(&plan),
        ["a -> b", "b -> a", "c -> a b, wait 30s", "a -> c, rank -1", "b -> c, rank -1"]
    );
}

#[test]
fn borrowers_have_weights_only_if_the_config_asks() {
    let plan = cluster().plan::<Hierarchy>(CONFIG).unwrap();
    assert_eq!((plan.weights, plan.grants[0].rebalance.as_str()), (None, "never"));

    let config = r#"{"groups": {"lab": ["a", "b"]}, "weights": {"b": 2}, "rebalance": "always"}"#;
    let plan = cluster().plan::<Hierarchy>(config).unwrap();
    assert_eq!(plan.weights, Some(vec![Weight::new("b", 2.0)]));
    assert_eq!(plan.grants[0].rebalance, "always");
}

#[test]
fn groups_must_form_a_tree() {
    for (groups, expected) in [
        (r#"{"x": ["y"], "y": ["x"]}"#, "groups: `x` contains itself"),
        (r#"{"x": ["a"], "y": ["a"]}"#, "groups: `a` is in both `x` and `y`"),
    ] {
        let error = cluster().plan::<Hierarchy>(&format!(r#"{{"groups": {groups}}}"#));
        assert_eq!(error.unwrap_err(), expected);
    }
}
