//! Leader election. Of the processes with one scheduler's name, only the Lease's holder may write.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use heddle_scenario::Diagnostic;
use k8s_openapi::api::coordination::v1::{self as api, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;

use super::{Failure, Subject, Target, within};

/// When this process last renewed the Lease, and for how long.
#[derive(Clone, Default)]
pub(crate) struct Tenure(Arc<Mutex<Option<(Instant, Duration)>>>);

impl Tenure {
    pub(crate) fn is_valid(&self) -> bool {
        self.time_for_request().is_some()
    }

    /// How long a request may take that is sent now. None is sent in the last third of the Lease.
    pub(super) fn time_for_request(&self) -> Option<Duration> {
        let (renewed, duration) = (*self.0.lock().expect("no holder panics"))?;
        duration.checked_sub(renewed.elapsed()).filter(|left| *left > duration / 3)
    }

    fn set(&self, renewal: Option<(Instant, Duration)>) {
        *self.0.lock().expect("no holder panics") = renewal;
    }
}

pub(crate) struct Lease {
    api: Api<api::Lease>,
    name: String,
    identity: String,
    duration: Duration,
    pub(crate) tenure: Tenure,
    uid: String,
    /// Another's hold, and when it was first seen so. Clocks differ, so the times in it are not read.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Lease {
    pub(crate) fn new(
        api: Api<api::Lease>,
        name: &str,
        identity: &str,
        duration: Duration,
    ) -> Self {
        Self {
            api,
            name: name.into(),
            identity: identity.into(),
            duration,
            tenure: Tenure::default(),
            uid: String::new(),
            seen: None,
        }
    }

    pub(crate) fn subject(&self, namespace: &str) -> Subject {
        let target =
            Target { key: format!("{namespace}/{}", self.name).into(), uid: self.uid.clone() };
        Subject { api_version: "coordination.k8s.io/v1", kind: "Lease", target }
    }

    async fn pause(&self) {
        tokio::time::sleep(self.duration * 2 / 15).await;
    }

    pub(crate) async fn acquire(&mut self) -> Result<(), Diagnostic> {
        let mut leader = None;
        loop {
            match self.try_to_hold(true).await {
                Ok(None) => return Ok(()),
                Ok(other) if other == leader => {}
                Ok(other) => {
                    tracing::info!(
                        "standing by, since `{}` leads",
                        other.as_deref().unwrap_or_default().escape_debug()
                    );
                    leader = other;
                }
                Err(it) if it.code() == 409 => {}
                Err(it) if leader.is_some() || it.is_passing() => {
                    tracing::warn!("cannot read the Lease: {}", it.message)
                }
                Err(it) => {
                    return Err(Diagnostic::new(format!(
                        "cannot take the Lease `{}`: {}",
                        self.name, it.message
                    )));
                }
            }
            self.pause().await;
        }
    }

    /// Renews it until another has held it. While the API server is away, the tenure runs out but this goes on.
    pub(crate) async fn keep(&mut self) -> Diagnostic {
        loop {
            self.pause().await;
            match self.try_to_hold(false).await {
                Ok(None) => {}
                Ok(Some(_)) => {
                    self.tenure.set(None);
                    return Diagnostic::new(
                        "another process has taken the Lease, so this one ends",
                    );
                }
                Err(it) => tracing::warn!("cannot renew the Lease: {}", it.message),
            }
        }
    }

    /// Ends the tenure. If `drained` then says that no write is under way, it spares the next leader its wait.
    pub(crate) async fn release(&mut self, drained: impl Future<Output = bool>) {
        self.tenure.set(None);
        let release = async {
            let mut lease = self.api.get(&self.name).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|it| *it == self.identity)?;
            self.api.replace(&self.name, &PostParams::default(), &lease).await.ok()
        };
        if drained.await {
            _ = tokio::time::timeout(self.duration / 3, release).await;
        }
    }

    /// Returns the holder, unless that is this process now.
    async fn try_to_hold(&mut self, may_take_over: bool) -> Result<Option<String>, Failure> {
        let began = Instant::now();
        // Short enough to try again on a new connection before the Lease runs out.
        let patience = (self.duration / 3).max(Duration::from_secs(2));
        let mut lease = within(patience, self.api.get_opt(&self.name)).await?.unwrap_or_default();
        let (is_new, spec) = (
            lease.metadata.name.replace(self.name.clone()).is_none(),
            lease.spec.get_or_insert_default(),
        );
        let (holder, now) =
            (spec.holder_identity.clone().unwrap_or_default(), MicroTime(Timestamp::now()));
        if holder != self.identity {
            self.seen.take_if(|(seen, _)| seen != spec);
            let (_, since) = self.seen.get_or_insert_with(|| (spec.clone(), Instant::now()));
            let lasts =
                Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
            if !may_take_over || (!holder.is_empty() && since.elapsed() < lasts) {
                return Ok(Some(holder));
            }
            (spec.holder_identity, spec.acquire_time) =
                (Some(self.identity.clone()), Some(now.clone()));
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        spec.renew_time = Some(now);
        // Both fail if another has written since the read.
        let params = PostParams::default();
        let held = match is_new {
            true => within(patience, self.api.create(&params, &lease)).await?,
            false => within(patience, self.api.replace(&self.name, &params, &lease)).await?,
        };
        self.uid = held.metadata.uid.unwrap_or_default();
        self.tenure.set(Some((began, self.duration)));
        Ok(None)
    }
}
