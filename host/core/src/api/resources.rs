//! Quantities by name, and the units in which each is counted.

use std::collections::BTreeMap;

use heddle_units::Quantity;

/// Quantities by resource name.
pub type Resources = BTreeMap<String, Quantity>;

/// Whether a resource is counted in whole bytes. Any other is counted in thousandths, which would
/// overflow for a large cluster's memory.
pub fn is_in_bytes(name: &str) -> bool {
    ["memory", "storage", "disk"].iter().any(|end| name.ends_with(end))
        || name.starts_with("hugepages-")
}

/// The units in one whole of a resource.
pub fn scale_of(name: &str) -> u32 {
    if is_in_bytes(name) { 1 } else { 1000 }
}
