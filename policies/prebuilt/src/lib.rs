//! Heddle's built-in policies, as components. `policies/build.sh` makes them from their sources.

/// Each policy's name, as it stands after `builtin:`, and its component.
pub const COMPONENTS: &[(&str, &[u8])] = &[
    ("hierarchy", include_bytes!("../hierarchy.wasm")),
    ("measured-boot", include_bytes!("../measured-boot.wasm")),
    ("tenants", include_bytes!("../tenants.wasm")),
    ("yarn", include_bytes!("../yarn.wasm")),
];
