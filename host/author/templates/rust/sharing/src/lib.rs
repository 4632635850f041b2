//! Each non-exclusive partition lends what its own work leaves, less a reserve.

use heddle_sdk::v0_2::{Amounts, Cap, Grant, Needs, Partition, Plan, SharingPolicy, View};

include!("../generated/export.rs");

/// The fields are the keys of `config.schema.json`.
#[derive(serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Policy {
    keep_percent: f64,
    grace: String,
}

impl SharingPolicy for Policy {
    fn validate(&self) -> Result<Needs, String> {
        Ok(Needs { usage: true, ..Needs::default() })
    }

    fn plan(&self, view: &View) -> Plan {
        let mut plan = Plan::default();
        for lender in view.lendable() {
            let resources = || lender.capacity.iter().map(|amount| amount.resource.as_str());
            if lender.exclusive {
                plan.refuse(&lender.name, "it is exclusive");
            } else if resources().all(|resource| self.spare(lender, resource) == 0.0) {
                plan.refuse(&lender.name, "it has nothing to spare");
            } else {
                let limit = resources().map(|it| Cap::new(it, self.spare(lender, it))).collect();
                let grace = self.grace.clone();
                plan.grants.push(Grant { limit, grace, ..Grant::new(&lender.name) });
            }
        }
        plan
    }
}

impl Policy {
    fn spare(&self, lender: &Partition, resource: &str) -> f64 {
        let lendable = lender.capacity.of(resource) * (100.0 - self.keep_percent) / 100.0;
        (lendable - lender.used.of(resource)).max(0.0)
    }
}

#[cfg(test)]
mod tests;
