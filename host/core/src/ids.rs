//! Typed indexes and serial numbers.

use std::ops::{Index, IndexMut};

use slab::Slab;

macro_rules! index {
    ($($(#[$doc:meta])* $visibility:vis $name:ident in $table:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub(crate) u32);

        impl $name {
            pub(crate) fn at(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position, counted from 0 in the order of creation.
            $visibility fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<T> Index<$name> for $table<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> IndexMut<$name> for $table<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    )*};
}

index! {
    /// A node.
    pub NodeId in Vec;
    /// A partition.
    pub PartitionId in Vec;
    pub(crate) QueueId in Vec;
    pub(crate) AccountId in Vec;
    pub(crate) ResourceId in Vec;
    pub(crate) KeyId in Vec;
    pub(crate) ValueId in Vec;
    pub(crate) SelectionId in Slab;
    pub(crate) CounterId in Slab;
    pub(crate) ClassId in Slab;
    pub(crate) ArrivalId in Slab;
    pub(crate) TrustId in Slab;
    pub(crate) WorkloadId in Slab;
}

/// A job. Ids rise in the order of submission and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(crate) u64);

impl JobId {
    /// No job has it.
    pub(crate) const UNUSED: Self = Self(0);
}

/// Work that something else has placed. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OccupantId(pub(crate) u64);

/// Ties a policy's answer to its question. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(u64);

/// Numbers the questions to all policies, so that no answer can be taken for another's.
#[derive(Default)]
pub(crate) struct RequestIds {
    last: u64,
}

impl RequestIds {
    pub(crate) fn next(&mut self) -> RequestId {
        self.last += 1;
        RequestId(self.last)
    }
}

/// One task of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct TaskId {
    /// The job.
    pub job: JobId,
    /// The position of its [`TaskSpec`](crate::TaskSpec) in the job.
    pub group: u32,
    /// Its number among that spec's `count`, from 0.
    pub index: u32,
}

impl TaskId {
    /// The task `index` of a job's `group`.
    pub fn new(job: JobId, group: u32, index: u32) -> Self {
        Self { job, group, index }
    }
}

/// One run of a task, from its placement to its end. Ids rise and are never used again, so a late
/// report about an earlier run cannot touch a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId {
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

impl RunId {
    /// A small number that no other live run has, and that a later run gets once this has ended.
    pub fn slot(self) -> usize {
        self.slot as usize
    }
}

impl<T> Index<RunId> for Slab<T> {
    type Output = T;

    fn index(&self, id: RunId) -> &T {
        &self[id.slot as usize]
    }
}

impl<T> IndexMut<RunId> for Slab<T> {
    fn index_mut(&mut self, id: RunId) -> &mut T {
        &mut self[id.slot as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShapeId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HoldId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NoticeId(pub(crate) u64);

/// A reservation's number. One with a lower number is older, and binds those with higher ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Seniority(pub(crate) i64);

impl Seniority {
    /// No reservation binds it.
    pub(crate) const FIRST: Self = Self(0);

    /// That of work without a reservation, which any can bind.
    pub(crate) const NONE: Self = Self(i64::MAX);
}
