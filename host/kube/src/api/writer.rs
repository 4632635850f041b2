//! The request for each write, and what is made of its failure.

use heddle_server::embed::Eviction;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::records::{record_name, secret};
use super::{Event, Failure, Outcome, Target, Write, patiently};
use crate::names::{JOB, TRUST_LEVEL, TRUST_STATE, UNTRUSTED, object_name};
use crate::object::{Shown, eviction_marks};

/// How often a request is tried whose failure may or may not pass.
const MAX_TRIES: u32 = 5;
/// The most bytes in a Secret or a ConfigMap, less some for the other keys.
const MAX_DATA: usize = (1 << 20) - 4096;

pub(super) enum Sent {
    Done(Option<(Target, Outcome)>),
    Again,
}

fn split(key: &str) -> (&str, &str) {
    key.split_once('/').expect("it has a namespace")
}

fn within(namespace: &str, kind: &str) -> Request {
    Request::new(format!("/api/v1/namespaces/{namespace}/{kind}"))
}

pub(crate) struct Writer {
    pub(crate) client: Client,
    pub(crate) scheduler: String,
    /// Heddle's own.
    pub(crate) namespace: String,
    pub(crate) identity: String,
}

impl Writer {
    pub(super) async fn send(&self, write: &Write, tries: u32) -> Sent {
        let (what, result) = match write {
            Write::Bind { pod, node, marks } => return self.bind(pod, node, marks, tries).await,
            Write::Withdraw(pod, reason) => {
                let cause = format!("it would have been evicted at once ({})", reason.code());
                return self.find_out(pod, None, cause).await;
            }
            Write::Evict { pod, eviction: Some(it) } if it.is_final => {
                return self.evict(pod, *it, tries).await;
            }
            Write::Evict { pod, eviction } => (&*pod.key, self.mark(pod, *eviction).await),
            Write::Condition { pod, message, nominated, is_first } => {
                (&*pod.key, self.set_condition(pod, message, nominated.as_deref(), *is_first).await)
            }
            Write::Event(pod, event) => (&*pod.key, self.record_event(pod, event).await),
            Write::Trust { node, shown } => (&**node, self.show_trust(node, shown).await),
            Write::Info { job, content } => (&**job, self.write_info(job, content.as_ref()).await),
            Write::Record { name, json } => {
                (&**name, self.write_record(name, json.as_deref()).await)
            }
        };
        let Err(failure) = result else { return Sent::Done(None) };
        let is_on_pod =
            matches!(write, Write::Evict { .. } | Write::Condition { .. } | Write::Event(..));
        match failure.code() {
            // The object is gone, or another has its name.
            404 if !matches!(write, Write::Record { json: Some(_), .. }) => {
                return Sent::Done(None);
            }
            409 | 422 if is_on_pod => return Sent::Done(None),
            _ => {}
        }
        // An API server that has just started refuses all until it has read the roles.
        let is_last =
            tries >= MAX_TRIES && !failure.is_passing() && !matches!(write, Write::Record { .. });
        if tries == MAX_TRIES {
            tracing::warn!("a write for `{}` fails: {}", what.escape_debug(), failure.message);
        }
        if is_last { Sent::Done(None) } else { Sent::Again }
    }

    /// The answer is not parsed.
    async fn call(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<(), Failure> {
        patiently(self.client.request_text(request.map_err(kube::Error::BuildRequest)?))
            .await
            .map(drop)
    }

    async fn post_to_pod(&self, pod: &Target, part: &str, body: Value) -> Result<(), Failure> {
        let (namespace, name) = split(&pod.key);
        self.call(within(namespace, "pods").create_subresource(
            part,
            name,
            &PostParams::default(),
            body.to_string().into(),
        ))
        .await
    }

    async fn bind(&self, pod: &Target, node: &str, marks: &Value, tries: u32) -> Sent {
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding",
            "metadata": {"name": split(&pod.key).1, "uid": pod.uid, "annotations": marks},
            "target": {"kind": "Node", "name": node},
        });
        match self.post_to_pod(pod, "binding", binding).await {
            Ok(()) => Sent::Done(Some((pod.clone(), Outcome::Bound(node.into())))),
            Err(it) if it.code() == 429 || (it.is_passing() && tries < MAX_TRIES) => Sent::Again,
            Err(failure) => self.find_out(pod, Some(node), failure.message).await,
        }
    }

    /// An earlier try of a binding may have gone through, and then its room must not be given away.
    async fn find_out(&self, pod: &Target, node: Option<&str>, cause: String) -> Sent {
        let (namespace, name) = split(&pod.key);
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let Ok(found) = patiently(pods.get_opt(name)).await else { return Sent::Again };
        let found = found.filter(|it| it.metadata.uid.as_ref() == Some(&pod.uid));
        let outcome = match found.and_then(|it| it.spec?.node_name).filter(|it| !it.is_empty()) {
            Some(own) if Some(own.as_str()) == node => Outcome::Bound(own),
            Some(_) => Outcome::FoundBound,
            None => Outcome::BindingRefused(cause),
        };
        Sent::Done(Some((pod.clone(), outcome)))
    }

    async fn mark(&self, pod: &Target, eviction: Option<Eviction>) -> Result<(), Failure> {
        let (namespace, name) = split(&pod.key);
        let patch = Patch::Merge(
            json!({"metadata": {"uid": pod.uid, "annotations": eviction_marks(eviction)}}),
        );
        self.call(within(namespace, "pods").patch(name, &PatchParams::default(), &patch)).await
    }

    async fn evict(&self, pod: &Target, eviction: Eviction, tries: u32) -> Sent {
        // The mark only spares a restart a second plan, so the eviction goes ahead without it.
        _ = self.mark(pod, Some(eviction)).await;
        let body = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"name": split(&pod.key).1},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        let Err(failure) = self.post_to_pod(pod, "eviction", body).await else {
            return Sent::Done(Some((pod.clone(), Outcome::Evicted(eviction.reason))));
        };
        let causes = failure.status.iter().flat_map(|it| &it.details).flat_map(|it| &it.causes);
        let cause =
            match (causes.into_iter().find(|it| it.reason == "DisruptionBudget"), failure.code()) {
                (Some(budget), _) => heddle_scenario::printable(&budget.message),
                (None, 404) => return Sent::Done(None),
                (None, 0 | 429) => return Sent::Again,
                _ if tries < MAX_TRIES => return Sent::Again,
                _ => failure.message,
            };
        Sent::Done(Some((pod.clone(), Outcome::EvictionRefused(cause))))
    }

    async fn set_condition(
        &self,
        pod: &Target,
        message: &str,
        nominated: Option<&str>,
        is_first: bool,
    ) -> Result<(), Failure> {
        let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        if is_first {
            condition["lastTransitionTime"] = json!(Time(Timestamp::now()));
        }
        let status = json!({"conditions": [condition], "nominatedNodeName": nominated});
        let (patch, (namespace, name)) = (
            Patch::Strategic(json!({"metadata": {"uid": pod.uid}, "status": status})),
            split(&pod.key),
        );
        self.call(within(namespace, "pods").patch_subresource(
            "status",
            name,
            &PatchParams::default(),
            &patch,
        ))
        .await
    }

    async fn record_event(
        &self,
        pod: &Target,
        Event { kind, reason, action, note, time }: &Event,
    ) -> Result<(), Failure> {
        let (namespace, name) = split(&pod.key);
        // The same for each try, so that one which is repeated is not recorded twice.
        let own = format!(
            "{}.{:x}",
            format!("{name:.200}").trim_end_matches(['.', '-']),
            time.as_nanosecond()
        );
        let event = json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": own},
            "regarding": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid},
            "type": kind, "reason": reason, "action": action, "note": note, "eventTime": MicroTime(*time),
            "reportingController": self.scheduler, "reportingInstance": self.identity,
        });
        let events = Request::new(format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"));
        self.call(events.create(&PostParams::default(), event.to_string().into())).await
    }

    async fn show_trust(
        &self,
        name: &str,
        Shown { state, level, taint }: &Shown,
    ) -> Result<(), Failure> {
        let node = patiently(Api::<Node>::all(self.client.clone()).get(name)).await?;
        let mut patch = json!({"metadata": {"labels": {TRUST_STATE: state, TRUST_LEVEL: level}}});
        let (own, others): (Vec<_>, Vec<_>) = node
            .spec
            .and_then(|it| it.taints)
            .into_iter()
            .flatten()
            .partition(|it| it.key == UNTRUSTED);
        if !own.iter().map(|it| &it.effect).eq(taint) {
            let new = taint.iter().map(|effect| json!({"key": UNTRUSTED, "effect": effect, "timeAdded": Time(Timestamp::now())}));
            patch["spec"] =
                json!({"taints": Value::from_iter(others.iter().map(|it| json!(it)).chain(new))});
            // A patch replaces the whole list, so it must fail if another has changed that.
            patch["metadata"]["resourceVersion"] = json!(node.metadata.resource_version);
        }
        self.call(Request::new("/api/v1/nodes").patch(
            name,
            &PatchParams::default(),
            &Patch::Merge(patch),
        ))
        .await
    }

    async fn write_info(
        &self,
        job: &str,
        content: Option<&(String, Vec<Target>)>,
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
        self.put(within(namespace, "configmaps"), &name, object).await
    }

    async fn write_record(&self, name: &str, json: Option<&str>) -> Result<(), Failure> {
        let own = record_name(&self.scheduler, name);
        let object = json
            .filter(|it| fits(it, &own))
            .map(|it| json!(secret(&self.scheduler, own.clone(), &[("name", name), ("json", it)])));
        self.put(within(&self.namespace, "secrets"), &own, object).await
    }

    /// Creates or replaces an object, or with `None`, deletes it.
    async fn put(&self, kind: Request, name: &str, object: Option<Value>) -> Result<(), Failure> {
        self.call(match object {
            Some(object) => {
                kind.patch(name, &PatchParams::apply("heddle").force(), &Patch::Apply(object))
            }
            None => kind.delete(name, &DeleteParams::default()),
        })
        .await
    }
}

/// What does not fit is removed, since an older copy would mislead.
fn fits(data: &str, name: &str) -> bool {
    if data.len() > MAX_DATA {
        tracing::warn!("`{name}` is not kept, since it is over Kubernetes' limit of 1 MiB");
    }
    data.len() <= MAX_DATA
}
