//! Heddle's names for YARN's things. The importers and the live driver must agree on them.

use heddle_core::DEFAULT;

/// The prefix of the attributes that an administrator has set. A constraint means it where it gives none.
pub const ADMINS: &str = "rm.yarn.io";

/// Heddle's name for one of YARN's resources.
pub fn resource_name(name: &str) -> &str {
    match name {
        "memory-mb" => "memory",
        "vcores" | "vCores" => "cpu",
        "yarn.io/gpu" => "gpu",
        other => other,
    }
}

/// The reverse.
pub fn yarn_resource_name(name: &str) -> &str {
    match name {
        "memory" => "memory-mb",
        "cpu" => "vcores",
        "gpu" => "yarn.io/gpu",
        other => other,
    }
}

/// The partition that a label becomes. YARN's default partition is the one with no name.
pub fn partition(label: &str) -> Result<&str, String> {
    match label {
        "" | "<DEFAULT_PARTITION>" => Ok(DEFAULT),
        DEFAULT => {
            Err("the label `default` would be one with Heddle's partition of that name; rename it"
                .into())
        }
        _ => Ok(label),
    }
}

/// The reverse.
pub fn label(partition: &str) -> &str {
    if partition == DEFAULT { "" } else { partition }
}

/// YARN writes a rack as a path.
pub fn rack(path: &str) -> &str {
    path.trim_start_matches('/')
}

/// An administrator's attribute loses its prefix, unless it would then be one of Heddle's own keys.
pub fn attribute_key(prefix: &str, name: &str) -> String {
    let is_taken = matches!(name, "node" | "rack" | "partition") || name.starts_with("trust.");
    if prefix == ADMINS && !is_taken { name.to_owned() } else { format!("{prefix}/{name}") }
}

/// Heddle's queues have no root.
pub fn queue_path(path: &str) -> &str {
    path.strip_prefix("root.").unwrap_or(path)
}
