//! What a standby does while it waits: it pulls the leader's policies, to take over without a registry.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use heddle_scenario::Diagnostic;
use heddle_server::embed;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use tokio::sync::oneshot;

use crate::{Options, api};

const LOOK_EVERY: Duration = Duration::from_secs(5);

pub(crate) async fn keep_components(secrets: &Api<Secret>, options: &Options) -> Infallible {
    let Some(folder) = &options.components else { return std::future::pending().await };
    let mut last_failure = None;
    loop {
        // First, so that a process which gets the Lease at once pulls nothing twice.
        tokio::time::sleep(LOOK_EVERY).await;
        let failure = prefetch(secrets, &options.scheduler_name, folder).await.err();
        if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
            tracing::warn!("a takeover will need the registry: {failure}");
        }
        last_failure = failure;
    }
}

async fn prefetch(secrets: &Api<Secret>, scheduler: &str, folder: &Path) -> Result<(), Diagnostic> {
    let Some(record) = api::stored_record(secrets, scheduler, embed::RESOLUTIONS_RECORD).await?
    else {
        return Ok(());
    };
    // The runtime would wait for a blocking task of its own before the process could end.
    let (folder, (sender, outcome)) = (folder.to_owned(), oneshot::channel());
    std::thread::spawn(move || sender.send(embed::prefetch(&record, &folder)));
    outcome.await.map_err(Diagnostic::new)?
}
