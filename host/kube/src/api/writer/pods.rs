//! Bindings, and the condition of a pod that waits.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{MAX_TRIES, Sent, Verb, Writer, path};
use crate::api::{Failure, Outcome, Target};
use crate::object::{Kind, split};

impl Writer {
    pub(super) async fn bind(&self, pod: &Target, node: &str, marks: &Value, tries: u32) -> Sent {
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding",
            "metadata": {"name": split(&pod.key).1, "uid": pod.uid, "annotations": marks},
            "target": {"kind": "Node", "name": node},
        });
        match self.write(Verb::Post(&binding), &(path(Kind::Pod, &pod.key) + "/binding")).await {
            Ok(()) => Sent::with(pod, Outcome::Bound(node.into())),
            Err(it) if it.is_overload() || (it.is_passing() && tries < MAX_TRIES) => Sent::Again,
            Err(failure) => self.find_out(pod, Some(node), failure.message).await,
        }
    }

    /// An earlier try of a binding may have gone through, and then its room must not be given away.
    pub(super) async fn find_out(&self, pod: &Target, node: Option<&str>, cause: String) -> Sent {
        let Ok(found) = self.find(Kind::Pod, pod).await else { return Sent::Again };
        let outcome = match found.as_ref().and_then(|it| it["spec"]["nodeName"].as_str()) {
            None | Some("") => Outcome::BindingRefused(cause),
            Some(own) if Some(own) == node => Outcome::Bound(own.into()),
            Some(_) => Outcome::FoundBound,
        };
        Sent::with(pod, outcome)
    }

    pub(super) async fn set_condition(
        &self,
        pod: &Target,
        (reason, message): (&str, &str),
        nominated: Option<&str>,
        is_first: bool,
    ) -> Result<(), Failure> {
        let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": message});
        if is_first {
            condition["lastTransitionTime"] = json!(Time(Timestamp::now()));
        }
        self.patch_status(pod, json!({"conditions": [condition], "nominatedNodeName": nominated}))
            .await
    }

    pub(super) async fn patch_status(&self, pod: &Target, status: Value) -> Result<(), Failure> {
        let patch = json!({"metadata": {"uid": pod.uid}, "status": status});
        self.write(Verb::StrategicMerge(&patch), &(path(Kind::Pod, &pod.key) + "/status")).await
    }
}
