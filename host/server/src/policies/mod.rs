//! Policies away from the engine's thread: compiling, trying, running and shadowing them.

mod amendments;
mod difference;
mod entry;
mod loader;
mod references;
mod rekey;
mod reload;
mod shadow;
mod source;
mod start;
mod survey;
mod trial;
mod worker;

use heddle_sandbox::Policy;

pub(crate) use self::loader::{Loader, Manner, NewSandbox};
pub(crate) use self::references::prefetch;
pub(crate) use self::shadow::{Shadow, ShadowRecord, Standard};
pub(crate) use self::source::{Code, Origin, Source};
pub(crate) use self::survey::Survey;
pub(crate) use self::worker::Worker;
use crate::model::Version;

/// A policy that has compiled, and has accepted its config.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) version: Version,
    pub(crate) policy: Policy,
    /// A component's, since its file may be pruned before a version uses it.
    bytes: Option<std::sync::Arc<[u8]>>,
}
