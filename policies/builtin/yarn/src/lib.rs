//! `builtin:yarn`: non-exclusive partitions lend all their idle room, to `default` only.

use heddle_arena as _;
use heddle_sdk::config::Millis;
use heddle_sdk::{Grant, Plan, SharingPolicy, View};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Yarn {
    wait: Millis,
    grace: Millis,
}

impl Default for Yarn {
    fn default() -> Self {
        Self { wait: Millis(5_000), grace: Millis(15_000) }
    }
}

impl SharingPolicy for Yarn {
    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        let Some(default) = view.partition("default") else { return plan };
        for lender in view.lendable() {
            if lender.id == default.id {
                plan.refuse(lender.id, None, "`default` is never lent");
            } else if lender.exclusive {
                plan.refuse(lender.id, None, "it is exclusive");
            } else {
                let (wait, grace) = (self.wait.0, self.grace.0);
                plan.grants.push(Grant { wait, grace, ..Grant::new(lender.id, [default.id]) });
                plan.refuse(lender.id, None, "it lends only to `default`");
            }
        }
        plan
    }
}

heddle_sdk::export_sharing!(Yarn);

#[cfg(test)]
mod tests {
    use heddle_sdk::testing::Cluster;

    #[test]
    fn only_open_partitions_lend_and_only_to_default() {
        let cluster = Cluster::new(&[("default", 4), ("open", 8), ("shut", 8)]).exclusive("shut");
        let plan = cluster.plan::<super::Yarn>("{}").unwrap();
        assert_eq!(cluster.describe(&plan), ["open -> default, wait 5s"]);
        assert_eq!(plan.grants[0].grace, 15_000);
    }
}
