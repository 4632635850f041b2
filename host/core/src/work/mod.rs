//! Jobs, the shapes of their tasks, and runs.

mod occupants;
mod recovery;
mod runs;
mod shape;
mod submit;
mod update;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

pub(crate) use self::occupants::Occupant;
pub use self::recovery::{Recovery, ResumedRun};
pub(crate) use self::shape::{Needs, Origin, Shape, Shapes};
use crate::cluster::Devices;
use crate::constraint::Jobs;
use crate::ids::{
    AccountId, CohortId, HoldId, NodeId, NoticeId, PartitionId, QueueId, RunId, TaskId,
};
use crate::resources::Amounts;
use crate::tally::Column;
use crate::trust::{Fitness, Trust};
use crate::{EvictionReason, Time};

pub(crate) struct Job {
    pub(crate) name: Arc<str>,
    pub(crate) queue: QueueId,
    pub(crate) created: Time,
    /// Whether it counts against some queue's limit on running jobs.
    pub(crate) is_capped: bool,
    pub(crate) is_gang: bool,
    /// The ways in which a `count` can select this job.
    pub(crate) selectors: SmallVec<[Jobs; 3]>,
    pub(crate) groups: SmallVec<[Group; 1]>,
    pub(crate) unfinished: usize,
    /// Its tasks that run or have room held.
    pub(crate) active: usize,
    /// What those use. Kept only in a `fair` queue.
    pub(crate) usage: Amounts,
    pub(crate) cohorts: SmallVec<[CohortId; 2]>,
    pub(crate) holds: BTreeSet<HoldId>,
}

pub(crate) struct Group {
    pub(crate) name: Box<str>,
    pub(crate) shape: Arc<Shape>,
    pub(crate) tasks: Vec<TaskState>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskState {
    Waiting,
    Running(RunId),
    Finished,
}

impl Job {
    pub(crate) fn runs(&self) -> impl Iterator<Item = RunId> {
        self.groups.iter().flat_map(|group| &group.tasks).filter_map(|task| match task {
            TaskState::Running(run) => Some(*run),
            _ => None,
        })
    }

    pub(crate) fn shape(&self, task: TaskId) -> &Arc<Shape> {
        &self.groups[task.group as usize].shape
    }
}

/// A task at a place: what is booked, whether it runs, is held or is only being tried.
#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) task: TaskId,
    pub(crate) shape: Arc<Shape>,
    pub(crate) node: NodeId,
    pub(crate) partition: PartitionId,
    pub(crate) account: AccountId,
    pub(crate) devices: Devices,
    pub(crate) loan: Option<Loan>,
}

impl Seat {
    pub(crate) fn is_loan(&self) -> bool {
        self.loan.is_some()
    }

    /// Its node, and for a loan the lender.
    pub(crate) fn site(&self) -> (NodeId, Option<PartitionId>) {
        (self.node, self.loan.map(|_| self.partition))
    }

    pub(crate) fn request(&self) -> &Amounts {
        &self.shape.needs.request
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Loan {
    /// That of the grant under which it was placed.
    pub(crate) grace: Duration,
    pub(crate) cover: Cover,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cover {
    /// An index into the lender's grants.
    Grant(u32),
    /// No grant covers it, so it is being recalled.
    None,
    /// It was placed before a restart, and awaits the first plan.
    Unmatched,
    /// Its node moved to another partition, which is no reason to recall it.
    Stranded,
}

pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) seat: Seat,
    /// In its node's `runs`.
    position: u32,
    pub(crate) started: Time,
    pub(crate) stage: Stage,
    pub(crate) notice: Option<NoticeId>,
    /// Set once its eviction is requested.
    pub(crate) evicted_for: Option<EvictionReason>,
    /// Its node's trust when it started, if its `require` reads that.
    pub(crate) placed_under: Option<Arc<Trust>>,
    pub(crate) fitness: Fitness,
    /// The driver has just refused to evict it.
    pub(crate) is_spared: bool,
    /// If it evicted for a guarantee to get here: the scheduler's count of inputs when it planned to.
    pub(crate) won_at: Option<u64>,
}

/// How far a run is on its way out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Staying,
    Leaving,
    Requested,
}

impl Run {
    /// The columns in which it is booked.
    pub(crate) fn columns(&self) -> &'static [Column] {
        &[Column::Running, Column::Leaving, Column::Requested][..=self.stage as usize]
    }
}
