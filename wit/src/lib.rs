//! The WIT interface between Heddle and its policies. Each version has a folder of its own.

/// The package `heddle:policy@0.1.0`.
pub const V0_1: &str = include_str!("../0.1/policy.wit");

/// The package `heddle:policy@0.2.0`.
pub const V0_2: &str = include_str!("../0.2/policy.wit");
