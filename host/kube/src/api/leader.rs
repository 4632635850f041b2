//! The label by which a Service finds the leader's pod, though the standby's is ready too.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;

use super::{Failure, patiently};
use crate::names::LEADER;

const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct OwnPod {
    /// Those of its namespace.
    pub(crate) pods: Api<Pod>,
    pub(crate) name: String,
    pub(crate) scheduler: String,
}

impl OwnPod {
    /// A container that starts again in the leader's pod does not lead.
    pub(crate) async fn step_down(&self) {
        if let Err(failure) = self.label(&self.name, false).await {
            tracing::warn!("cannot take {LEADER} off its own pod: {}", failure.message);
        }
    }

    pub(crate) async fn step_up(self) {
        let mut last_cause = None;
        while let Err(failure) = self.take_label().await {
            if last_cause.replace(failure.message.clone()).as_ref() != Some(&failure.message) {
                tracing::warn!("its Service cannot find the leader yet: {}", failure.message);
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn take_label(&self) -> Result<(), Failure> {
        self.label(&self.name, true).await?;
        let labelled = ListParams::default().labels(&format!("{LEADER}={}", self.scheduler));
        let pods = patiently(self.pods.list_metadata(&labelled)).await?;
        for name in pods.items.into_iter().filter_map(|pod| pod.metadata.name) {
            if name != self.name {
                self.label(&name, false).await?;
            }
        }
        Ok(())
    }

    async fn label(&self, pod: &str, leads: bool) -> Result<(), Failure> {
        let patch = Patch::Merge(
            json!({"metadata": {"labels": {LEADER: leads.then_some(&self.scheduler)}}}),
        );
        patiently(self.pods.patch_metadata(pod, &PatchParams::default(), &patch)).await.map(drop)
    }
}
