use heddle_sdk::testing::Cluster;

use crate::Hierarchy;

const CONFIG: &str = r#"{"groups": {"lab": ["a", "b"], "org": ["lab", "c"]}}"#;

fn cluster() -> Cluster {
    Cluster::new(&[("a", 8), ("b", 0), ("c", 0), ("stranger", 8)])
}

fn grants_of_a(cluster: &Cluster) -> Vec<String> {
    let mut grants = cluster.describe(&cluster.plan::<Hierarchy>(CONFIG).unwrap());
    grants.retain(|grant| grant.starts_with("a "));
    grants
}

#[test]
fn a_borrower_waits_for_each_step_up_from_its_own_group() {
    let cluster = cluster();
    let plan = cluster.plan::<Hierarchy>(CONFIG).unwrap();
    assert_eq!(
        cluster.describe(&plan),
        ["a -> b", "b -> a", "c -> a b, wait 30s", "a -> c", "b -> c"]
    );
}

#[test]
fn a_nearer_relative_recalls_only_what_it_can_use() {
    let config = r#"{"groups": {"lab": ["a", "b"], "shop": ["c"], "org": ["lab", "shop"]}}"#;
    for (size, far_grant) in [(3, "a -> c, limit 5, wait 30s"), (9, "a -> c, wait 30s")] {
        let cluster = cluster().lent("a", "c", 8, 1).waiting("b", 1, size);
        let grants = cluster.describe(&cluster.plan::<Hierarchy>(config).unwrap());
        assert!(grants.iter().any(|grant| grant == far_grant), "{grants:?}");
    }
}

#[test]
fn a_sibling_is_nearer_than_an_uncle_though_neither_waits() {
    let sibling_waits = cluster().lent("a", "c", 8, 1).waiting("b", 3, 1);
    assert_eq!(grants_of_a(&sibling_waits), ["a -> b", "a -> c, limit 5"]);
    let uncle_waits = cluster().lent("a", "b", 8, 1).waiting("c", 3, 1);
    assert_eq!(grants_of_a(&uncle_waits), ["a -> b", "a -> c"]);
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
