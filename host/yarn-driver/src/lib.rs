//! Drives Heddle's scheduler for a Hadoop YARN ResourceManager.
//!
//! The plug-in in `host/yarn/plugin` starts this as a child process. It reports nodes, applications
//! and containers on standard input, and reads the decisions from standard output. The ResourceManager
//! is the store of work: at each start, the plug-in enters all that it has.
//!
//! Only the `heddle` binary uses this crate.

mod config;
mod constraints;
mod driver;
mod link;
mod locality;
mod protocol;

#[doc(hidden)]
pub use crate::link::{check, check_protocol, run};
