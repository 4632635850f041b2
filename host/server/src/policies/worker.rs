//! A thread for each policy, so that a slow one delays only its own answers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use heddle_sandbox::Policy;

use crate::error::{Error, Result};

/// Room for a guest's whole stack, and for the host's frames around it.
const STACK: usize = 8 << 20;

type Work = Box<dyn FnOnce(&Policy) + Send>;

/// Dropping it ends the thread after the call that is under way.
pub(crate) struct Worker {
    pub(crate) policy: Policy,
    queue: mpsc::Sender<Work>,
    is_wanted: Arc<AtomicBool>,
}

impl Worker {
    /// With `yields`, the thread gives way to the server's others.
    pub(crate) fn start(policy: Policy, yields: bool) -> Self {
        let (queue, work) = mpsc::channel::<Work>();
        let is_wanted = Arc::new(AtomicBool::new(true));
        let (own_policy, is_still_wanted) = (policy.clone(), is_wanted.clone());
        let started = spawn(yields, move || {
            for call in work {
                if !is_still_wanted.load(Ordering::Relaxed) {
                    break;
                }
                call(&own_policy);
            }
        });
        started.expect("a thread can be started");
        Self { policy, queue, is_wanted }
    }

    pub(crate) fn run(&self, work: impl FnOnce(&Policy) + Send + 'static) {
        _ = self.queue.send(Box::new(work));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
    }
}

fn spawn(yields: bool, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let builder = thread::Builder::new().name("policy".into()).stack_size(STACK);
    let spawned = builder.spawn(move || {
        // Only on Linux is this the thread's own. The compiler's threads inherit it.
        #[cfg(unix)]
        if cfg!(target_os = "linux") && yields {
            _ = rustix::process::nice(10);
        }
        work();
    });
    spawned.map(drop)
}

/// Does slow work, such as compiling, on a thread that gives way to the server's others.
pub(super) async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    spawn(true, || _ = sender.send(work())).map_err(Error::unavailable)?;
    receiver.await.map_err(|_| Error::unavailable("the work has failed; see the server's log"))?
}
