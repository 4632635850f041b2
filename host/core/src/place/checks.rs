//! Whether a task fits under its limits and on a node. Placement, the eviction planner and
//! `explain` all ask these functions.

use super::Bid;
use crate::Scheduler;
use crate::cluster::Devices;
use crate::ids::{AccountId, NodeId, ResourceId};
use crate::pending::{Topic, Watch};
use crate::resources::{Amounts, GPU};
use crate::tally::When;
use crate::work::{Seat, Shape};

/// Why a task does not fit on a node.
#[derive(Clone, Copy)]
pub(crate) enum Shortage {
    Of(ResourceId),
    /// The room is there, but reserved for a task that has waited longer.
    Reserved,
}

/// By how much a request would overstep a limit.
#[derive(Clone, Copy)]
pub(crate) struct Deficit {
    pub(crate) account: AccountId,
    pub(crate) resource: ResourceId,
    pub(crate) units: i64,
    /// The part of `units` that comes from reservations.
    pub(crate) reserved: i64,
}

impl Deficit {
    pub(crate) fn watch(self, level: i64) -> Watch {
        Watch { topic: Topic::Limit(self.account, self.resource), level }
    }
}

impl Scheduler {
    /// The limits that `request` would overstep, from the user's up to the top queue's.
    pub(crate) fn limit_deficits(
        &self,
        shape: &Shape,
        account: AccountId,
        request: &Amounts,
        when: When,
        bid: &Bid,
    ) -> impl Iterator<Item = Deficit> {
        let is_home = account == shape.home_account;
        let limits = self
            .accounts
            .chain(account)
            .flat_map(|id| self.accounts[id].limit.iter().map(move |it| (id, it)));
        limits.filter_map(move |(account, (resource, limit))| {
            let wanted = request.find(resource)?;
            let reserved =
                if is_home { self.reserved_under(account, resource, shape, bid) } else { 0 };
            let units = (self.accounts[account].used(resource).at(when) + wanted - limit)
                .saturating_add(reserved);
            (units > 0).then_some(Deficit { account, resource, units, reserved })
        })
    }

    /// The limits that are overstepped with `seat` booked, in the resources that it uses.
    pub(crate) fn overdrawn_limits(
        &self,
        seat: &Seat,
        when: When,
    ) -> impl Iterator<Item = (AccountId, ResourceId)> {
        self.accounts.chain(seat.account).flat_map(move |id| {
            let account = &self.accounts[id];
            let limits =
                account.limit.iter().filter(|(resource, _)| seat.request().get(*resource) > 0);
            limits
                .filter(move |(resource, limit)| account.used(*resource).at(when) > *limit)
                .map(move |(resource, _)| (id, resource))
        })
    }

    /// The devices that the task would get on `node`. Reservations bind only the node's own
    /// partition: a loan can be reclaimed, so it delays nobody for long.
    pub(crate) fn fit(
        &self,
        shape: &Shape,
        id: NodeId,
        when: When,
        bid: &Bid,
    ) -> Result<Devices, Shortage> {
        let (node, request) = (&self.nodes[id], &shape.needs.request);
        if let Some((resource, _)) =
            request.iter().find(|(id, units)| node.free(*id, when) < *units)
        {
            return Err(Shortage::Of(resource));
        }
        let devices = node.pick_devices(request.get(GPU), when, &[]).ok_or(Shortage::Of(GPU))?;
        if node.earmarks.is_empty() || node.partition != shape.needs.home {
            return Ok(devices);
        }
        let (reserved, barred) = self.reserved_on(id, shape, bid);
        let leaves_enough =
            request.iter().all(|(id, units)| node.free(id, when) - reserved.get(id) >= units);
        node.pick_devices(request.get(GPU), when, &barred)
            .filter(|_| leaves_enough)
            .ok_or(Shortage::Reserved)
    }

    /// Whether a task that starts after the evictions under way will pass its clauses, both before
    /// and after the other tasks that wait for them.
    pub(crate) fn will_pass(&self, shape: &Shape, node: NodeId) -> bool {
        let passes =
            |when| shape.clauses.iter().all(|clause| self.passes(&clause.test, node, when));
        passes(When::Later) && (!shape.has_counts() || passes(When::Settled))
    }
}
