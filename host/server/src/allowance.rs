//! What one token is using of the server, so that it cannot crowd the others out.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::sync::{Mutex, Semaphore};

use crate::engine::Pace;

/// The most bytes in one token's bodies. It has room for the largest component.
const MAX_BUFFERED: usize = 192 << 20;

pub(crate) struct Allowance {
    /// These two are apart, so that a dashboard does not delay the submissions of its token.
    pub(crate) reading: Pace,
    pub(crate) writing: Pace,
    /// Held by the one request of the token's that has a chore, or waits for its turn at one.
    pub(crate) chore: Arc<Mutex<()>>,
    pub(crate) buffers: Arc<Semaphore>,
    pub(crate) connections: AtomicU64,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            reading: Pace::default(),
            writing: Pace::default(),
            chore: Arc::default(),
            buffers: Semaphore::new(MAX_BUFFERED).into(),
            connections: AtomicU64::new(0),
        }
    }
}
