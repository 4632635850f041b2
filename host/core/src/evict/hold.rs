//! Room that is held for a unit while its victims leave.
//!
//! A hold is tended whenever anything changes that it rests on. It then starts, if it can anywhere
//! at home; is planned anew, if its seats no longer stand; and spares the victims it has no need of.

use std::sync::Arc;

use super::Victim;
use crate::ids::{HoldId, NodeId, NoticeId, RunId, TaskId};
use crate::pending::{Reach, Sleeper, Topic};
use crate::place::{Bid, Member, Seats, Unit};
use crate::resources::Amounts;
use crate::tally::{Column, When};
use crate::work::{Seat, Stage};
use crate::{Decision, EvictionReason, Scheduler, Time};

pub(crate) struct Hold {
    pub(crate) seats: Arc<[Seat]>,
    pub(crate) since: Time,
    /// The victims whose grace still runs.
    pub(super) notices: Vec<NoticeId>,
    /// The round in which it last failed to start.
    pub(crate) tended_in: u64,
    /// Whether it has evicted for a guarantee.
    pub(super) has_won: bool,
    /// The scheduler's count of inputs when it was made.
    made_at: u64,
}

impl Hold {
    fn unit(&self) -> Unit {
        let members =
            self.seats.iter().map(|seat| Member { task: seat.task, shape: seat.shape.clone() });
        let mut unit = Unit { members: members.collect(), since: self.since };
        unit.members.sort_by_key(|member| member.task);
        unit
    }
}

impl Scheduler {
    /// The node on which room is held for a task while others are evicted.
    pub fn held_node(&self, task: TaskId) -> Option<NodeId> {
        let mut seats =
            self.jobs.get(&task.job)?.holds.iter().flat_map(|it| &*self.holds[it].seats);
        seats.find(|seat| seat.task == task).map(|seat| seat.node)
    }

    /// Turns a plan, as [`Self::plan_evictions`] leaves it, into a hold.
    pub(crate) fn make_hold(&mut self, seats: Seats, since: Time, victims: Vec<Victim>) {
        self.hold_plan(
            Hold {
                seats: seats.into_vec().into(),
                since,
                notices: Vec::new(),
                tended_in: 0,
                has_won: false,
                made_at: self.inputs,
            },
            victims,
        );
    }

    fn hold_plan(&mut self, hold: Hold, victims: Vec<Victim>) {
        let (id, seats) = (HoldId(self.serial()), hold.seats.clone());
        hold.notices.iter().for_each(|notice| self.pass_notice(*notice, id));
        seats.iter().for_each(|seat| self.book(seat, Column::Running, -1));
        self.put_hold(id, hold);
        for seat in &*seats {
            self.decisions.push(Decision::Held {
                task: seat.task,
                node: seat.node,
                gpus: seat.devices.to_vec(),
            });
            self.count_active(seat, 1);
            self.note_taken(seat);
        }
        victims.iter().for_each(|victim| self.give_notice(victim, id));
        self.review(self.holds[&id].notices.clone());
        self.sleepers.wake_one(Sleeper::Hold(id));
    }

    fn put_hold(&mut self, id: HoldId, hold: Hold) {
        for seat in &*hold.seats {
            self.book(seat, Column::Held, 1);
            self.nodes[seat.node].holds.push(id);
        }
        self.list_under_counts(id, &hold.seats, true);
        self.job_mut(hold.seats[0].task.job).holds.insert(id);
        self.holds.insert(id, hold);
    }

    /// Takes a hold off the books, without telling anyone.
    fn lift_hold(&mut self, id: HoldId) -> Hold {
        let hold = self.holds.remove(&id).expect("a hold is lifted once");
        for seat in &*hold.seats {
            self.book(seat, Column::Held, -1);
            self.nodes[seat.node].holds.retain(|other| *other != id);
        }
        self.list_under_counts(id, &hold.seats, false);
        self.job_mut(hold.seats[0].task.job).holds.remove(&id);
        self.sleepers.forget(Sleeper::Hold(id));
        hold
    }

    /// Ends a lifted hold. `next` runs while the job still counts as running.
    fn close_hold(&mut self, seats: &[Seat], next: impl FnOnce(&mut Self)) {
        self.decisions.extend(seats.iter().map(|seat| Decision::Released { task: seat.task }));
        next(self);
        for seat in seats {
            self.count_active(seat, -1);
            self.note_freed(seat);
        }
        self.sleepers.wake(Topic::Holds);
    }

    /// Calls a plan off. Its tasks wait again, as old as they were.
    pub(crate) fn abandon_hold(&mut self, id: HoldId) {
        let hold = self.lift_hold(id);
        self.send_back(hold);
    }

    fn send_back(&mut self, hold: Hold) {
        self.close_hold(&hold.seats, |_| ());
        self.enqueue(hold.unit().members.iter().map(|member| member.task).collect(), hold.since);
        self.review(hold.notices);
    }

    pub(crate) fn tend(&mut self, id: HoldId) {
        let stands = self.hold_stands(id);
        let hold = self.lift_hold(id);
        let (unit, old_seats) = (hold.unit(), hold.seats.clone());
        let mut bid = Bid::new(&unit);
        if let Some(seats) = self
            .take_seats(&old_seats, &mut bid)
            .or_else(|| self.seat_unit(&unit, &mut bid, Self::find_at_home))
        {
            let won_at = hold.has_won.then_some(hold.made_at);
            self.close_hold(&old_seats, |it| it.start_unit(seats, hold.since, won_at));
            self.review(hold.notices);
        } else if stands {
            let notices = hold.notices.clone();
            self.put_hold(id, Hold { tended_in: self.round, ..hold });
            bid.sought.iter_mut().for_each(|(.., reach)| *reach = Reach::Elsewhere);

            let watches = self.watches_for(bid);
            self.sleepers.sleep(Sleeper::Hold(id), watches);
            self.review(notices);
        } else if let Some(seats) = self.plan_evictions(&unit, &mut bid) {
            // The new plan takes over the victims of the old, so that their grace need not restart.
            let hold = Hold { seats: seats.into_vec().into(), made_at: self.inputs, ..hold };
            self.close_hold(&old_seats, |scheduler| scheduler.hold_plan(hold, bid.victims));
        } else {
            self.send_back(hold);
        }
    }

    /// Books the seats of a lifted hold as running, if all are ready.
    fn take_seats(&mut self, seats: &[Seat], bid: &mut Bid) -> Option<Seats> {
        let mut taken = Seats::new();
        for seat in seats {
            let mut clauses = seat.shape.clauses.iter();
            let passes = clauses.all(|clause| self.passes(&clause.test, seat.node, When::Now))
                && self.is_near_enough(seat, bid.since);
            self.book(seat, Column::Running, 1);
            taken.push(seat.clone());
            let limits: Vec<_> = self.overdrawn_limits(seat, When::Throughout).collect();
            if !passes || !limits.is_empty() || self.nodes[seat.node].is_overdrawn(When::Throughout)
            {
                limits
                    .into_iter()
                    .for_each(|(account, resource)| bid.watch(Topic::Limit(account, resource)));
                self.unseat(&taken, bid);
                return None;
            }
        }
        Some(taken)
    }

    /// Whether the hold can still start once the evictions under way are done.
    fn hold_stands(&mut self, id: HoldId) -> bool {
        let (seats, since) = (self.holds[&id].seats.clone(), self.holds[&id].since);
        let has_room = |seat: &Seat| {
            self.is_near_enough(seat, since)
                && !self.nodes[seat.node].is_overdrawn(When::Later)
                && self.overdrawn_limits(seat, When::Later).next().is_none()
                && seat.shape.fixed_tests().all(|test| self.passes(test, seat.node, When::Now))
        };
        seats.iter().all(has_room) && self.counts_will_pass(&seats, Column::Held)
    }

    /// Calls off each eviction that no hold needs, the last chosen first. One that its own hold
    /// does not need passes to another that does and has the right; holds without it are dropped.
    fn review(&mut self, notices: Vec<NoticeId>) {
        for id in notices.into_iter().rev() {
            let Some((owner, runs)) = self.claimed_runs(id) else { continue };
            runs.iter().for_each(|run| self.set_stage(*run, Stage::Staying));
            let is_needed = self.holds.contains_key(&owner) && self.needs_gone(owner, &runs);
            let dependants = if is_needed { Vec::new() } else { self.dependants(&runs) };
            let heir = dependants.iter().find(|hold| self.right_of_hold(**hold, &runs).is_some());
            if is_needed || heir.is_some() || self.would_need_gone(owner, &runs, &dependants) {
                // Room under any of these could let the victim stay.
                let limits = runs
                    .iter()
                    .flat_map(|run| self.overdrawn_limits(&self.runs[*run].seat, When::Later));
                let watches = limits
                    .map(|(account, resource)| Topic::Limit(account, resource).into())
                    .collect();
                self.sleepers.sleep(Sleeper::Hold(heir.copied().unwrap_or(owner)), watches);
                runs.iter().for_each(|run| self.set_stage(*run, Stage::Leaving));
                if let Some(&heir) = heir {
                    self.hand_over_notice(id, heir);
                    // It must now watch for whatever would let this victim stay.
                    self.sleepers.wake_one(Sleeper::Hold(heir));
                }
            } else {
                self.withdraw_claim(id);
                dependants.into_iter().for_each(|hold| self.sleepers.wake_one(Sleeper::Hold(hold)));
            }
        }
    }

    /// The holds that fail if `runs`, which are booked as staying, do stay.
    fn dependants(&mut self, runs: &[RunId]) -> Vec<HoldId> {
        let seats = || runs.iter().map(|run| &self.runs[*run].seat);
        let mut holds: Vec<_> =
            seats().flat_map(|seat| &self.nodes[seat.node].holds).copied().collect();
        if seats().any(|seat| self.overdrawn_limits(seat, When::Later).next().is_some()) {
            holds.extend(self.holds.keys());
        }
        holds.extend(seats().flat_map(|seat| self.holds_counting(seat)));
        holds.sort_unstable();
        holds.dedup();
        holds.retain(|hold| self.needs_gone(*hold, runs));
        holds
    }

    /// Whether a hold would need `runs` gone after all, once the holds that fall if they stay have
    /// fallen and spared their own victims. It would then plan the same again, and so would they.
    fn would_need_gone(&mut self, id: HoldId, runs: &[RunId], falling: &[HoldId]) -> bool {
        if falling.is_empty() || !self.holds.contains_key(&id) {
            return false;
        }
        let falling = || falling.iter().map(|hold| &self.holds[hold]);
        let seats: Vec<_> = falling().flat_map(|hold| hold.seats.iter().cloned()).collect();
        let notices = falling().flat_map(|hold| &hold.notices);
        let victims = notices.filter_map(|it| self.claimed_runs(*it)).flat_map(|(_, runs)| runs);
        let victims: Vec<_> = victims.collect();
        let book = |scheduler: &mut Self, sign, stage| {
            seats.iter().for_each(|seat| scheduler.book(seat, Column::Held, sign));
            victims.iter().for_each(|run| scheduler.set_stage(*run, stage));
        };
        book(self, -1, Stage::Staying);
        let is_needed = self.needs_gone(id, runs);
        book(self, 1, Stage::Leaving);
        is_needed
    }

    fn needs_gone(&mut self, id: HoldId, runs: &[RunId]) -> bool {
        let held = self.holds[&id].seats.clone();
        let seats = || runs.iter().map(|run| &self.runs[*run].seat);
        let lacks_node = seats()
            .map(|seat| &self.nodes[seat.node])
            .any(|it| it.holds.contains(&id) && it.is_overdrawn(When::Later));
        let lacks_limit = seats().any(|seat| {
            self.overdrawn_limits(seat, When::Later).any(|limit| {
                held.iter().any(|own| self.overdrawn_limits(own, When::Later).any(|it| it == limit))
            })
        });
        let is_counted = seats().any(|seat| self.holds_counting(seat).contains(&id));
        lacks_node || lacks_limit || (is_counted && !self.counts_will_pass(&held, Column::Held))
    }

    /// The right that a hold has, at this moment, to evict `runs`. Later holds do not count against
    /// its guarantee: they may rest on the room that it frees, and would fall with it.
    pub(super) fn right_of_hold(&mut self, id: HoldId, runs: &[RunId]) -> Option<EvictionReason> {
        self.right_beside_all_holds(id, runs).or_else(|| {
            let later: Vec<_> =
                self.holds.range(id..).skip(1).map(|(_, hold)| hold.seats.clone()).collect();
            let book = |scheduler: &mut Self, sign| {
                for seat in later.iter().flat_map(|seats| &**seats) {
                    scheduler.accounts.book(
                        seat.account,
                        false,
                        Column::Held,
                        seat.request(),
                        sign,
                    );
                }
            };
            book(self, -1);
            let right = self.right_beside_all_holds(id, runs);
            book(self, 1);
            right
        })
    }

    fn right_beside_all_holds(&self, id: HoldId, runs: &[RunId]) -> Option<EvictionReason> {
        let groups = self.holds[&id].seats.chunk_by(|a, b| a.task.group == b.task.group);
        let rights = groups.flat_map(|group| {
            let (shape, claim) =
                (&group[0].shape, self.claim(&group[0].shape, &Amounts::default()));
            runs.iter().filter_map(move |run| {
                let reason = self.right_to_evict(shape, claim, &self.runs[*run], When::Standing)?;
                (reason == EvictionReason::Reclaim || self.runs[*run].won_at != Some(self.inputs))
                    .then_some(reason)
            })
        });
        rights.min()
    }
}
