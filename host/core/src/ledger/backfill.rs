//! When the time limits of what runs will have freed a reservation's room. Work that ends by then
//! cannot delay it.

use super::reservations::Limit;
use super::{Ledger, Reservation, Run, When};
use crate::amounts::Amounts;
use crate::api::Time;
use crate::change::{Change, Changes};
use crate::ids::{AccountId, ClassId, NodeId};
use crate::world::World;

/// When `free` has grown to `wanted`, as `runs` reach their limits, the earliest first.
fn time_to_free<'a>(
    world: &World,
    mut free: Amounts,
    wanted: &Amounts,
    mut runs: impl Iterator<Item = &'a Run>,
) -> Option<Time> {
    let mut time = world.now();
    while !free.covers(wanted) {
        let run = runs.next()?;
        free.add_all(run.allocation.request());
        time = run.ends_by()?;
    }
    Some(time)
}

impl Ledger {
    /// When a reserver is sure to have `wanted` on a node, if nothing new starts there.
    pub(crate) fn free_by(
        &self,
        world: &World,
        node: NodeId,
        wanted: &Amounts,
        loan_rank: Option<i32>,
    ) -> Option<Time> {
        let mut runs = Vec::new();
        if !self.time_limits.is_empty() {
            runs.extend(self.node(node).runs.iter().map(|run| self.run(*run)));
            runs.retain(|run| {
                run.ends_by().is_some() && (loan_rank.is_some() || !run.allocation.is_loan())
            });
            runs.sort_by_key(|run| run.ends_by());
        }
        time_to_free(world, self.free_to(node, loan_rank), wanted, runs.into_iter())
    }

    /// The same under the limit of an account.
    fn free_under_by(&self, world: &World, id: AccountId, wanted: &Amounts) -> Option<Time> {
        let account = &self.accounts()[id];
        let mut free = wanted.clone();
        free.update(|resource, units| {
            account
                .limit
                .find(resource)
                .map_or(units, |limit| limit - account.used(resource).at(When::Now))
        });
        let runs = self.time_limits.iter().map(|(_, run)| self.run(*run));
        time_to_free(world, free, wanted, runs.filter(|run| self.is_under(run, Limit::Account(id))))
    }

    /// Whether time limits free all the nodes of a reservation.
    pub(crate) fn has_known_start(&self, class: ClassId) -> bool {
        !self.time_limits.is_empty() && self.rooms_of(class).all(|(_, room)| room.free_by.is_some())
    }

    /// For a reservation whose room on `node` has come nearer.
    pub(super) fn update_free_by(&mut self, world: &World, class: ClassId, node: NodeId) {
        let reserved = &self.node(node).reserved;
        if let Some(position) = reserved.iter().position(|room| room.class == class) {
            let room = &reserved[position];
            let free_by = self.free_by(world, node, &room.with_gpus(), room.loan_rank);
            self.books.nodes[node].reserved[position].free_by = free_by;
        }
    }

    /// Lets work in until the last time for which a reservation is known to have to wait.
    pub(crate) fn update_backfill(&mut self, world: &World, class: ClassId) -> Changes {
        let mut until = Time::ZERO;
        let Reservation { is_for_gang, has_widened, .. } = *self.reserver(class);
        if !(self.time_limits.is_empty() || (is_for_gang && has_widened)) {
            // A gang needs all its nodes, and a single task any one.
            let times = self.rooms_of(class).filter_map(|(_, room)| room.free_by);
            let on_nodes = if is_for_gang { times.max() } else { times.min() };
            let under_limits = self.shares_of(class).filter_map(|(limit, share)| match limit {
                Limit::Account(id) if share.is_short => {
                    self.free_under_by(world, id, &share.amounts)
                }
                Limit::Account(_) | Limit::Grants(_) => None,
            });
            until = under_limits.chain(on_nodes).max().unwrap_or(until);
        }
        let reservation = self.reservations.of(class);
        let before = std::mem::replace(&mut reservation.backfill_until, until);
        let mut changes = Changes::default();
        if until > before.max(world.now()) {
            for &node in &reservation.nodes {
                changes.push(Change::NodeUnreserved(node));
            }
            for &limit in &reservation.limits {
                changes.push(limit.unreserved());
            }
        }
        changes
    }
}
