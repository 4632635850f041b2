//! Offers freed room to a long backlog one class at a time.
//!
//! Waking every class that fits would cost each finished task the whole backlog. So a freed node is
//! put on offer, and only the foremost dormant class that it might help is woken, then the next.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use super::Backlog;
use super::dormant::Measures;
use super::line::{Side, Tree};
use super::observer::room_within;
use super::sleepers::Sleeper;
use crate::amounts::{Amounts, GPU, ratio};
use crate::ids::{ClassId, NodeId, PartitionId, ResourceId, Seniority};
use crate::ledger::{Devices, Ledger, When};
use crate::plan::Reach;
use crate::world::World;

/// Each placement looks at every open offer. So many looks cost about as much as one class's turn.
const LOOKS_FOR_A_TURN: usize = 64;

/// A node on which room has been freed.
#[derive(Clone, Copy)]
struct Offer {
    node: NodeId,
    number: i64,
}

#[derive(Default)]
pub(super) struct Offers {
    by_tree: BTreeMap<Tree, Vec<Offer>>,
    last_number: i64,
}

impl Offers {
    /// Returns false if so many nodes are on offer that it is cheaper to wake all that they could help.
    pub(super) fn offer(&mut self, node: NodeId, partition: PartitionId, classes: usize) -> bool {
        // The borrowers are offered every node, and are served last.
        let open = self.by_tree.get(&Tree::Away).map_or(0, Vec::len);
        if open * open > classes * LOOKS_FOR_A_TURN {
            return false;
        }
        self.last_number += 1;
        for tree in [Tree::Home(partition), Tree::Away] {
            self.by_tree.entry(tree).or_default().push(Offer { node, number: self.last_number });
        }
        true
    }
}

/// What a class needs of an offer, or what an offer can give. A class can use the offer only if it is
/// at or below it in every field.
#[derive(Clone, Copy)]
struct Bounds {
    /// The first three resources, and a blend of all. The blend tells sizes that are small in one
    /// resource each from one that is small in all.
    size: [i64; 4],
    last_offer_seen: i64,
    seniority: Seniority,
    negated_priority: i64,
}

impl From<Bounds> for Measures {
    fn from(bounds: Bounds) -> Self {
        let [first, second, third, blend] = bounds.size;
        [
            first,
            second,
            third,
            blend,
            bounds.last_offer_seen,
            bounds.seniority.0,
            bounds.negated_priority,
        ]
    }
}

fn size(world: &World, units: impl Fn(ResourceId) -> i64) -> [i64; 4] {
    let mut size = [0; 4];
    for resource in world.resources().ids() {
        let largest = world.largest().get(resource);
        let units = units(resource).clamp(0, largest);
        if resource.index() < 3 {
            size[resource.index()] = units;
        }
        size[3] += ratio(units, largest) as i64;
    }
    size
}

fn reach_of(side: Side) -> Reach {
    match side {
        Side::Home => Reach::Reclaim,
        Side::Away => Reach::Free,
    }
}

impl Backlog {
    /// Records that a class has had its chance at all that has been offered so far.
    pub(super) fn note_tried(&mut self, class: ClassId, side: Side) {
        self.classes[class].offers_seen[side as usize] = self.offers.last_number;
        self.dormant.mark_class_tried(class);
    }

    /// Puts in line the foremost class that an offered node might help, if the turn is its tree's.
    pub(super) fn call_dormant(&mut self, world: &World, ledger: &Ledger, side: Side) {
        while let Some(&tree) = self.offers.by_tree.keys().next() {
            let is_its_turn =
                side == Side::Away || self.lines.first_busy_tree().is_none_or(|busy| tree <= busy);
            if tree.side() != side || !is_its_turn {
                return;
            }
            self.update_dormant(world, ledger);
            let Some(class) = self.foremost_helped(world, ledger, tree) else {
                self.offers.by_tree.remove(&tree);
                continue;
            };
            self.note_tried(class, side);
            // A borrower goes on sleeping for room at home.
            if side == Side::Home {
                self.sleepers.forget(Sleeper::Class(class));
            }
            self.line_up(world, ledger, class, side);
            return;
        }
    }

    fn update_dormant(&mut self, world: &World, ledger: &Ledger) {
        while let Some(id) = self.dormant.unlist_next_stale_class() {
            for side in [Side::Home, Side::Away] {
                if self.sleepers.dormant_in(id, reach_of(side)).next().is_none() {
                    continue;
                }
                let class = &self.classes[id];
                let shape = class.shape();
                let needs = Bounds {
                    size: size(world, |resource| shape.request().get(resource)),
                    last_offer_seen: class.offers_seen[side as usize],
                    seniority: self.effective_seniority(world, ledger, id),
                    negated_priority: -i64::from(shape.needs.priority),
                };
                self.dormant.list(
                    id,
                    side.leaf_of(world, ledger, shape),
                    class.first().0,
                    needs.into(),
                );
            }
        }
        self.dormant.reorder_stale_accounts(world, ledger);
    }

    /// A task within its guarantee may pass all reservations. If it may evict too, it is woken by
    /// other means.
    fn effective_seniority(&self, world: &World, ledger: &Ledger, class: ClassId) -> Seniority {
        let mut accounts = ledger.accounts().chain(self.classes[class].shape().home_account);
        if !world.settings().preemption
            && accounts.any(|id| !ledger.accounts()[id].guarantee.is_empty())
        {
            return Seniority::FIRST;
        }
        ledger.seniority(class)
    }

    fn foremost_helped(&self, world: &World, ledger: &Ledger, tree: Tree) -> Option<ClassId> {
        let side = tree.side();
        let offers = &self.offers.by_tree[&tree];
        let ceilings = Vec::from_iter(
            offers
                .iter()
                .flat_map(|offer| ceilings(world, ledger, *offer, side))
                .map(Measures::from),
        );
        let is_low = |measures: &Measures| {
            ceilings
                .iter()
                .any(|ceiling| measures.iter().zip(ceiling).all(|(low, high)| low <= high))
        };
        let is_helped = |class: ClassId| {
            let last_seen = self.classes[class].offers_seen[side as usize];
            let mut unseen = offers.iter().rev().take_while(|offer| offer.number > last_seen);
            unseen.any(|&Offer { node, .. }| {
                self.sleepers
                    .dormant_in(class, reach_of(side))
                    .any(|partition| partition == world.node(node).partition)
                    && self.might_help(world, ledger, Sleeper::Class(class), node, reach_of(side))
            })
        };
        self.dormant.foremost(tree, &is_low, &is_helped)
    }
}

/// A class that an offer can help is below one of these.
fn ceilings(world: &World, ledger: &Ledger, offer: Offer, side: Side) -> SmallVec<[Bounds; 3]> {
    let whole = Bounds {
        size: size(world, |resource| {
            room_within(world, ledger, offer.node, resource, reach_of(side))
        }),
        last_offer_seen: offer.number - 1,
        seniority: Seniority::NONE,
        negated_priority: i64::MAX,
    };
    let node = ledger.node(offer.node);
    if side == Side::Away || node.reserved.is_empty() || node.loans > 0 {
        return smallvec![whole];
    }

    // A reservation that starves and still does not fit binds every class but its seniors and those
    // of a higher priority. The others get only what it leaves.
    let room = &node.room;
    let mut left: Amounts = room
        .capacity()
        .iter()
        .map(|(resource, _)| (resource, room.free(resource, When::Later)))
        .collect();
    let mut reserved_devices = Devices::new();
    let mut youngest = Seniority::FIRST;
    let mut lowest_priority = i32::MAX;
    for reserved in &node.reserved {
        let reservation = ledger.reserver(reserved.class);
        let needs = &reservation.shape.needs;
        let fits = needs
            .request
            .iter()
            .all(|(resource, units)| units <= room.largest_fit(resource, When::Later));
        let binds_all = reserved.loan_rank.is_none() && reservation.backfill_until <= world.now();
        if binds_all && reservation.starves_at <= world.now() && !fits {
            left.subtract_all(&reserved.amounts);
            reserved_devices.extend_from_slice(&reserved.devices);
            youngest = youngest.max(reservation.seniority);
            lowest_priority = lowest_priority.min(needs.priority);
        }
    }
    for (free, device) in room.free_by_device(When::Later) {
        if reserved_devices.contains(&device) {
            left.add(GPU, -free);
        }
    }
    smallvec![
        Bounds { seniority: youngest, ..whole },
        Bounds { negated_priority: -i64::from(lowest_priority) - 1, ..whole },
        Bounds { size: size(world, |resource| left.get(resource)), ..whole },
    ]
}
