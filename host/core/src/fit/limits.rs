//! The limits of a task's user and queues.

use smallvec::SmallVec;

use super::Contender;
use super::reserved::reserved_under;
use crate::amounts::Amounts;
use crate::ids::{AccountId, ResourceId};
use crate::ledger::{Ledger, When};
use crate::work::{Shape, Unit};
use crate::world::World;

/// By how much a request would overstep a limit.
#[derive(Clone, Copy)]
pub(crate) struct Deficit {
    pub(crate) account: AccountId,
    pub(crate) resource: ResourceId,
    pub(crate) units: i64,
    /// Whether the request would fit but for reservations.
    pub(crate) is_all_reserved: bool,
}

/// The limits that `request` would overstep, from `account` up to the top queue's.
pub(crate) fn limit_deficits(
    world: &World,
    ledger: &Ledger,
    shape: &Shape,
    account: AccountId,
    request: &Amounts,
    when: When,
    contender: Contender,
) -> SmallVec<[Deficit; 2]> {
    let mut deficits = SmallVec::new();
    for id in ledger.accounts().chain(account) {
        let account = &ledger.accounts()[id];
        for (resource, limit) in account.limit.iter() {
            let Some(wanted) = request.find(resource) else { continue };
            let reserved = reserved_under(world, ledger, id, resource, shape, contender);
            let units = (account.used(resource).at(when) + wanted - limit).saturating_add(reserved);
            if units > 0 {
                deficits.push(Deficit {
                    account: id,
                    resource,
                    units,
                    is_all_reserved: units <= reserved,
                });
            }
        }
    }
    deficits
}

/// Whether a unit would be under its limits at home if nothing else ran.
pub(crate) fn is_under_limits_alone(ledger: &Ledger, unit: &Unit) -> bool {
    let by_home = unit.by_home();
    by_home
        .iter()
        .all(|(shape, total)| ledger.accounts().within_limits(shape.home_account, total) == *total)
}

/// Whether a unit would overstep a limit at home that is an amount, or a share of one.
pub(crate) fn is_over_fixed_limit(world: &World, ledger: &Ledger, unit: &Unit) -> bool {
    let accounts = ledger.accounts();
    unit.by_home().iter().any(|(shape, total)| {
        accounts.chain(shape.home_account).any(|id| {
            accounts[id].limit.iter().any(|(resource, limit)| {
                let used = accounts[id].used(resource).at(When::Throughout);
                total.find(resource).is_some_and(|wanted| used + wanted > limit)
                    && accounts
                        .chain(id)
                        .any(|above| accounts.limits_to_amount(world, above, resource))
            })
        })
    })
}
