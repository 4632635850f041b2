//! Offers freed room to a long backlog one class at a time.
//!
//! Waking every class that fits would cost each finished task the whole backlog. So those that sleep
//! for room stand in a second line, in the order of the first, and only the foremost that fits is
//! woken. That line is brought up to date only when it is needed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::floors::{Floor, Floors};
use super::line::Turn;
use super::{Rank, Reach, Sleeper};
use crate::Scheduler;
use crate::ids::{AccountId, ClassId, NodeId, PartitionId, ResourceId};
use crate::resources::ratio;

/// Where in a [`Floor`] are the last offer that a class has seen, its reservation's ticket, and its
/// priority, negated. Before them stand three resources and a blend of all.
const SEEN: usize = 4;
const TICKET: usize = 5;
const HUMILITY: usize = 6;

/// Which of its two lines a class stands in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Home,
    Away,
}

impl Side {
    fn reach(self) -> Reach {
        if self == Self::Home { Reach::Reclaim } else { Reach::Free }
    }
}

/// A node on which room has been freed.
struct Offer {
    node: NodeId,
    number: i64,
}

#[derive(Default)]
struct DormantLine {
    classes: Floors<(Rank, ClassId)>,
    children: Floors<(Turn, AccountId)>,
    /// Its entry in the parent's `children`.
    turn: Option<Turn>,
}

#[derive(Default)]
pub(crate) struct Dormant {
    /// By line: each partition's, and last the borrowers'.
    offers: BTreeMap<(Side, Option<PartitionId>), Vec<Offer>>,
    last_offer: i64,
    lines: FxHashMap<AccountId, DormantLine>,
    roots: FxHashMap<Option<PartitionId>, AccountId>,
    listed: FxHashMap<ClassId, SmallVec<[(AccountId, Rank); 2]>>,
    stale_classes: BTreeSet<ClassId>,
    stale_accounts: BTreeSet<AccountId>,
}

impl Dormant {
    /// The class may have woken, changed its rank, or ended.
    pub(super) fn note_class(&mut self, class: ClassId) {
        if self.listed.contains_key(&class) {
            self.stale_classes.insert(class);
        }
    }

    /// The account's standing may have changed.
    pub(super) fn note_account(&mut self, account: AccountId) {
        if self.lines.contains_key(&account) {
            self.stale_accounts.insert(account);
        }
    }
}

impl Scheduler {
    /// The class has had its chance at all that has been offered so far.
    pub(crate) fn note_tried(&mut self, class: ClassId, side: Side) {
        self.pending.classes[class].offers_seen[side as usize] = self.dormant.last_offer;
        self.dormant.stale_classes.insert(class);
    }

    /// Returns false if so many nodes are on offer that it is cheaper to wake all that they could help.
    pub(super) fn offer_node(&mut self, node: NodeId) -> bool {
        let dormant = &mut self.dormant;
        let all = dormant.offers.get(&(Side::Away, None)).map_or(0, Vec::len);
        if all * all > self.pending.classes.len() {
            return false;
        }
        dormant.last_offer += 1;
        for line in [(Side::Home, Some(self.nodes[node].partition)), (Side::Away, None)] {
            dormant
                .offers
                .entry(line)
                .or_default()
                .push(Offer { node, number: dormant.last_offer });
        }
        true
    }

    /// Puts in line the foremost class that an offered node might help, if the turn is that line's.
    pub(crate) fn call_dormant(&mut self, side: Side) {
        while let Some(&(own, partition)) = self.dormant.offers.keys().next() {
            let is_later = |(borrows, busy, _): &(bool, _, _)| !borrows && *busy < partition;
            if own != side || self.busy_roots.first().is_some_and(is_later) {
                return;
            }
            self.update_dormant();
            let Some(class) = self.foremost_helped(side, partition) else {
                self.dormant.offers.pop_first();
                continue;
            };
            self.note_tried(class, side);
            if side == Side::Away {
                return self.line_up_to_borrow(class);
            }
            self.sleepers.forget(Sleeper::Class(class));
            return self.line_up_at_home(class);
        }
    }

    fn foremost_helped(&self, side: Side, partition: Option<PartitionId>) -> Option<ClassId> {
        let (root, offers) =
            (self.dormant.roots.get(&partition)?, &self.dormant.offers[&(side, partition)]);
        let ceilings = Vec::from_iter(offers.iter().flat_map(|offer| self.ceilings(offer, side)));
        let is_low = |floor: &Floor| {
            ceilings.iter().any(|it| floor.iter().zip(it).all(|(low, high)| low <= high))
        };
        let is_helped = |id: ClassId| {
            let (sleeper, seen) =
                (Sleeper::Class(id), self.pending.classes[id].offers_seen[side as usize]);
            offers.iter().rev().take_while(|offer| offer.number > seen).any(
                |Offer { node, .. }| {
                    let mut watched = self.sleepers.watched_in_line(sleeper, side.reach());
                    watched.any(|it| it == self.nodes[*node].partition)
                        && self.might_help(sleeper, *node, side.reach())
                },
            )
        };
        self.foremost_below(*root, &is_low, &is_helped)
    }

    fn foremost_below(
        &self,
        account: AccountId,
        is_low: &impl Fn(&Floor) -> bool,
        is_helped: &impl Fn(ClassId) -> bool,
    ) -> Option<ClassId> {
        let line = self.dormant.lines.get(&account)?;
        let own = line.classes.find(is_low, &|(_, class)| is_helped(class).then_some(class));
        own.or_else(|| {
            line.children.find(is_low, &|(_, child)| self.foremost_below(child, is_low, is_helped))
        })
    }

    /// A class that the node can help is below one of these. On a reserved node, those that its
    /// reservations surely bind have less room than their seniors and betters.
    fn ceilings(&self, &Offer { node, number }: &Offer, side: Side) -> SmallVec<[Floor; 3]> {
        let mut whole = self.measure(|id| self.room_within(node, id, side.reach()));
        whole[SEEN..].copy_from_slice(&[number - 1, i64::MAX, i64::MAX]);
        let Some(bar) = self.reserved_from_most(node).filter(|_| side == Side::Home) else {
            return SmallVec::from_slice(&[whole]);
        };
        let [mut seniors, mut betters, mut others] = [whole; 3];
        seniors[TICKET] = bar.youngest_ticket as i64;
        betters[HUMILITY] = -i64::from(bar.lowest_priority) - 1;
        others[..SEEN].copy_from_slice(&self.measure(|id| bar.left.get(id))[..SEEN]);
        SmallVec::from_buf([seniors, betters, others])
    }

    /// The blend tells sizes that are small in one resource each from one that is small in all.
    fn measure(&self, units: impl Fn(ResourceId) -> i64) -> Floor {
        let mut floor = Floor::default();
        for id in self.kinds.ids() {
            let units = units(id).clamp(0, self.largest.get(id));
            floor[SEEN - 1] += ratio(units, self.largest.get(id)) as i64;
            floor[..SEEN - 1].get_mut(id.index()).into_iter().for_each(|it| *it = units);
        }
        floor
    }

    fn update_dormant(&mut self) {
        while let Some(id) = self.dormant.stale_classes.pop_first() {
            for (account, rank) in self.dormant.listed.remove(&id).unwrap_or_default() {
                self.dormant.lines.entry(account).or_default().classes.remove((rank, id));
                self.dormant.stale_accounts.insert(account);
            }
            [Side::Home, Side::Away].into_iter().for_each(|side| self.list_dormant(id, side));
        }
        // A child has a higher id than its parent.
        while let Some(id) = self.dormant.stale_accounts.pop_last() {
            self.place_dormant_line(id);
        }
    }

    fn list_dormant(&mut self, id: ClassId, side: Side) {
        if self.sleepers.watched_in_line(Sleeper::Class(id), side.reach()).next().is_none() {
            return;
        }
        let class = &self.pending.classes[id];
        let (shape, (rank, _)) = (class.shape(), class.first());
        let mut floor = self.measure(|resource| shape.needs.request.get(resource));
        floor[SEEN] = class.offers_seen[side as usize];
        floor[TICKET] = self.seniority(id).try_into().unwrap_or(i64::MAX);
        floor[HUMILITY] = -i64::from(shape.needs.priority);
        let account = if side == Side::Home {
            self.accounts.of_queue(shape.home_account)
        } else {
            shape.loan_account
        };
        self.dormant.lines.entry(account).or_default().classes.insert((rank, id), floor);
        self.dormant.listed.entry(id).or_default().push((account, rank));
        self.dormant.stale_accounts.insert(account);
    }

    fn place_dormant_line(&mut self, id: AccountId) {
        let Some(parent) = self.accounts[id].parent else {
            self.dormant.roots.insert(self.accounts[id].partition, id);
            return;
        };
        let standing = self.standing(id);
        let line = self.dormant.lines.entry(id).or_default();
        let own = line.classes.first().map(|(rank, _)| rank.job);
        let job = own.or_else(|| line.children.first().map(|((_, job), _)| job));
        let (turn, least) =
            (job.map(|job| (standing, job)), line.classes.least().or(line.children.least()));
        let before = std::mem::replace(&mut line.turn, turn);
        if turn.is_none() {
            self.dormant.lines.remove(&id);
        }
        let siblings = &mut self.dormant.lines.entry(parent).or_default().children;
        before.inspect(|before| siblings.remove((*before, id)));
        turn.zip(least).inspect(|(turn, least)| siblings.insert((*turn, id), *least));
        self.dormant.stale_accounts.insert(parent);
    }
}
