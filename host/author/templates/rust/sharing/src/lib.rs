//! Each non-exclusive partition lends what its own work leaves, less a reserve.

use heddle_sdk::{Grant, Partition, Plan, SharingPolicy, View, subtract};
use serde::{Deserialize, Deserializer, de::Error};

/// The fields are the config.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Policy {
    #[serde(deserialize_with = "keep_percent")]
    keep_percent: u64,
    #[serde(deserialize_with = "grace_seconds")]
    grace_seconds: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self { keep_percent: 25, grace_seconds: 30 }
    }
}

impl SharingPolicy for Policy {
    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        for lender in view.lendable() {
            let limit = self.spare(lender);
            if lender.exclusive {
                plan.refuse(lender.id, None, "it is exclusive");
            } else if view.partitions.len() == 1 {
                plan.refuse(lender.id, None, "there is no other partition");
            } else if limit.iter().all(|amount| *amount == 0) {
                plan.refuse(lender.id, None, "it has nothing to spare");
            } else {
                let borrowers = view.others(lender).map(|other| other.id);
                let grant = Grant::new(lender.id, borrowers).limited_to(&limit);
                plan.grants.push(Grant { grace: self.grace_seconds * 1000, ..grant });
            }
        }
        plan
    }
}

impl Policy {
    fn spare(&self, lender: &Partition) -> Vec<u64> {
        // A capacity times 100 can overflow 64 bits.
        let share = |amount: &u64| u128::from(*amount) * u128::from(self.keep_percent) / 100;
        let reserve: Vec<_> = lender.capacity.iter().map(|amount| share(amount) as u64).collect();
        subtract(&lender.spare(), &reserve)
    }
}

heddle_sdk::export_sharing!(Policy);

fn keep_percent<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    whole_number(value, "keep-percent", 100)
}

fn grace_seconds<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    whole_number(value, "grace-seconds", 86_400)
}

/// Heddle shows an error at the key that it quotes in backticks.
fn whole_number<'de, D: Deserializer<'de>>(value: D, key: &str, max: u64) -> Result<u64, D::Error> {
    let number = u64::deserialize(value).ok().filter(|number| *number <= max);
    number.ok_or_else(|| Error::custom(format!("`{key}` must be a whole number from 0 to {max}")))
}

#[cfg(test)]
mod tests {
    use heddle_sdk::testing::Cluster;

    use super::Policy;

    #[test]
    fn lends_what_is_spare_less_the_reserve() {
        let cluster = Cluster::new(&[("a", 8), ("b", 4)]).using("a", 2).exclusive("b");
        let plan = cluster.plan::<Policy>("{}").unwrap();
        assert_eq!(cluster.describe(&plan), ["a -> b, limit 4"]);
    }
}
