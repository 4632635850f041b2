//! Conveniences on what a sharing policy sees.

use serde::de::DeserializeOwned;

use super::{Amount, Clock, Partition, View, value_of};

/// Looks a resource up in a list of amounts.
pub trait Amounts {
    /// 0 if the resource is left out.
    fn of(&self, resource: &str) -> f64;
}

impl Amounts for [Amount] {
    fn of(&self, resource: &str) -> f64 {
        self.iter().find(|amount| amount.resource == resource).map_or(0.0, |amount| amount.value)
    }
}

impl View {
    /// The partition with this name.
    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// The partitions that this policy may lend.
    pub fn lendable(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(|partition| partition.lendable)
    }

    /// One value of the operator's data.
    pub fn datum(&self, key: &str) -> Option<&str> {
        value_of(&self.data, key)
    }

    /// The clock of one of the zones that the policy needs.
    pub fn clock(&self, zone: &str) -> Option<&Clock> {
        self.clocks.iter().find(|clock| clock.zone == zone)
    }

    /// What [`Plan::keep_state`](super::Plan::keep_state) has kept. It is the default at first, and if
    /// another version has kept something else.
    pub fn kept_state<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_slice(&self.state).unwrap_or_default()
    }
}

impl Partition {
    /// How much of a resource it has lent to `borrower`.
    pub fn lent_to(&self, borrower: &str, resource: &str) -> f64 {
        let loans = self.loans.iter().filter(|loan| loan.borrower == borrower);
        loans.map(|loan| loan.amounts.of(resource)).sum()
    }

    /// How much of a resource it has lent under the last plan's grants of one name.
    pub fn lent_under(&self, grant: &str, resource: &str) -> f64 {
        self.grants.iter().find(|it| it.name == grant).map_or(0.0, |it| it.amounts.of(resource))
    }
}

impl Clock {
    /// The seconds that it shows after midnight.
    pub fn time_of_day(&self) -> f64 {
        f64::from(self.hour) * 3600.0 + f64::from(self.minute) * 60.0 + self.second
    }
}
