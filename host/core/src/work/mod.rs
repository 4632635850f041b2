//! What tasks ask for, in the forms in which the rest of the core passes it around.

mod condition;
mod job_test;
mod needs;
mod shape;
mod unit;

pub(crate) use self::condition::{Condition, CountCondition, JobSelector, has_count};
pub(crate) use self::needs::{JobNeeds, Needs, home_of, read_job, read_task};
pub(crate) use self::shape::{Clause, Origin, Shape, is_among_the_rest};
pub(crate) use self::unit::{Member, Unit};
