//! Rules a gang out by the limits of its queues, before any node is looked at.

use super::supply::{Depth, Supply};
use crate::fit::{Contender, is_under_limits_alone, limit_deficits};
use crate::ledger::{Txn, When};
use crate::plan::{Wait, Waits};
use crate::work::Unit;

/// False if the unit must stay at home, and no eviction could bring it under its limits there.
pub(super) fn leave_room(txn: &Txn<'_>, unit: &Unit, supply: &Supply, waits: &mut Waits) -> bool {
    let sources = || supply.0.iter().flatten();
    if sources().any(|source| source.loan_rank.is_some()) {
        return true;
    }
    if !is_under_limits_alone(txn, unit) {
        return false;
    }
    for (shape, total) in unit.by_home() {
        let home = shape.needs.home;
        let when = match sources().find(|source| source.partition == home).map(|it| it.depth) {
            Some(Depth::Free) => When::Throughout,
            Some(Depth::Loans) if txn.partition(home).loans.is_empty() => When::Settled,
            _ => continue,
        };
        let account = shape.home_account;
        let deficits =
            limit_deficits(txn.world(), txn, shape, account, &total, when, Contender::of(unit));
        if let Some(deficit) = deficits.first() {
            let units = Some(total.get(deficit.resource));
            waits.add(Wait::Limit { account: deficit.account, resource: deficit.resource, units });
            return false;
        }
    }
    true
}
