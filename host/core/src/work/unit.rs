//! What is placed whole or not at all: one task, or a gang.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Shape;
use crate::amounts::Amounts;
use crate::api::Time;
use crate::ids::{JobId, Seniority, TaskId};

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) task: TaskId,
    pub(crate) shape: Arc<Shape>,
}

#[derive(Clone)]
pub(crate) struct Unit {
    /// At least one, all of one job, and those of one group side by side.
    pub(crate) members: SmallVec<[Member; 1]>,
    /// When it became pending.
    pub(crate) since: Time,
    /// That of its class's reservation.
    pub(crate) seniority: Seniority,
}

impl Unit {
    pub(crate) fn job(&self) -> JobId {
        self.members[0].task.job
    }

    pub(crate) fn is_gang(&self) -> bool {
        self.members.len() > 1
    }

    /// Its only task, unless that must keep to a gang's domain.
    pub(crate) fn lone_member(&self) -> Option<&Member> {
        match &self.members[..] {
            [member] if member.shape.needs.within.is_empty() => Some(member),
            _ => None,
        }
    }

    /// Its members, by their group in the job. Those of one group have one shape.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[Member]> {
        self.members.chunk_by(|one, other| one.task.group == other.task.group)
    }

    /// All that its members request.
    pub(crate) fn request(&self) -> Amounts {
        let mut total = Amounts::default();
        for group in self.groups() {
            total.add_times(group[0].shape.request(), group.len() as i64);
        }
        total
    }

    /// One shape for each home, with all that the unit requests there.
    pub(crate) fn by_home(&self) -> SmallVec<[(&Arc<Shape>, Amounts); 1]> {
        let mut homes: SmallVec<[(&Arc<Shape>, Amounts); 1]> = SmallVec::new();
        for Member { shape, .. } in &self.members {
            match homes.iter_mut().find(|(other, _)| other.needs.home == shape.needs.home) {
                Some((_, total)) => total.add_all(shape.request()),
                None => homes.push((shape, shape.request().clone())),
            }
        }
        homes
    }
}
