//! Seats all the members of a unit or none, whatever way each seat is found.
//!
//! Packing a gang exactly is NP-hard, so this is greedy, with two kinds of second try: another
//! domain for the task that the others gather around, and the group that failed going first.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Bid, Member, Unit};
use crate::Scheduler;
use crate::cluster::NodeSet;
use crate::ids::KeyId;
use crate::tally::Column;
use crate::work::{Seat, Stage};

/// In the order in which they can start.
pub(crate) type Seats = SmallVec<[Seat; 1]>;

/// How many orders of a gang's groups are tried.
const MAX_ORDERS: usize = 4;

pub(crate) trait Find: FnMut(&mut Scheduler, &Member, &mut Bid) -> Option<Seat> {}

impl<F: FnMut(&mut Scheduler, &Member, &mut Bid) -> Option<Seat>> Find for F {}

/// The seats of one greedy pass, booked as running.
pub(crate) struct Seating<'a> {
    pub(crate) seats: Seats,
    /// The first member that found none.
    pub(crate) unseated: Option<&'a Member>,
    /// The seat that others gather around, with the scopes within which they do.
    anchor: Option<(usize, Vec<KeyId>)>,
}

impl Scheduler {
    /// On success the seats are booked as running, and `bid.victims` as leaving.
    pub(crate) fn seat_unit(
        &mut self,
        unit: &Unit,
        bid: &mut Bid,
        mut find: impl FnMut(&mut Self, &Member, &mut Bid) -> Option<Seat>,
    ) -> Option<Seats> {
        if let [member] = &unit.members[..] {
            let seat = find(self, member, bid)?;
            self.book(&seat, Column::Running, 1);
            return Some(Seats::from_buf([seat]));
        }
        let mut groups = self.largest_first(unit);
        for _ in 0..groups.len().min(MAX_ORDERS) {
            let mut anchors = self.attributes.all_nodes();
            let mut failed = None;
            loop {
                let Seating { seats, unseated, anchor } =
                    self.seat_in_order(&groups, &anchors, bid, &mut find);
                let Some(unseated) = unseated else { return Some(seats) };
                failed.get_or_insert(unseated.task.group);
                self.unseat(&seats, bid);
                let Some((at, scopes)) = anchor else { break };
                let domains =
                    scopes.iter().filter_map(|scope| self.attributes.alike(seats[at].node, *scope));
                domains
                    .min_by_key(|it| it.nodes().count())
                    .inspect(|it| it.paint(&mut anchors, false));
                anchors.remove(seats[at].node);
            }
            let at = groups.iter().position(|group| Some(group[0].task.group) == failed)?;
            if at == 0 {
                break;
            }
            groups[..=at].rotate_right(1);
        }
        None
    }

    /// One pass, left booked however far it got, so that `explain` can show where it stops.
    pub(crate) fn seat_greedily<'a>(
        &mut self,
        unit: &'a Unit,
        bid: &mut Bid,
        mut find: impl Find,
    ) -> Seating<'a> {
        let anchors = self.attributes.all_nodes();
        self.seat_in_order(&self.largest_first(unit), &anchors, bid, &mut find)
    }

    pub(crate) fn unseat(&mut self, seats: &[Seat], bid: &mut Bid) {
        seats.iter().for_each(|seat| self.book(seat, Column::Running, -1));
        bid.victims.drain(..).for_each(|victim| self.stage_victim(&victim, Stage::Staying));
    }

    fn largest_first<'a>(&self, unit: &'a Unit) -> Vec<&'a [Member]> {
        let mut groups: Vec<_> =
            unit.members.chunk_by(|a, b| a.task.group == b.task.group).collect();
        groups.sort_by_key(|group| {
            Reverse(self.largest.dominant_share(|id| group[0].shape.needs.request.get(id)))
        });
        groups
    }

    /// Goes round the groups while any makes progress, since one may wait for another's tag.
    fn seat_in_order<'a>(
        &mut self,
        groups: &[&'a [Member]],
        anchors: &NodeSet,
        bid: &mut Bid,
        find: &mut impl Find,
    ) -> Seating<'a> {
        let mut seating = Seating { seats: Seats::new(), unseated: None, anchor: None };
        let mut left = groups.to_vec();
        loop {
            let seated_before = seating.seats.len();
            for group in &mut left {
                while let Some((member, rest)) = group.split_first() {
                    let scopes = if seating.anchor.is_none() {
                        self.scopes_around(member, groups)
                    } else {
                        Vec::new()
                    };
                    bid.confined_to = (!scopes.is_empty()).then(|| anchors.clone());
                    bid.seated = seating.seats.len();
                    let seat = find(self, member, bid);
                    bid.confined_to = None;
                    let Some(seat) = seat else { break };
                    if !scopes.is_empty() {
                        seating.anchor = Some((seating.seats.len(), scopes));
                    }
                    self.book(&seat, Column::Running, 1);
                    seating.seats.push(seat);
                    *group = rest;
                }
            }
            left.retain(|group| !group.is_empty());
            let may_be_helped =
                left.iter().any(|group| group[0].shape.counts.iter().any(|it| it.wants_more));
            if !may_be_helped || seating.seats.len() == seated_before {
                seating.unseated = left.first().map(|group| &group[0]);
                return seating;
            }
        }
    }

    /// The scopes within which members of the gang want to be beside `member`.
    fn scopes_around(&self, member: &Member, groups: &[&[Member]]) -> Vec<KeyId> {
        let mut wanted = groups
            .iter()
            .flat_map(|group| group[0].shape.counts.iter())
            .filter(|it| it.wants_more)
            .peekable();
        if wanted.peek().is_none() {
            return Vec::new();
        }
        let counted = self.counters_of_task(member.task, &member.shape);
        wanted
            .filter(|it| counted.contains(&it.counter))
            .map(|it| self.counters[it.counter].scope)
            .collect()
    }
}
