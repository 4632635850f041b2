//! Work on large requests and answers, away from the few threads that serve all connections.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::allowance::Allowance;
use crate::error::{Error, Result};

/// So many chores run at once, so that they leave the engine a core even on a small machine.
fn width() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1))
}

#[derive(Clone)]
pub(super) struct Chores(Arc<Semaphore>);

impl Chores {
    pub(super) fn new() -> Self {
        Self(Semaphore::new(width()).into())
    }

    /// Work that is not slow is done on the spot. Tokens take turns at the rest.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        allowance: &Allowance,
        is_slow: bool,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if !is_slow {
            return Ok(work());
        }
        let own = allowance.chore.clone().lock_owned().await;
        let turn = self.0.clone().acquire_owned().await.map_err(Error::unavailable)?;
        let done = tokio::task::spawn_blocking(move || {
            let _held = (own, turn);
            work()
        });
        done.await.map_err(Error::unavailable)
    }
}
