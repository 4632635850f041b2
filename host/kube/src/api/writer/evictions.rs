//! Evictions, and deletions in their place.

use futures_util::{StreamExt, TryStreamExt, stream};
use heddle_core::Time;
use heddle_server::embed::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{self as meta, LabelSelector};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{MAX_TRIES, Sent, Verb, Writer, items, path};
use crate::api::{Event, Failure, Member, Outcome, Subject, Target};
use crate::object::{Kind, Selector, collection, eviction_marks, split};

/// How many evictions of one gang are tried at once.
const TRIAL_WIDTH: usize = 8;

const ADVICE: &str = "Heddle may evict this Job's pods, and each eviction uses up one of its retries. To prevent that, add \
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]} and restartPolicy: Never";

/// Why an eviction is refused. `None` if it may well work later.
fn refusal(failure: Failure, tries: u32) -> Option<String> {
    let causes = failure.status.iter().flat_map(|it| &it.details).flat_map(|it| &it.causes);
    if let Some(budget) = causes.into_iter().find(|cause| cause.reason == "DisruptionBudget") {
        return Some(heddle_scenario::printable(&budget.message));
    }
    // A webhook, such as KubeVirt's, answers as a budget does.
    let is_an_answer = failure.code() == 429 || (failure.code() != 0 && tries >= MAX_TRIES);
    (is_an_answer && !failure.is_overload()).then_some(failure.message)
}

impl Writer {
    pub(super) async fn mark(
        &self,
        pod: &Target,
        eviction: Option<Eviction>,
        blocked_since: Option<Time>,
    ) -> Result<(), Failure> {
        let marks = eviction_marks(eviction, blocked_since);
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": marks}});
        self.write(Verb::Merge(&patch), &path(Kind::Pod, &pod.key)).await
    }

    /// Returns whether the pod was still there.
    async fn post_eviction(&self, pod: &Target, is_dry_run: bool) -> Result<bool, Failure> {
        let body = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"name": split(&pod.key).1},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        let query = if is_dry_run { "?dryRun=All" } else { "" };
        match self
            .write(Verb::Post(&body), &format!("{}/eviction{query}", path(Kind::Pod, &pod.key)))
            .await
        {
            Err(failure) if failure.code() == 404 => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub(super) async fn evict(
        &self,
        pod: &Target,
        eviction: Eviction,
        blocked_since: Option<Time>,
        tries: u32,
    ) -> Sent {
        // The mark only spares a restart a second plan, so the eviction goes ahead without it.
        _ = self.mark(pod, Some(eviction), blocked_since).await;
        match self.post_eviction(pod, false).await.map_err(|failure| refusal(failure, tries)) {
            Ok(true) => Sent::with(pod, Outcome::Evicted(eviction.reason)),
            Ok(false) => Sent::DONE,
            Err(Some(cause)) => Sent::with(pod, Outcome::EvictionRefused(cause)),
            Err(None) => Sent::Again,
        }
    }

    pub(super) async fn try_evictions(&self, members: &[Member], tries: u32) -> Sent {
        let mut cause = match self.short_budget(members).await {
            Err(failure) if failure.is_passing() => return Sent::Again,
            // Without the right to read budgets, the dry runs are all that Heddle has.
            outcome => outcome.ok().flatten(),
        };
        if cause.is_none() {
            let trials =
                stream::iter(0..members.len()).map(|at| self.post_eviction(&members[at].pod, true));
            let outcome = trials.buffer_unordered(TRIAL_WIDTH).try_for_each(async |_| Ok(())).await;
            match outcome.map_err(|failure| refusal(failure, tries)) {
                Ok(()) => {}
                Err(None) => return Sent::Again,
                Err(refused) => cause = refused,
            }
        }
        let outcome = || cause.clone().map_or(Outcome::MayBeEvicted, Outcome::EvictionRefused);
        Sent::Done(members.iter().map(|member| (member.pod.clone(), outcome())).collect())
    }

    /// A budget that would let each go by itself, but not all.
    async fn short_budget(&self, members: &[Member]) -> Result<Option<String>, Failure> {
        let budgets = collection("policy/v1", split(&members[0].pod.key).0, "poddisruptionbudgets");
        for budget in items(&self.read(Verb::Get, &budgets).await?["items"]) {
            let Ok(Some(selector)) =
                Option::<LabelSelector>::deserialize(&budget["spec"]["selector"])
            else {
                continue;
            };
            let selector = Selector::of(&selector);
            let covered =
                members.iter().filter(|it| it.is_ready && selector.matches(&it.labels)).count();
            let allowed = budget["status"]["disruptionsAllowed"].as_u64().unwrap_or(0);
            if covered as u64 > allowed {
                let name = budget["metadata"]["name"].as_str().unwrap_or_default();
                return Ok(Some(format!(
                    "The disruption budget {name} allows {allowed} evictions, and its gang needs {covered} at once"
                )));
            }
        }
        Ok(None)
    }

    pub(super) async fn delete(
        &self,
        pod: &Target,
        eviction: Eviction,
        seconds: u32,
        tries: u32,
    ) -> Sent {
        let options = json!({"gracePeriodSeconds": seconds, "preconditions": {"uid": pod.uid}});
        let own = path(Kind::Pod, &pod.key);
        let deletion = async {
            // The pod's author can keep the mark off, by filling its annotations.
            _ = self.mark(pod, Some(eviction), None).await;
            // Only a pod that will be deleted may get the condition, by which its Job does not count the failure.
            let mut trial = options.clone();
            trial["dryRun"] = json!(["All"]);
            self.write(Verb::Delete(&trial), &own).await?;
            let condition = json!({
                "type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler",
                "message": format!("{}: deleted after `force-after` ({})", self.scheduler, eviction.reason.code()),
                "lastTransitionTime": meta::Time(Timestamp::now()),
            });
            _ = self.patch_status(pod, json!({"conditions": [condition]})).await;
            self.write(Verb::Delete(&options), &own).await
        };
        match deletion.await {
            Ok(()) => Sent::with(pod, Outcome::Deleted),
            Err(failure) if matches!(failure.code(), 404 | 409) => Sent::DONE,
            Err(it) if it.is_overload() || (it.is_passing() && tries < MAX_TRIES) => Sent::Again,
            Err(failure) => Sent::with(pod, Outcome::DeletionRefused(failure.message)),
        }
    }

    /// Without the right to read the Job, Heddle cannot know that it needs no advice.
    pub(super) async fn advise(&self, job: &Subject, pod: &Target) -> Result<(), Failure> {
        let (namespace, name) = split(&job.target.key);
        let own = format!("{}/{name}", collection(job.api_version, namespace, "jobs"));
        let found = match self.read(Verb::Get, &own).await {
            Err(failure) if failure.code() == 403 => json!({}),
            found => found?,
        };
        let mut rules = items(&found["spec"]["podFailurePolicy"]["rules"]).iter();
        if rules.any(|rule| {
            items(&rule["onPodConditions"]).iter().any(|it| it["type"] == "DisruptionTarget")
        }) {
            return Ok(());
        }
        for subject in [job, &pod.clone().into()] {
            self.record_event(
                subject,
                &Event::warning("EvictionUsesRetry", "Evicting", ADVICE.into()),
            )
            .await?;
        }
        Ok(())
    }
}
