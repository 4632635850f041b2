//! Drives Heddle's scheduler for the pods of a Kubernetes cluster.
//!
//! Watches feed a *mirror* of the cluster. The *driver* lowers what has changed there to the core's
//! nodes, jobs and constraints, enters that in an embedded server, and hands the decisions to an
//! *outbox*. The cluster is the only store, so a start is no different from any other change.

mod api;
mod config;
mod devices;
mod driver;
mod health;
mod import;
mod index;
mod lower;
mod mirror;
mod names;
mod object;
mod standby;
mod start;
mod storage;

pub use crate::import::{import, import_files};
pub use crate::start::{Kube, Options};
