//! Ends a call of `decide` after a fixed effort, and keeps one submitter from having every call.
//!
//! Whoever has used up most of a call sits out for a moment, so that the work behind it gets a turn. That
//! happens only if the clock has moved meanwhile. So in virtual time, where a call takes none, the order
//! of the line is kept.
//!
//! A large job also takes many calls to place. Small jobs that come meanwhile may *pass* it, which gives
//! them no more than if they had come a moment earlier. Work that has had to wait is never passed.

use std::collections::VecDeque;
use std::time::Duration;

use crate::api::Time;
use crate::backlog::Side;
use crate::effort::{MILLISECOND, Reading};
use crate::ids::{JobId, QueueId};
use crate::ledger::{Job, Ledger};
use crate::world::World;

const MAX_EFFORT: usize = 10 * MILLISECOND;

/// Holds come before all classes, so each counts for no more than this, or one that is costly and is woken
/// for every call would leave nothing to the others.
const MAX_EFFORT_OF_A_HOLD: usize = MAX_EFFORT / 8;

/// A cheaper turn is charged to nobody.
const COSTLY_TURN: usize = MILLISECOND / 100;

/// How long a submitter sits out whose turns have placed something, and one whose turns have all failed.
const PAUSE: Duration = Duration::from_millis(1);
const PAUSE_AFTER_FAILURES: Duration = Duration::from_millis(40);

/// With more submitters than this sitting out, the first of them is let back in.
const MAX_SITTING_OUT: usize = 16;

/// A job with more tasks to place is large.
const MAX_PASSING_TASKS: usize = 64;

/// What a class does whose turn it is while small jobs pass large ones.
pub(super) enum Passing {
    Pass,
    StandAside,
    /// It has waited, so the usual order holds from here on.
    Stop,
}

/// One user's work in one queue, at home or among the borrowers.
#[derive(PartialEq, Eq)]
pub(super) struct Submitter {
    side: Side,
    queue: QueueId,
    user: Option<Box<str>>,
    /// Set for a job that names no user, which stands for itself.
    job: Option<JobId>,
}

impl Submitter {
    pub(super) fn of(ledger: &Ledger, id: JobId, side: Side) -> Self {
        let job = ledger.job(id);
        Self {
            side,
            queue: job.queue,
            user: job.user.clone(),
            job: job.user.is_none().then_some(id),
        }
    }
}

struct Charge {
    submitter: Submitter,
    effort: usize,
    has_placed: bool,
}

#[derive(Default)]
pub(super) struct Slices {
    /// The decisions after which a call ends, if the driver has chosen that.
    pub(super) max_batch: Option<usize>,
    start: Reading,
    started_at: Time,
    /// What has been spent since `start` and does not count.
    waived: usize,
    was_cut_short: bool,
    /// When a call last left nothing to do. Work that is older has had to wait.
    idle_at: Time,
    has_left_work: bool,
    /// Until then somebody may be sitting out, so a call that finds nothing to do has still left work.
    paused_until: Time,
    is_passing: bool,
    charges: Vec<Charge>,
    /// Each with its pause. They are let back in after a call that has had effort to spare.
    sitting_out: VecDeque<(Submitter, Duration)>,
}

impl Slices {
    /// Whether the last call has run out of effort.
    pub(super) fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    pub(super) fn begin(&mut self, world: &World) {
        let greatest = self.charges.drain(..).max_by_key(|charge| charge.effort);
        if !self.was_cut_short {
            self.sitting_out.clear();
        } else if let Some(charge) = greatest.filter(|charge| charge.effort >= MAX_EFFORT / 4)
            && world.now() > self.started_at
        {
            if self.sitting_out.len() == MAX_SITTING_OUT {
                self.sitting_out.pop_front();
            }
            let pause = if charge.has_placed { PAUSE } else { PAUSE_AFTER_FAILURES };
            self.sitting_out.push_back((charge.submitter, pause));
            self.paused_until = world.now() + pause;
        }
        self.is_passing = self.has_left_work && world.now() > self.started_at;
        self.start = world.effort().read();
        self.started_at = world.now();
        self.waived = 0;
    }

    pub(super) fn has_effort_left(&self, world: &World) -> bool {
        world.effort().since(self.start) - self.waived < MAX_EFFORT
    }

    pub(super) fn end(&mut self, world: &World, is_idle: bool) {
        self.was_cut_short = !self.has_effort_left(world);
        self.has_left_work = !is_idle || world.now() < self.paused_until;
        if !self.has_left_work {
            self.idle_at = world.now();
        }
    }

    /// For a class whose oldest task has been pending `since` then, and whose first job is `job`.
    pub(super) fn passing(&self, job: &Job, since: Time) -> Passing {
        if since < self.idle_at {
            Passing::Stop
        } else if job.unfinished - job.running() > MAX_PASSING_TASKS {
            Passing::StandAside
        } else {
            Passing::Pass
        }
    }

    pub(super) fn is_passing(&self) -> bool {
        self.is_passing
    }

    /// Passing takes at most half of a call, so that the large jobs go on too.
    pub(super) fn is_half_over(&self, world: &World, decisions: usize) -> bool {
        decisions >= self.batch() / 2 || world.effort().since(self.start) >= MAX_EFFORT / 2
    }

    pub(super) fn batch(&self) -> usize {
        self.max_batch.unwrap_or(super::MAX_BATCH)
    }

    pub(super) fn stop_passing(&mut self) {
        self.is_passing = false;
    }

    pub(super) fn charge_hold(&mut self, effort: usize) {
        self.waived += effort.saturating_sub(MAX_EFFORT_OF_A_HOLD);
    }

    pub(super) fn charge_turn(
        &mut self,
        submitter: impl FnOnce() -> Submitter,
        effort: usize,
        has_placed: bool,
    ) {
        if effort < COSTLY_TURN {
            return;
        }
        let submitter = submitter();
        match self.charges.iter_mut().rev().find(|charge| charge.submitter == submitter) {
            Some(charge) => {
                charge.effort += effort;
                charge.has_placed |= has_placed;
            }
            None => self.charges.push(Charge { submitter, effort, has_placed }),
        }
    }

    /// How long a submitter must sit out, if at all.
    pub(super) fn pause_of(&self, submitter: impl FnOnce() -> Submitter) -> Option<Duration> {
        if self.sitting_out.is_empty() {
            return None;
        }
        let submitter = submitter();
        self.sitting_out.iter().find(|(other, _)| *other == submitter).map(|(_, pause)| *pause)
    }
}
