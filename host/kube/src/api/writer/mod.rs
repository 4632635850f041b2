//! The request for each write, and what is made of its failure.

mod claims;
mod evictions;
mod notes;
mod pods;

use kube::Client;
use serde_json::Value;

use super::{Failure, Outcome, PATIENCE, Target, Tenure, Write, within};
use crate::object::{Kind, split};

/// How often a request is tried whose failure may or may not pass.
const MAX_TRIES: u32 = 5;

pub(super) enum Sent {
    Done(Vec<(Target, Outcome)>),
    Again,
}

impl Sent {
    const DONE: Self = Self::Done(Vec::new());

    fn with(pod: &Target, outcome: Outcome) -> Self {
        Self::Done(vec![(pod.clone(), outcome)])
    }
}

/// A request's method, with its body.
enum Verb<'a> {
    Get,
    Post(&'a Value),
    Put(&'a Value),
    Delete(&'a Value),
    Merge(&'a Value),
    StrategicMerge(&'a Value),
    Apply(&'a Value),
}

fn path(kind: Kind, key: &str) -> String {
    let (namespace, name) = split(key);
    format!("{}/{name}", kind.path(namespace))
}

pub(crate) struct Writer {
    pub(crate) client: Client,
    pub(crate) tenure: Tenure,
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
            Write::Claim { pod, write } => return self.write_claim(pod, write, tries).await,
            Write::Evict { pod, eviction: Some(it), blocked_since } if it.is_final => {
                return self.evict(pod, *it, *blocked_since, tries).await;
            }
            Write::TryEvictions(members) => return self.try_evictions(members, tries).await,
            Write::Delete { pod, eviction, seconds } => {
                return self.delete(pod, *eviction, *seconds, tries).await;
            }
            Write::Evict { pod, eviction, blocked_since } => {
                (&*pod.key, self.mark(pod, *eviction, *blocked_since).await)
            }
            Write::Condition { pod, reason, message, nominated, is_first } => (
                &*pod.key,
                self.set_condition(pod, (reason, message), nominated.as_deref(), *is_first).await,
            ),
            Write::Advise { job, pod } => (&*job.target.key, self.advise(job, pod).await),
            Write::Event(subject, event) => {
                (&*subject.target.key, self.record_event(subject, event).await)
            }
            Write::Trust { node, shown } => (&**node, self.show_trust(node, shown).await),
            Write::Hold { node, is_held } => (&**node, self.show_hold(node, *is_held).await),
            Write::Info { job, content } => {
                (&**job, self.write_info(job, content.as_ref(), tries).await)
            }
            Write::Status { kind, target, status } => {
                (&*target.key, self.write_status(*kind, target, status).await)
            }
            Write::Record { name, json } => {
                (&**name, self.write_record(name, json.as_deref()).await)
            }
        };
        let Err(failure) = result else { return Sent::DONE };
        let is_on_pod =
            matches!(write, Write::Evict { .. } | Write::Condition { .. } | Write::Event(..));
        match failure.code() {
            // The object is gone, or another has its name.
            404 if !matches!(write, Write::Record { json: Some(_), .. }) => return Sent::DONE,
            409 | 422 if is_on_pod => return Sent::DONE,
            _ => {}
        }
        if tries == MAX_TRIES {
            tracing::warn!("a write for `{}` fails: {}", what.escape_debug(), failure.message);
        }
        // Nothing would write these again, and a quota or a webhook that refuses them may relent.
        let must_land = matches!(
            write,
            Write::Record { .. }
                | Write::Info { content: Some(_), .. }
                | Write::Hold { is_held: false, .. }
        );
        // An API server that has just started refuses all until it has read the roles.
        if tries < MAX_TRIES || failure.is_passing() || must_land {
            Sent::Again
        } else {
            Sent::DONE
        }
    }

    /// Returns the answer's text. The API server gives the request up before another process can lead.
    async fn call(&self, verb: Verb<'_>, path: &str) -> Result<String, Failure> {
        let time = self
            .tenure
            .time_for_request()
            .ok_or_else(|| Failure::silence("the Lease has run out"))?;
        let time = time.min(PATIENCE);
        let (method, kind, body) = match verb {
            Verb::Get => ("GET", "json", None),
            Verb::Post(body) => ("POST", "json", Some(body)),
            Verb::Put(body) => ("PUT", "json", Some(body)),
            Verb::Delete(body) => ("DELETE", "json", Some(body)),
            Verb::Merge(body) => ("PATCH", "merge-patch+json", Some(body)),
            Verb::StrategicMerge(body) => ("PATCH", "strategic-merge-patch+json", Some(body)),
            Verb::Apply(body) => ("PATCH", "apply-patch+yaml", Some(body)),
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{path}{separator}timeout={}ms", time.as_millis()))
            .header(http::header::CONTENT_TYPE, format!("application/{kind}"))
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
        within(time, self.client.request_text(request.map_err(kube::Error::HttpError)?)).await
    }

    async fn write(&self, verb: Verb<'_>, path: &str) -> Result<(), Failure> {
        self.call(verb, path).await.map(drop)
    }

    async fn read(&self, verb: Verb<'_>, path: &str) -> Result<Value, Failure> {
        Ok(serde_json::from_str(&self.call(verb, path).await?).map_err(kube::Error::SerdeError)?)
    }

    /// `None` if it is gone, or another has its name.
    async fn find(&self, kind: Kind, target: &Target) -> Result<Option<Value>, Failure> {
        match self.read(Verb::Get, &path(kind, &target.key)).await {
            Err(failure) if failure.code() == 404 => Ok(None),
            found => Ok(Some(found?).filter(|object| object["metadata"]["uid"] == target.uid)),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
