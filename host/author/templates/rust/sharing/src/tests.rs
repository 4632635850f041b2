use heddle_sdk::v0_2::testing::Cluster;

use crate::Policy;

#[test]
fn lends_what_is_spare_less_the_reserve() {
    let mut cluster = Cluster::new(&[("a", 8), ("b", 4)]).using("a", 2).exclusive("b");
    let plan = cluster.plan::<Policy>(r#"{"keep-percent": 25, "grace": "30s"}"#).unwrap();
    assert_eq!(cluster.describe(&plan), ["a -> b, limit 4"]);
}
