//! Puts a new version of a job in the place of the old, while its runs and holds go on.

use std::sync::Arc;

use super::tally::Direction;
use super::{Allocation, Hold, Job, Ledger, TaskState};
use crate::api::trust::Trust;
use crate::api::{JobSpec, Time};
use crate::change::{Change, Changes};
use crate::ids::{HoldId, JobId, RunId};
use crate::work::JobNeeds;
use crate::world::World;

/// A run as it is booked in the new job. It stays on its node.
pub(crate) struct KeptRun {
    pub(crate) id: RunId,
    pub(crate) allocation: Allocation,
    pub(crate) placed_under: Option<Arc<Trust>>,
}

/// The same for a hold.
pub(crate) struct KeptHold {
    pub(crate) id: HoldId,
    pub(crate) allocations: Arc<[Allocation]>,
    pub(crate) since: Time,
}

impl Job {
    /// Whether `spec` gives this very job, whatever has become of its tasks. It never says so of an open one.
    pub(crate) fn is_as_specified(&self, world: &World, spec: &JobSpec, needs: &JobNeeds) -> bool {
        let is_capped = world.queues()[needs.queue].is_capped && !spec.is_sequel;
        let mut groups = self.groups.iter().zip(&spec.tasks).zip(&needs.groups);
        self.queue == needs.queue
            && self.open.is_none()
            && !spec.is_open
            && self.created == spec.created
            && self.user.as_deref() == spec.user.as_deref()
            && self.is_capped == is_capped
            && self.groups.len() == spec.tasks.len()
            && groups.all(|((group, task), needs)| {
                *group.name == task.name
                    && group.tasks.len() == task.count as usize
                    && group.min_count == task.min_count
                    && group.priority == task.priority
                    && *group.shape.needs == *needs
            })
    }
}

impl Ledger {
    /// `runs` and `holds` are all that the old job has. Returns that job.
    pub(crate) fn replace_job(
        &mut self,
        world: &World,
        id: JobId,
        job: Job,
        runs: Vec<KeptRun>,
        holds: Vec<KeptHold>,
    ) -> (Box<Job>, Changes) {
        let mut changes = Changes::default();
        let mut has_changed = Vec::new();
        for kept in &runs {
            let old = &self.runs[kept.id].allocation;
            debug_assert_eq!(old.node, kept.allocation.node);
            let is_the_same =
                old.shape.id == kept.allocation.shape.id && old.devices == kept.allocation.devices;
            has_changed.push(!is_the_same);
            if !is_the_same {
                changes.push(Change::RoomFreed(self.footprint(world, old)));
            }
            self.jobs.count_active(world, old, Direction::Out, &mut changes);
            self.book_run(world, kept.id, Direction::Out);
        }
        let mut new_holds = Vec::new();
        for kept in holds {
            let old = self.remove_hold(world, kept.id);
            for allocation in &*old.allocations {
                self.jobs.count_active(world, allocation, Direction::Out, &mut changes);
                changes.push(Change::RoomFreed(self.footprint(world, allocation)));
            }
            new_holds
                .push((kept.id, Hold { allocations: kept.allocations, since: kept.since, ..old }));
        }

        let old_job = self.remove_job(id);
        self.add_job(id, job);
        self.books.counters.forget_lookup();

        for (kept, has_changed) in runs.into_iter().zip(has_changed) {
            self.jobs[id].set_state(kept.allocation.task, TaskState::Running(kept.id));
            self.jobs.count_active(world, &kept.allocation, Direction::In, &mut changes);
            if has_changed {
                changes.push(Change::RoomTaken(self.footprint(world, &kept.allocation)));
                changes.push(Change::AllHoldsInDoubt);
            }
            self.runs[kept.id].allocation = kept.allocation;
            self.runs[kept.id].placed_under = kept.placed_under;
            self.book_run(world, kept.id, Direction::In);
        }
        for (hold_id, hold) in new_holds {
            for allocation in &*hold.allocations {
                self.jobs.count_active(world, allocation, Direction::In, &mut changes);
                changes.push(Change::RoomTaken(self.footprint(world, allocation)));
            }
            self.insert_hold(world, hold_id, hold);
            changes.push(Change::HoldInDoubt(hold_id));
        }
        // The job's waiting tasks are filed anew anyway, and the orders in between were never true.
        changes.retain(|change| !matches!(change, Change::JobReordered(_)));
        (old_job, changes)
    }
}
