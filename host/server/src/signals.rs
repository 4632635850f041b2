//! The signals that ask the process to end.

use tokio::sync::watch;

use crate::error::{Error, Result};

pub(crate) struct Signals(watch::Receiver<bool>);

impl Signals {
    /// From now on an interrupt or a termination asks the server to stop, and does not end it.
    pub(crate) fn listen() -> std::io::Result<Self> {
        let (sender, receiver) = watch::channel(false);
        #[cfg(unix)]
        let signalled = {
            use tokio::signal::unix::{SignalKind, signal};
            // A limit on the size of files then fails a write, as a full disk does.
            drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            async move {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            }
        };
        #[cfg(not(unix))]
        let signalled = async { _ = tokio::signal::ctrl_c().await };
        tokio::spawn(async move {
            signalled.await;
            sender.send_replace(true);
        });
        Ok(Self(receiver))
    }

    pub(crate) async fn stopped(&self) {
        _ = self.0.clone().wait_for(|it| *it).await;
    }

    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = self.stopped() => Err(Error::unavailable("the server was stopped while it started")),
        }
    }
}
