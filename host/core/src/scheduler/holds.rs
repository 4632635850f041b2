//! A hold's life, from the plan to the start of its tasks.
//!
//! A hold is tended whenever anything changes that it rests on. It then starts, if it can anywhere at
//! home; is planned anew, if its plan no longer stands; and spares the victims that it has no need of.

use super::Scheduler;
use super::turns::launch_of;
use crate::api::EvictionReason;
use crate::change::Change;
use crate::effort::MILLISECOND;
use crate::evictions::Due;
use crate::ids::{HoldId, NoticeId, TaskId};
use crate::ledger::Launch;
use crate::plan::{self, Evictor, FreeRoom, Proposal, Review, Takeover};
use crate::work::Unit;

/// A hold that has failed to start at more than this cost does not watch for room on other nodes.
const COSTLY_START: usize = 3 * MILLISECOND;

impl Scheduler {
    /// Holds room for a unit. The tasks of the holds that it overrides wait again, as old as they were.
    pub(super) fn take_over(&mut self, unit: &Unit, takeover: Takeover) {
        let Takeover { proposal, overridden } = takeover;
        let losers = Vec::from_iter(overridden.iter().map(|id| self.ledger.hold(*id).unit()));
        self.hold_room(unit, proposal, &overridden);
        for loser in losers {
            self.enqueue(loser.members.iter().map(|member| member.task).collect(), loser.since);
        }
    }

    /// Holds the room of a proposal and gives its victims notice. The holds that it `replaces` pass on
    /// the victims that it needs, so that their grace does not start over.
    fn hold_room(&mut self, unit: &Unit, proposal: Proposal, replaces: &[HoldId]) {
        debug_assert_eq!(
            proposal.allocations.len(),
            unit.members.len(),
            "law 4: evictions place a whole unit"
        );
        self.pacing.note_hold(unit, self.now());
        let has_cost_work = replaces.iter().any(|old| self.ledger.hold(*old).has_cost_work);
        let mut beaten = self.ledger.take_kept_victories(unit.job());
        let mut txn = self.ledger.begin(&self.world);
        for &old in replaces {
            beaten.include(&txn.hold(old).beaten);
            txn.release(old);
        }
        let allocations = proposal.allocations.into_vec().into();
        let hold = txn.hold_room(allocations, &proposal.victims, unit.since, beaten);
        let changes = txn.commit();
        if has_cost_work {
            self.ledger.note_inherited_cost(hold);
        }
        self.publish(changes);

        for victim in &proposal.victims {
            match self.evictions.claim_on(&self.ledger, victim.lead) {
                None => self.evictions.give_notice(&self.world, &mut self.ledger, victim, hold),
                Some((notice, owner)) if replaces.contains(&owner) => {
                    self.evictions.hand_over(
                        &self.world,
                        &self.ledger,
                        notice,
                        hold,
                        victim.reason,
                    );
                }
                // A hold that stays has claimed it, and this one counts on what it leaves over.
                Some(_) => {}
            }
        }
        for &old in replaces {
            self.review_victims_of_ended(old);
        }
        // Tending it reviews its own victims, before any notice is announced.
        self.publish_one(Change::HoldInDoubt(hold));
    }

    pub(super) fn tend_hold(&mut self, id: HoldId) {
        let unit = self.ledger.hold(id).unit();
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let mut txn = self.ledger.begin(&self.world);
        let before = self.world.effort().read();
        let mut waits = match plan::start_hold(free_room, &mut txn, &self.evictions, id, &unit) {
            Ok(proposal) => {
                let victory = txn.victory_of(id);
                let is_core = txn.job(unit.job()).lacks_core();
                txn.release(id);
                for allocation in proposal.into_places(&unit) {
                    let launch = launch_of(&self.trust, &unit, &allocation);
                    txn.start(allocation, Launch { victory: victory.clone(), ..launch });
                }
                let changes = txn.commit();
                self.publish(changes);
                if is_core {
                    self.follow_core(&unit);
                }
                self.review_victims_of_ended(id);
                return;
            }
            Err(waits) => waits,
        };
        if self.world.effort().since(before) > COSTLY_START {
            // It tries once more before its evictions are requested.
            waits.no_nodes.clear();
            waits.shortages.clear();
        }
        if plan::hold_stands(&mut txn, &self.lending, id, &unit) {
            drop(txn);
            self.backlog.sleep_hold(&self.world, &mut self.ledger, id, waits);
            self.review_victims(self.evictions.claims_of(id).to_vec());
            return;
        }
        // The new plan must have a right of its own to each victim, so it starts with none.
        let has_loans = txn.hold(id).has_loans();
        txn.release(id);
        for runs in self.evictions.victims_of(id) {
            txn.keep_running(runs);
        }
        let evictor = Evictor::new(free_room);
        let new_plan = match self.pacing.check(&unit, self.world.now()) {
            Ok(()) if has_loans => evictor.on_loan(&mut txn, &unit),
            Ok(()) => evictor.at_home(&mut txn, &unit),
            Err(waits) => Err(waits),
        };
        drop(txn);
        match new_plan {
            Ok(proposal) => self.hold_room(&unit, proposal, &[id]),
            Err(_) => self.abandon_hold(id),
        }
    }

    /// Calls a plan off. Its tasks wait again, as old as they were.
    pub(super) fn abandon_hold(&mut self, id: HoldId) {
        let unit = self.ledger.hold(id).unit();
        let mut txn = self.ledger.begin(&self.world);
        txn.release(id);
        let changes = txn.commit();
        self.publish(changes);
        self.enqueue(unit.members.iter().map(|member| member.task).collect(), unit.since);
        self.review_victims_of_ended(id);
    }

    fn review_victims_of_ended(&mut self, hold: HoldId) {
        let notices = self.evictions.take_claims(hold);
        self.review_victims(notices);
    }

    /// Calls off each eviction that no hold needs, the last chosen first.
    fn review_victims(&mut self, notices: Vec<NoticeId>) {
        for notice in notices.into_iter().rev() {
            let review = plan::review_victim(
                &mut self.ledger.begin(&self.world),
                &self.lending,
                &self.evictions,
                notice,
            );
            match review {
                None => {}
                Some(Review::Keep(hold, waits)) => {
                    self.backlog.hold_also_waits(&self.world, &mut self.ledger, hold, waits)
                }
                Some(Review::HandOver(heir, reason)) => {
                    self.evictions.hand_over(&self.world, &self.ledger, notice, heir, reason);
                    // The heir must now wait for whatever would let this victim stay.
                    self.publish_one(Change::HoldInDoubt(heir));
                }
                Some(Review::Withdraw(dependants)) => {
                    let mut changes =
                        self.evictions.withdraw_claim(&self.world, &mut self.ledger, notice);
                    for hold in dependants {
                        changes.push(Change::HoldInDoubt(hold));
                    }
                    self.publish(changes);
                }
            }
        }
    }

    /// Announces the notices that have changed, and acts on one whose grace is over. Returns false if
    /// there is none.
    pub(super) fn serve_due_notice(&mut self) -> bool {
        let changes = self.evictions.announce(&self.world, &mut self.ledger);
        self.publish(changes);
        match self.evictions.next_due(self.now()) {
            None => return false,
            Some((notice, Due::Outright(reason))) => self.request_evictions(notice, reason, None),
            Some((notice, Due::Claimed { hold, beneficiary })) => {
                self.serve_claim(notice, hold, beneficiary)
            }
        }
        true
    }

    /// Much can have finished during the grace, so the hold's need and its right are judged again.
    fn serve_claim(&mut self, notice: NoticeId, hold: HoldId, beneficiary: Option<TaskId>) {
        if !self.backlog.was_tended(hold) {
            self.publish_one(Change::HoldInDoubt(hold));
            return;
        }
        match self.judge_claim(notice, hold) {
            Ok(reason) => {
                // A reclaim counts too, since a gang that borrows may inherit the room.
                let (_, runs) = self.evictions.claimed_runs(notice).expect("it is claimed");
                self.ledger.note_victory(hold, runs[0]);
                self.ledger.note_eviction_for(hold);
                self.request_evictions(notice, reason, beneficiary);
            }
            Err(void) => {
                let mut changes =
                    self.evictions.withdraw_claim(&self.world, &mut self.ledger, void);
                changes.push(Change::AllHoldsInDoubt);
                self.publish(changes);
            }
        }
    }

    /// The hold's right to the victim of `notice`, or else a notice to whose victim it has none. Before
    /// its first eviction all are judged, so that none is evicted for a plan that cannot be carried out.
    fn judge_claim(&mut self, notice: NoticeId, hold: HoldId) -> Result<EvictionReason, NoticeId> {
        let mut txn = self.ledger.begin(&self.world);
        let runs_of = |notice: &NoticeId| Some(self.evictions.claimed_runs(*notice)?.1);
        if !txn.hold(hold).has_evicted {
            let mut claims = self.evictions.claims_of(hold).to_vec();
            claims.retain(|claim| runs_of(claim).is_some());
            let victims = claims.iter().filter_map(runs_of);
            if let Some(position) =
                plan::first_without_right(&mut txn, &self.lending, hold, victims)
            {
                return Err(claims[position]);
            }
        }
        let runs = runs_of(&notice).expect("the hold claims the notice");
        plan::right_of_hold(&mut txn, &self.lending, hold, runs).ok_or(notice)
    }
}
