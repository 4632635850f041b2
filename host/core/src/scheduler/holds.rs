//! A hold's life, from the plan to the start of its tasks.
//!
//! A hold is tended whenever anything changes that it rests on. It then starts, if it can anywhere at
//! home; is planned anew, if its plan no longer stands; and spares the victims that it has no need of.

use super::Scheduler;
use super::turns::start;
use crate::api::EvictionReason;
use crate::change::Change;
use crate::evictions::Due;
use crate::ids::{HoldId, NoticeId, TaskId};
use crate::plan::{self, FreeRoom, Proposal, Review};
use crate::work::Unit;

impl Scheduler {
    /// Holds the room of a proposal and gives its victims notice. A hold that it `replaces` passes its
    /// own victims on, so that their grace need not start over.
    pub(super) fn hold_room(&mut self, unit: &Unit, proposal: Proposal, replaces: Option<HoldId>) {
        debug_assert_eq!(
            proposal.allocations.len(),
            unit.members.len(),
            "law 4: evictions place a whole unit"
        );
        let mut txn = self.ledger.begin(&self.world);
        let mut has_won = false;
        if let Some(old) = replaces {
            has_won = txn.hold(old).has_won;
            txn.release(old);
        }
        let hold = txn.hold_room(proposal.allocations.into_vec().into(), unit.since, has_won);
        for victim in &proposal.victims {
            txn.evict(&victim.runs);
        }
        let changes = txn.commit();
        self.publish(changes);

        if let Some(old) = replaces {
            self.evictions.pass_claims(old, hold);
        }
        for victim in &proposal.victims {
            self.evictions.give_notice(&self.world, &mut self.ledger, victim, hold);
        }
        self.review_victims(self.evictions.claims_of(hold).to_vec());
        self.publish_one(Change::HoldInDoubt(hold));
    }

    pub(super) fn tend_hold(&mut self, id: HoldId) {
        let unit = self.ledger.hold(id).unit();
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let mut txn = self.ledger.begin(&self.world);
        let waits = match plan::start_hold(free_room, &mut txn, id, &unit) {
            Ok(proposal) => {
                let hold = txn.hold(id);
                let won_at = hold.has_won.then_some(hold.planned_at);
                txn.release(id);
                let changes = start(txn, &self.trust, &unit, proposal, won_at);
                self.publish(changes);
                self.review_victims_of_ended(id);
                return;
            }
            Err(waits) => waits,
        };
        if plan::hold_stands(&mut txn, id, &unit) {
            drop(txn);
            self.backlog.sleep_hold(&self.world, &mut self.ledger, id, waits);
            self.review_victims(self.evictions.claims_of(id).to_vec());
            return;
        }
        txn.release(id);
        let new_plan = plan::by_eviction(free_room, &mut txn, &unit);
        drop(txn);
        match new_plan {
            Ok(proposal) => self.hold_room(&unit, proposal, Some(id)),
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
            let review =
                plan::review_victim(&mut self.ledger.begin(&self.world), &self.evictions, notice);
            match review {
                None => {}
                Some(Review::Keep(hold, waits)) => {
                    self.backlog.hold_also_waits(&self.world, &mut self.ledger, hold, waits)
                }
                Some(Review::HandOver(heir)) => {
                    self.evictions.hand_over(&self.ledger, notice, heir);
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
        let (_, runs) = self.evictions.claimed_runs(notice).expect("the hold claims the notice");
        let right = plan::right_of_hold(&mut self.ledger.begin(&self.world), hold, runs);
        let Some(reason) = right else {
            let mut changes = self.evictions.withdraw_claim(&self.world, &mut self.ledger, notice);
            changes.push(Change::AllHoldsInDoubt);
            self.publish(changes);
            return;
        };
        if reason == EvictionReason::Guarantee {
            self.ledger.note_win(hold);
        }
        self.request_evictions(notice, reason, beneficiary);
    }
}
