//! Gives claims their volumes and devices, as kube-scheduler does before it binds.
//!
//! Each write reads its object first and sends back its version, so it fails if another has come between.

use heddle_server::embed::Hindrance;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{MAX_TRIES, Sent, Verb, Writer, items, path};
use crate::api::{ClaimWrite, Failure, Outcome, Target};
use crate::object::{DeviceId, Kind, SELECTED_NODE, split};

/// It tells Kubernetes' controller that a scheduler has allocated the claim, which is then its to free.
const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

/// How often a write is tried that keeps meeting others, as those to a claim of many pods do.
const MAX_CONFLICTS: u32 = 12;

enum Error {
    Request(Failure),
    Refused(&'static str),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Request(failure)
    }
}

const GONE: Error = Error::Refused("it is gone");

impl Writer {
    pub(super) async fn write_claim(&self, pod: &Target, write: &ClaimWrite, tries: u32) -> Sent {
        let (code, result) = match write {
            ClaimWrite::BindVolume { claim, volume } => {
                ("volume", self.bind_volume(claim, volume).await)
            }
            ClaimWrite::SelectNode { claim, node } => {
                ("volume", self.select_node(claim, node).await)
            }
            ClaimWrite::Reserve { claim, devices, allocation } => {
                ("device", self.reserve(pod, claim, devices, allocation.as_ref()).await)
            }
            ClaimWrite::Release(claim) => {
                return self.release(pod, claim).await.map_or(Sent::Again, |()| Sent::DONE);
            }
        };
        let cause = match result {
            Ok(()) => return Sent::DONE,
            Err(Error::Request(it)) if it.code() == 409 && tries < MAX_CONFLICTS => {
                return Sent::Again;
            }
            Err(Error::Request(it)) if it.is_passing() && tries < MAX_TRIES => return Sent::Again,
            Err(Error::Request(failure)) => failure.message,
            Err(Error::Refused(cause)) => cause.into(),
        };
        let message = format!(
            "the write for its claim `{}` has failed: {cause}",
            split(&write.claim().key).1
        );
        Sent::with(pod, Outcome::ClaimRefused(Hindrance { code, message }))
    }

    async fn patch_as_read(
        &self,
        kind: Kind,
        key: &str,
        read: &Value,
        mut patch: Value,
    ) -> Result<Value, Failure> {
        patch["metadata"]["resourceVersion"] = read["metadata"]["resourceVersion"].clone();
        self.read(Verb::Merge(&patch), &path(kind, key)).await
    }

    /// The controller of volumes does the rest.
    async fn bind_volume(&self, claim: &Target, volume: &Target) -> Result<(), Error> {
        let found =
            self.find(Kind::Volume, volume).await?.ok_or(Error::Refused("its volume is gone"))?;
        match &found["spec"]["claimRef"] {
            Value::Null => {}
            taker if taker["uid"] == claim.uid => return Ok(()),
            _ => return Err(Error::Refused("another claim has taken its volume")),
        }
        let (namespace, name) = split(&claim.key);
        let patch = json!({
            "metadata": {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}},
            "spec": {"claimRef": {
                "apiVersion": "v1", "kind": Kind::Claim.name(), "namespace": namespace, "name": name, "uid": claim.uid,
            }},
        });
        Ok(self.patch_as_read(Kind::Volume, &volume.key, &found, patch).await.map(drop)?)
    }

    async fn select_node(&self, claim: &Target, node: &str) -> Result<(), Error> {
        let found = self.find(Kind::Claim, claim).await?.ok_or(GONE)?;
        match found["metadata"]["annotations"][SELECTED_NODE].as_str() {
            None => {}
            Some(own) if own == node => return Ok(()),
            Some(_) => return Err(Error::Refused("it is meant for another node")),
        }
        let patch = json!({"metadata": {"annotations": {SELECTED_NODE: node}}});
        Ok(self.patch_as_read(Kind::Claim, &claim.key, &found, patch).await.map(drop)?)
    }

    async fn reserve(
        &self,
        pod: &Target,
        claim: &Target,
        devices: &[DeviceId],
        allocation: Option<&Value>,
    ) -> Result<(), Error> {
        let mut found = self.find(Kind::DeviceClaim, claim).await?.ok_or(GONE)?;
        if found["status"]["allocation"].is_null() {
            let allocation = allocation.ok_or(Error::Refused("it has lost its devices"))?;
            let mut finalizers = items(&found["metadata"]["finalizers"]).to_vec();
            if !finalizers.contains(&FINALIZER.into()) {
                finalizers.push(FINALIZER.into());
                let patch = json!({"metadata": {"finalizers": finalizers}});
                found = self.patch_as_read(Kind::DeviceClaim, &claim.key, &found, patch).await?;
            }
            found["status"]["allocation"] = allocation.clone();
        }
        let results = items(&found["status"]["allocation"]["devices"]["results"]).iter();
        let taken = results.filter(|result| result["adminAccess"] != true);
        if !taken
            .filter_map(|result| DeviceId::deserialize(result).ok())
            .eq(devices.iter().cloned())
        {
            return Err(Error::Refused("it has got other devices"));
        }
        let mut consumers = items(&found["status"]["reservedFor"]).to_vec();
        if consumers.iter().any(|consumer| consumer["uid"] == pod.uid) {
            return Ok(());
        }
        consumers.push(json!({"resource": "pods", "name": split(&pod.key).1, "uid": pod.uid}));
        found["status"]["reservedFor"] = consumers.into();
        Ok(self
            .write(Verb::Put(&found), &(path(Kind::DeviceClaim, &claim.key) + "/status"))
            .await?)
    }

    async fn release(&self, pod: &Target, claim: &Target) -> Result<(), Failure> {
        let Some(mut found) = self.find(Kind::DeviceClaim, claim).await? else { return Ok(()) };
        let mut consumers = items(&found["status"]["reservedFor"]).to_vec();
        if consumers.extract_if(.., |consumer| consumer["uid"] == pod.uid).count() == 0 {
            return Ok(());
        }
        if consumers.is_empty()
            && items(&found["metadata"]["finalizers"]).contains(&FINALIZER.into())
        {
            found["status"] = json!({});
        } else {
            found["status"]["reservedFor"] = consumers.into();
        }
        self.write(Verb::Put(&found), &(path(Kind::DeviceClaim, &claim.key) + "/status")).await
    }
}
