//! Quantities by name, and the units in which each is counted.

use std::collections::BTreeMap;

use heddle_units::Quantity;

/// Quantities by resource name.
pub type Resources = BTreeMap<String, Quantity>;

/// The smallest amount of a resource that the scheduler tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceUnit {
    /// One. A cluster can have up to 2Ei.
    Bytes,
    /// A thousandth. A cluster can have a thousand times less.
    Thousandths,
}

impl ResourceUnit {
    /// The units in one whole.
    pub(crate) fn scale(self) -> u32 {
        match self {
            Self::Bytes => 1,
            Self::Thousandths => 1000,
        }
    }
}

/// Whether a resource is counted in whole bytes, unless its unit is [declared](crate::Config::units).
/// Any other is counted in thousandths, which would overflow for a large cluster's memory.
pub fn is_in_bytes(name: &str) -> bool {
    ["memory", "storage", "disk"].iter().any(|end| name.ends_with(end))
        || name.starts_with("hugepages-")
}

/// The units in one whole of a resource whose unit is not declared. See also
/// [`Scheduler::scale_of`](crate::Scheduler::scale_of).
pub fn scale_of(name: &str) -> u32 {
    if is_in_bytes(name) { 1 } else { 1000 }
}
