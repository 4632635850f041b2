//! Turns a Hadoop YARN cluster's files into scenarios, which merge with each other.
//!
//! Each file is read as Hadoop 3.5 reads it, and what that would refuse is refused here.

mod capacity;
mod json;
mod nodes;
mod sls;
mod xml;

use heddle_core::DEFAULT;
use heddle_scenario::Diagnostic;

pub use crate::capacity::capacity_scheduler;
pub use crate::nodes::yarn_nodes;
pub use crate::sls::sls;
pub use crate::xml::declared_encoding;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A file's name, for messages, and its text.
pub type File<'a> = (&'a str, &'a str);

/// Heddle's name for one of YARN's resources.
fn resource_name(name: &str) -> &str {
    match name {
        "memory-mb" => "memory",
        "vcores" | "vCores" => "cpu",
        "yarn.io/gpu" => "gpu",
        other => other,
    }
}

/// The partition that a label becomes. YARN's default partition is the one with no name.
fn partition(label: &str) -> Result<&str, String> {
    match label {
        "" | "<DEFAULT_PARTITION>" => Ok(DEFAULT),
        DEFAULT => {
            Err("the label `default` would be one with Heddle's partition of that name; rename it"
                .into())
        }
        _ => Ok(label),
    }
}

/// YARN writes a rack as a path.
fn rack(path: &str) -> &str {
    path.trim_start_matches('/')
}
