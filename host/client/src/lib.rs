//! Talks to a Heddle server.
//!
//! - [`Client`] makes requests, with JSON in and out.
//! - [`Agent`] reports one node, heartbeats and attests.
//! - [`InfoSync`] keeps a job's peers in files.

mod agent;
mod client;
mod error;
mod info;
mod service;

pub use agent::Agent;
pub use client::{Client, Request};
pub use error::Error;
pub use info::InfoSync;
