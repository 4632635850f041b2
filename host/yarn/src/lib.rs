//! Turns a Hadoop YARN cluster's files into scenarios, which merge with each other.
//!
//! Each file is read as Hadoop 3.5 reads it, and what that would refuse is refused here.

mod acl;
mod capacity;
mod configuration;
mod fair;
mod groups;
mod hopeless;
mod json;
#[doc(hidden)]
pub mod names;
mod nodes;
mod sls;
mod xml;

use heddle_scenario::Diagnostic;

pub use crate::capacity::capacity_scheduler;
pub use crate::fair::fair_scheduler;
use crate::names::{partition, rack, resource_name};
pub use crate::nodes::yarn_nodes;
pub use crate::sls::sls;
pub use crate::xml::declared_encoding;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A file's name, for messages, and its text.
pub type File<'a> = (&'a str, &'a str);
