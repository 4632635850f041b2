//! What Heddle writes for others to read: Events, marks on nodes, statuses, jobs' infos, and its records.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{MAX_TRIES, Verb, Writer, items, path};
use crate::api::records::{record_name, secret};
use crate::api::{Event, Failure, Subject, Target};
use crate::names::{HELD, JOB, TRUST_LEVEL, TRUST_STATE, UNTRUSTED, object_name};
use crate::object::{Kind, Shown, collection, split};

/// The most bytes in a Secret or a ConfigMap, less some for the other keys.
const MAX_DATA: usize = (1 << 20) - 4096;

impl Writer {
    pub(super) async fn record_event(
        &self,
        subject: &Subject,
        event: &Event,
    ) -> Result<(), Failure> {
        let Event { kind, reason, action, note, time } = event;
        let (namespace, name) = split(&subject.target.key);
        // The same for each try, so that one which is repeated is not recorded twice.
        let own = format!(
            "{}.{:x}",
            format!("{name:.200}").trim_end_matches(['.', '-']),
            time.as_nanosecond()
        );
        let event = json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": own},
            "regarding": {
                "apiVersion": subject.api_version, "kind": subject.kind,
                "namespace": namespace, "name": name, "uid": subject.target.uid,
            },
            "type": kind, "reason": reason, "action": action, "note": note, "eventTime": MicroTime(*time),
            "reportingController": self.scheduler, "reportingInstance": self.identity,
        });
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        self.write(Verb::Post(&event), &collection("events.k8s.io/v1", namespace, "events")).await
    }

    pub(super) async fn show_trust(&self, node: &str, shown: &Shown) -> Result<(), Failure> {
        let patch =
            json!({"metadata": {"labels": {TRUST_STATE: shown.state, TRUST_LEVEL: shown.level}}});
        self.patch_node(node, patch, UNTRUSTED, shown.taint.as_deref()).await
    }

    pub(super) async fn show_hold(&self, node: &str, is_held: bool) -> Result<(), Failure> {
        self.patch_node(node, json!({}), HELD, is_held.then_some("NoSchedule")).await
    }

    /// Also gives the taint `key` this effect, or with `None`, removes it.
    async fn patch_node(
        &self,
        name: &str,
        mut patch: Value,
        key: &str,
        effect: Option<&str>,
    ) -> Result<(), Failure> {
        let node = self.read(Verb::Get, &path(Kind::Node, name)).await?;
        let (own, mut taints): (Vec<_>, Vec<_>) =
            items(&node["spec"]["taints"]).iter().cloned().partition(|taint| taint["key"] == key);
        if !own.iter().filter_map(|taint| taint["effect"].as_str()).eq(effect) {
            let now = Time(Timestamp::now());
            taints.extend(
                effect.map(|effect| json!({"key": key, "effect": effect, "timeAdded": now})),
            );
            patch["spec"] = json!({"taints": taints});
            // A patch replaces the whole list, so it must fail if another has changed that.
            patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"].clone();
        }
        self.write(Verb::Merge(&patch), &path(Kind::Node, name)).await
    }

    pub(super) async fn write_status(
        &self,
        kind: Kind,
        target: &Target,
        status: &Value,
    ) -> Result<(), Failure> {
        let patch = json!({"metadata": {"uid": target.uid}, "status": status});
        let own = path(kind, &target.key);
        match self.write(Verb::Merge(&patch), &format!("{own}/status")).await {
            // Not every release of Volcano defines the subresource.
            Err(failure) if failure.code() == 404 && kind == Kind::VolcanoGroup => {
                self.write(Verb::Merge(&patch), &own).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn write_info(
        &self,
        job: &str,
        content: Option<&(String, Vec<Target>)>,
        tries: u32,
    ) -> Result<(), Failure> {
        let (namespace, job) = split(job);
        let name = object_name("heddle-job", job);
        let object = content.filter(|(json, _)| fits(json, &name)).map(|(json, owners)| {
            let owners = owners.iter().map(|it| json!({"apiVersion": "v1", "kind": "Pod", "name": split(&it.key).1, "uid": it.uid}));
            json!({
                "apiVersion": "v1", "kind": "ConfigMap", "data": {"app.json": json},
                "metadata": {"name": name, "labels": {JOB: job}, "ownerReferences": Value::from_iter(owners)},
            })
        });
        let outcome = self.put(&collection("v1", namespace, "configmaps"), &name, object).await;
        if tries == MAX_TRIES
            && let (Err(failure), Some(pod)) =
                (&outcome, content.and_then(|(_, owners)| owners.first()))
        {
            let note =
                format!("The ConfigMap {name} is refused, and is tried again: {}", failure.message);
            _ = self
                .record_event(&pod.clone().into(), &Event::warning("InfoRefused", "Writing", note))
                .await;
        }
        outcome
    }

    pub(super) async fn write_record(&self, name: &str, json: Option<&str>) -> Result<(), Failure> {
        let own = record_name(&self.scheduler, name);
        let object = json
            .filter(|it| fits(it, &own))
            .map(|it| json!(secret(&self.scheduler, own.clone(), &[("name", name), ("json", it)])));
        self.put(&collection("v1", &self.namespace, "secrets"), &own, object).await
    }

    /// Creates or replaces an object, or with `None`, deletes it.
    async fn put(
        &self,
        collection: &str,
        name: &str,
        object: Option<Value>,
    ) -> Result<(), Failure> {
        let own = format!("{collection}/{name}");
        match object {
            Some(object) => {
                self.write(Verb::Apply(&object), &format!("{own}?fieldManager=heddle&force=true"))
                    .await
            }
            None => self.write(Verb::Delete(&json!({})), &own).await,
        }
    }
}

/// What does not fit is removed, since an older copy would mislead.
fn fits(data: &str, name: &str) -> bool {
    if data.len() > MAX_DATA {
        tracing::warn!("`{name}` is not kept, since it is over Kubernetes' limit of 1 MiB");
    }
    data.len() <= MAX_DATA
}
