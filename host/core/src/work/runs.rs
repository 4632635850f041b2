//! Booking seats, and starting and ending runs.

use std::cmp::Reverse;

use super::{Cover, Loan, Run, Seat, Stage, TaskState};
use crate::cluster::Status;
use crate::ids::{NodeId, PartitionId, RunId, TrustId};
use crate::tally::Column;
use crate::trust::Fitness;
use crate::{Decision, Outcome, Placed, Scheduler, Time};

impl Scheduler {
    /// Records that a run has finished. Returns false if it had already ended.
    pub fn finish(&mut self, run: RunId) -> bool {
        self.report_end(run, Outcome::Finished)
    }

    /// Records that a run has failed, or never started. Its task waits again. Returns false if it
    /// had already ended.
    pub fn lose(&mut self, run: RunId) -> bool {
        self.report_end(run, Outcome::Lost)
    }

    fn report_end(&mut self, run: RunId, outcome: Outcome) -> bool {
        let is_live = self.is_live(run);
        if is_live {
            self.end_run(run, outcome);
            self.note_input();
        }
        is_live
    }

    pub(crate) fn is_live(&self, id: RunId) -> bool {
        self.runs.get(id.slot as usize).is_some_and(|run| run.id == id)
    }

    /// Enters a seat in one column of everything that counts it, or with `sign` -1, takes it out.
    /// It wakes nobody, so a trial can be undone without trace.
    pub(crate) fn book(&mut self, seat: &Seat, column: Column, sign: i64) {
        let request = seat.request();
        self.nodes[seat.node].book(column, request, &seat.devices, sign);
        self.touch_node(seat.node);
        self.accounts.book(seat.account, seat.is_loan(), column, request, sign);
        self.count(seat, column, sign);
        let partition = &mut self.partitions[seat.partition];
        if column == Column::Leaving {
            partition.leaving += sign;
        }
        if let Some(loan) = seat.loan {
            self.accounts.book(seat.shape.loan_account, true, column, request, sign);
            let node = &mut self.nodes[seat.node];
            node.lent.add(column, request, sign);
            if column == Column::Running {
                node.loans += sign;
                partition.lender.book(seat, loan.cover, sign);
            }
        }
    }

    pub(crate) fn set_stage(&mut self, id: RunId, stage: Stage) {
        let run = &mut self.runs[id];
        let (seat, before) = (run.seat.clone(), run.columns());
        run.stage = stage;
        let after = run.columns();
        before.iter().skip(after.len()).for_each(|column| self.book(&seat, *column, -1));
        after.iter().skip(before.len()).for_each(|column| self.book(&seat, *column, 1));
    }

    /// Makes a run of a seat that is already booked as running.
    pub(crate) fn start_run(&mut self, seat: Seat, pending_since: Time, won_at: Option<u64>) {
        let Seat { task, node, partition, .. } = seat;
        let (borrowed, gpus) = (seat.is_loan(), seat.devices.to_vec());
        let grace = seat.loan.map(|loan| loan.grace);
        let run = self.enter_run(seat, self.verdicts.shown(node), won_at);
        let trust = self.runs[run].placed_under.clone();
        let placed =
            Placed { run, task, node, partition, borrowed, gpus, grace, trust, pending_since };
        self.decisions.push(Decision::Placed(placed));
    }

    /// `trust` is the class on which the placement rests.
    pub(super) fn enter_run(&mut self, seat: Seat, trust: TrustId, won_at: Option<u64>) -> RunId {
        let id = RunId { serial: self.serial(), slot: self.runs.vacant_key() as u32 };
        let Seat { task, node, .. } = seat;
        self.job_mut(task.job).groups[task.group as usize].tasks[task.index as usize] =
            TaskState::Running(id);
        let position = self.nodes[node].runs.len() as u32;
        self.nodes[node].runs.push(id);
        self.list_run(id, &seat, true);
        self.count_active(&seat, 1);
        self.note_taken(&seat);
        let reads_trust = seat.shape.clauses.iter().any(|clause| clause.reads_trust);
        let placed_under = reads_trust.then(|| self.trust_classes[trust].trust.clone());
        let (started, stage) = (self.now, Stage::Staying);
        self.runs.insert(Run {
            id,
            seat,
            position,
            started,
            stage,
            notice: None,
            evicted_for: None,
            placed_under,
            fitness: Fitness::Fit,
            is_spared: false,
            won_at,
        });
        id
    }

    /// Keeps the lists in which the eviction planner looks for victims.
    fn list_run(&mut self, id: RunId, seat: &Seat, present: bool) {
        if seat.is_loan() {
            let loans = &mut self.partitions[seat.partition].loans;
            if present {
                loans.insert(id)
            } else {
                loans.remove(&id)
            };
        } else if self.queues.can_claim && seat.shape.needs.is_preemptible {
            let (leaf, key) =
                (self.accounts.of_queue(seat.account), (seat.shape.needs.priority, Reverse(id)));
            let runs = &mut self.accounts.all[leaf].runs;
            if present {
                runs.insert(key)
            } else {
                runs.remove(&key)
            };
        }
    }

    pub(crate) fn end_run(&mut self, id: RunId, outcome: Outcome) {
        self.leave_notice(id);
        self.notices.inherited.remove(&id);
        let run = self.runs.remove(id.slot as usize);
        let (seat, task) = (&run.seat, run.seat.task);
        run.columns().iter().for_each(|column| self.book(seat, *column, -1));
        let neighbours = &mut self.nodes[seat.node].runs;
        neighbours.swap_remove(run.position as usize);
        if let Some(&moved) = neighbours.get(run.position as usize) {
            self.runs[moved].position = run.position;
        }
        self.list_run(id, seat, false);
        self.count_active(seat, -1);
        self.note_freed(seat);
        self.decisions.push(Decision::Ended { run: id, outcome });
        if self.nodes[seat.node].status == Status::Draining {
            self.set_status(seat.node, Status::Draining);
        }

        let job = self.job_mut(task.job);
        let is_finished = outcome == Outcome::Finished;
        let state = if is_finished { TaskState::Finished } else { TaskState::Waiting };
        job.groups[task.group as usize].tasks[task.index as usize] = state;
        job.unfinished -= usize::from(is_finished);
        match (job.is_gang, outcome) {
            (_, Outcome::Cancelled) => {}
            _ if job.unfinished == 0 => self.forget_job(task.job),
            (false, Outcome::Finished) => {}
            (false, _) => self.enqueue(vec![task], self.now),
            (true, _) if job.active == 0 => self.enqueue_waiting_tasks(task.job),
            (true, Outcome::Finished) => {}
            (true, _) => drop(self.broken_gangs.insert(task.job)),
        }
    }

    /// Takes a run out of the tag counts while its node's attributes change.
    pub(crate) fn uncount_run(&mut self, id: RunId) {
        let seat = self.runs[id].seat.clone();
        self.runs[id].columns().iter().for_each(|column| self.count(&seat, *column, -1));
    }

    pub(crate) fn recount_run(&mut self, id: RunId) {
        let seat = self.runs[id].seat.clone();
        self.runs[id].columns().iter().for_each(|column| self.count(&seat, *column, 1));
    }

    /// Moves a node and what runs on it into another partition.
    pub(crate) fn move_runs(&mut self, node: NodeId, partition: PartitionId) {
        self.book_occupants(node, -1);
        self.nodes[node].partition = partition;
        self.book_occupants(node, 1);
        let runs = self.nodes[node].runs.clone();
        for &id in &runs {
            let (mut seat, columns) = (self.runs[id].seat.clone(), self.runs[id].columns());
            columns.iter().for_each(|column| self.book(&seat, *column, -1));
            self.list_run(id, &seat, false);

            let needs = &seat.shape.needs;
            let grace = seat.loan.map_or(self.settings.grace, |loan| loan.grace);
            seat.account = self.task_account(partition, needs.queue, &needs.user);
            seat.loan = (needs.home != partition).then_some(Loan { grace, cover: Cover::Stranded });
            seat.partition = partition;

            columns.iter().for_each(|column| self.book(&seat, *column, 1));
            self.list_run(id, &seat, true);
            self.decisions.push(Decision::Moved { run: id, partition, borrowed: seat.is_loan() });
            self.runs[id].seat = seat;
        }
        runs.into_iter().for_each(|id| self.update_own_notice(id));
    }
}
