//! `builtin:yarn`: non-exclusive partitions lend all their idle room, to `default` only.

use heddle_arena as _;
use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::{Grant, Plan, SharingPolicy, Value, View, schema};
use serde::Deserialize;

const DEFAULT: &str = "default";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Yarn {
    wait: Duration,
    grace: Duration,
}

impl Default for Yarn {
    fn default() -> Self {
        Self { wait: Duration::seconds(5.0), grace: Duration::seconds(15.0) }
    }
}

impl SharingPolicy for Yarn {
    fn schema() -> Value {
        schema::object([
            (
                "wait",
                schema::duration(),
                "How long a task waits before it borrows. The default is 5s.",
            ),
            (
                "grace",
                schema::duration(),
                "The notice before a loan's eviction. The default is 15s.",
            ),
        ])
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        for lender in view.lendable() {
            if lender.name == DEFAULT {
                plan.refuse(&lender.name, "`default` is never lent");
            } else if lender.exclusive {
                plan.refuse(&lender.name, "it is exclusive");
            } else {
                plan.grants.push(Grant {
                    borrowers: vec![DEFAULT.to_owned()],
                    wait: self.wait.to_string(),
                    grace: self.grace.to_string(),
                    ..Grant::new(&lender.name)
                });
                plan.refuse(&lender.name, "it lends only to `default`");
            }
        }
        plan
    }
}

heddle_sdk::export_sharing_0_2!(Yarn, name = "builtin:yarn");

#[cfg(test)]
mod tests {
    use heddle_sdk::v0_2::testing::Cluster;

    #[test]
    fn only_open_partitions_lend_and_only_to_default() {
        let mut cluster =
            Cluster::new(&[("default", 4), ("open", 8), ("shut", 8)]).exclusive("shut");
        let plan = cluster.plan::<super::Yarn>("{}").unwrap();
        assert_eq!(cluster.describe(&plan), ["open -> default, wait 5s"]);
        assert_eq!(plan.grants[0].grace, "15s");
    }
}
