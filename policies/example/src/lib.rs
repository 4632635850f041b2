//! A partition lends half of what its own work leaves, unless some of that work is waiting.

use heddle_sdk::config::Millis;
use heddle_sdk::{Grant, Plan, SharingPolicy, View};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Half {
    grace: Millis,
}

impl SharingPolicy for Half {
    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        for lender in view.lendable() {
            if lender.demand.is_empty() {
                let half: Vec<_> = lender.spare().iter().map(|units| units / 2).collect();
                let grant = Grant::new(lender.id, view.others(lender).map(|other| other.id));
                plan.grants.push(Grant { grace: self.grace.0, ..grant.limited_to(&half) });
            } else {
                plan.refuse(lender.id, None, "its own work is waiting");
            }
        }
        plan
    }
}

heddle_sdk::export_sharing!(Half);

#[test]
fn lends_half_of_the_spare_room() {
    let cluster =
        heddle_sdk::testing::Cluster::new(&[("a", 8), ("b", 4)]).using("a", 2).waiting("b", 1, 1);
    let plan = cluster.plan::<Half>(r#"{"grace": "10s"}"#).unwrap();
    assert_eq!(cluster.describe(&plan), ["a -> b, limit 3"]);
}
