//! Each node's evidence and verdict, and the trust that it shows to new work.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_claims::Claims;
use rustc_hash::FxHashMap;

use super::{AppraisalRequest, Subject, Trust, TrustKeeper, Verdict};
use crate::api::trust::PREFIX;
use crate::api::{Decision, Time, one_line};
use crate::change::{Change, Changes};
use crate::ids::{NodeId, RequestId, RequestIds, TrustId};
use crate::world::World;

/// A verdict that the host has accepted.
pub(super) struct Judgement {
    class: TrustId,
    /// `None` for a verdict that grants nothing, which stands until the next.
    pub(super) expires: Option<Time>,
    reason: String,
}

/// Why a node's last verdict admits no new work.
pub(super) enum Doubt {
    /// The verdict is a replaced policy's, and the new one has not answered.
    NewPolicy,
    Fault(String),
}

pub(super) struct NodeTrust {
    evidence: Option<(Arc<Claims>, Time)>,
    pub(super) has_been_judged_by_evidence: bool,
    /// Evidence from before then is stale.
    not_before: Time,
    asked: Option<RequestId>,
    pub(super) judgement: Option<Judgement>,
    pub(super) doubt: Option<Doubt>,
    pub(super) shown: TrustId,
    /// The class of its last verdict, while that admits no new work but running work may rest on it.
    pub(super) lingering: Option<TrustId>,
    /// Its entry in [`Verdicts::timers`].
    timer: Option<Time>,
}

impl NodeTrust {
    /// The classes that must all admit new work, so that none starts beside work that it is kept from.
    pub(super) fn classes(&self) -> impl Iterator<Item = TrustId> + use<> {
        [self.shown].into_iter().chain(self.lingering)
    }

    /// Whether running work may rest on a verdict that the policy has yet to replace. A verdict on
    /// labels alone is not kept over a restart, so work may rest on one that is not known.
    pub(super) fn is_in_doubt(&self) -> bool {
        match self.doubt {
            _ if self.lingering.is_some() => true,
            Some(Doubt::NewPolicy) => true,
            Some(Doubt::Fault(_)) => self.evidence.is_none(),
            None => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Verdicts {
    pub(super) nodes: Vec<NodeTrust>,
    unasked: BTreeSet<NodeId>,
    requests: FxHashMap<RequestId, NodeId>,
    /// When each node's verdict expires, or the grace after that ends.
    timers: BTreeSet<(Time, NodeId)>,
    /// No verdict's expiry evicts anything before then.
    expiry_evicts_from: Time,
}

impl Verdicts {
    /// Drops the question under way, and with it its answer.
    fn retract(&mut self, node: NodeId) {
        if let Some(request) = self.nodes[node].asked.take() {
            self.requests.remove(&request);
        }
        self.unasked.remove(&node);
    }

    fn set_timer(&mut self, node: NodeId, timer: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.nodes[node].timer, timer) {
            self.timers.remove(&(old, node));
        }
        if let Some(new) = timer {
            self.timers.insert((new, node));
        }
    }

    /// When work must leave that rests on a verdict which expires at `expires`.
    pub(super) fn grace_end(&self, world: &World, expires: Time) -> Time {
        (expires + world.settings().trust_grace).max(self.expiry_evicts_from)
    }
}

impl TrustKeeper {
    /// For a node that the world has just added. One with a reused id has lost its evidence already.
    pub(crate) fn add_node(&mut self, node: NodeId) {
        if let Some(reused) = self.verdicts.nodes.get_mut(node.index()) {
            reused.has_been_judged_by_evidence = false;
            return;
        }
        self.verdicts.nodes.push(NodeTrust {
            evidence: None,
            has_been_judged_by_evidence: false,
            not_before: Time::ZERO,
            asked: None,
            judgement: None,
            doubt: None,
            shown: TrustId::UNKNOWN,
            lingering: None,
            timer: None,
        });
        self.classes.add_node(TrustId::UNKNOWN, node);
    }

    /// When a verdict next expires, the grace after that ends, or the wait for evidence does.
    pub(crate) fn next_time(&self) -> Option<Time> {
        let of_verdict = self.verdicts.timers.first().map(|(time, _)| *time);
        let of_wait = self.awaited.first().map(|_| self.awaits_evidence_until);
        of_verdict.into_iter().chain(of_wait).min().filter(|time| *time < Time::NEVER)
    }

    pub(crate) fn put_off_expiry_evictions(&mut self, until: Time) {
        self.verdicts.expiry_evicts_from = until;
    }

    /// The trust that a node shows to new work.
    pub(crate) fn shown(&self, node: NodeId) -> &Arc<Trust> {
        &self.classes[self.verdicts.nodes[node].shown].trust
    }

    /// The trust of a node's last verdict, in force or not.
    pub(crate) fn last_judged(&self, node: NodeId) -> &Arc<Trust> {
        let judgement = self.verdicts.nodes[node].judgement.as_ref();
        &self.classes[judgement.map_or(TrustId::UNKNOWN, |judgement| judgement.class)].trust
    }

    /// Why a node shows the trust that it does.
    pub(crate) fn reason(&self, node: NodeId) -> String {
        let own = &self.verdicts.nodes[node];
        if !self.has_policy {
            return "there is no trust policy".into();
        }
        if !self.is_to_be_judged(node) {
            return "it has not attested".into();
        }
        match (&own.doubt, &own.judgement) {
            (Some(Doubt::Fault(cause)), _) if own.evidence.is_none() => {
                format!("the trust policy has failed on its labels: {cause}")
            }
            (Some(Doubt::Fault(cause)), _) => {
                format!("the trust policy has failed on its evidence: {cause}")
            }
            (None, Some(Judgement { expires: Some(time), .. }))
                if own.shown == TrustId::EXPIRED =>
            {
                format!("its verdict ran out at {time}")
            }
            (None, Some(judgement)) => judgement.reason.clone(),
            _ if own.evidence.is_none() => "it awaits the trust policy".into(),
            _ => "its evidence awaits the trust policy".into(),
        }
    }

    fn is_to_be_judged(&self, node: NodeId) -> bool {
        self.reads_labels || self.verdicts.nodes[node].evidence.is_some()
    }

    /// The node's last verdict stands until the policy has answered.
    fn judge_again(&mut self, node: NodeId) {
        if self.is_to_be_judged(node) {
            self.verdicts.retract(node);
            self.verdicts.unasked.insert(node);
        }
    }

    pub(crate) fn note_new_labels(&mut self, node: NodeId) {
        if self.reads_labels {
            self.judge_again(node);
        }
    }

    pub(crate) fn note_new_data(&mut self, world: &World) {
        if self.reads_data {
            for node in world.node_ids() {
                self.judge_again(node);
            }
        }
    }

    /// For a node that has been removed, or is no longer to be judged.
    pub(crate) fn forget_verdict(&mut self, world: &World, node: NodeId) -> Changes {
        self.verdicts.retract(node);
        self.replace_judgement(world, node, None)
    }

    pub(crate) fn is_stale(&self, node: NodeId, at: Time) -> bool {
        at < self.verdicts.nodes[node].not_before
    }

    /// Whether `claims` are of another boot than the stored ones.
    pub(crate) fn has_restarted(&self, node: NodeId, claims: &Claims) -> bool {
        let stored = self.verdicts.nodes[node].evidence.as_ref();
        stored
            .is_some_and(|(old, _)| old.resets != claims.resets || old.restarts != claims.restarts)
    }

    /// The node's last verdict stands until the policy has judged these claims.
    pub(crate) fn store_evidence(&mut self, node: NodeId, claims: Arc<Claims>, at: Time) {
        self.verdicts.retract(node);
        self.verdicts.nodes[node].evidence = Some((claims, at));
        self.verdicts.nodes[node].not_before = at;
        self.verdicts.unasked.insert(node);
    }

    /// Drops a node's evidence and verdict. Returns `None` if it had none.
    pub(crate) fn forget_evidence(&mut self, world: &World, node: NodeId) -> Option<Changes> {
        self.verdicts.nodes[node].not_before = world.now();
        self.verdicts.nodes[node].evidence.take()?;
        let changes = self.forget_verdict(world, node);
        self.judge_again(node);
        Some(changes)
    }

    /// Has a node judged again. Until then its verdict admits no new work.
    pub(crate) fn doubt_verdict(&mut self, world: &World, node: NodeId) -> Changes {
        self.to_review.insert(node);
        if !world.has_node(node) || !self.is_to_be_judged(node) {
            return self.forget_verdict(world, node);
        }
        self.judge_again(node);
        self.verdicts.nodes[node].doubt = Some(Doubt::NewPolicy);
        self.show_trust(world, node)
    }

    pub(crate) fn ask_for_appraisals(
        &mut self,
        world: &World,
        requests: &mut RequestIds,
    ) -> Changes {
        let mut changes = Changes::default();
        while let Some(node) = self.verdicts.unasked.pop_first() {
            let own = &mut self.verdicts.nodes[node];
            let lacks_evidence = own.evidence.is_none();
            let (claims, at) = own.evidence.clone().unwrap_or((Arc::default(), world.now()));
            let id = requests.next();
            own.asked = Some(id);
            self.verdicts.requests.insert(id, node);

            let mut attributes = Vec::new();
            for (key, value) in world.attributes().of(node) {
                if key != "node" && !key.starts_with(PREFIX) {
                    attributes.push((key.to_owned(), value.to_owned()));
                }
            }
            attributes.sort_unstable();
            let subject = Subject {
                name: world.node_name(node).to_owned(),
                attributes,
                claims,
                at: world.to_unix(at),
                lacks_evidence,
                data: if self.reads_data { world.data_for_policy() } else { Vec::new() },
            };
            changes.decide(Decision::Appraise(Box::new(AppraisalRequest { id, node, subject })));
        }
        changes
    }

    /// The node that an open request is about.
    pub(crate) fn appraised_node(&self, request: RequestId) -> Option<NodeId> {
        self.verdicts.requests.get(&request).copied()
    }

    /// Takes the verdict on a node, or the cause of the policy's failure.
    pub(crate) fn judge(
        &mut self,
        world: &World,
        node: NodeId,
        answer: Result<Verdict, String>,
    ) -> Changes {
        self.verdicts.retract(node);
        if self.verdicts.nodes[node].evidence.is_some() {
            self.verdicts.nodes[node].has_been_judged_by_evidence = true;
            self.to_review.extend(self.awaited.take(&node));
        }
        let (trust, verdict) = match answer
            .and_then(|verdict| Ok((check_verdict(world, &verdict)?, verdict)))
        {
            Ok(checked) => checked,
            Err(cause) => {
                self.verdicts.nodes[node].doubt = Some(Doubt::Fault(one_line(&cause)));
                self.to_review.insert(node);
                let mut changes = Changes::from(Decision::TrustFault { node: Some(node), cause });
                changes.append(self.show_trust(world, node));
                return changes;
            }
        };
        let (class, is_new) = self.classes.acquire(trust);
        if is_new {
            self.admissions.add_class(class);
        }
        let expires = match &self.verdicts.nodes[node].evidence {
            _ if class == TrustId::UNTRUSTED => None,
            Some((_, at)) => Some(*at + verdict.lifetime),
            // Labels do not age. The node is judged again when they change.
            None => Some(Time::NEVER),
        };
        let judgement = Judgement { class, expires, reason: one_line(&verdict.reason) };
        self.replace_judgement(world, node, Some(judgement))
    }

    pub(crate) fn expire_verdicts(&mut self, world: &World) -> Changes {
        let mut changes = Changes::default();
        while let Some(&(time, node)) = self.verdicts.timers.first()
            && time <= world.now()
        {
            self.to_review.insert(node);
            changes.append(self.show_trust(world, node));
        }
        changes
    }

    fn replace_judgement(
        &mut self,
        world: &World,
        node: NodeId,
        judgement: Option<Judgement>,
    ) -> Changes {
        let own = &mut self.verdicts.nodes[node];
        let shown_before = own.shown;
        let was_in_doubt = own.doubt.take().is_some();
        let old = std::mem::replace(&mut own.judgement, judgement);
        let changes = self.show_trust(world, node);
        // Most verdicts only renew the last, which must cost next to nothing.
        let shown = self.verdicts.nodes[node].shown;
        if was_in_doubt || shown != shown_before || shown == TrustId::EXPIRED {
            self.to_review.insert(node);
        }
        if let Some(old) = old
            && self.classes.release(old.class)
        {
            self.admissions.forget_class(old.class);
        }
        changes
    }

    /// Brings what a node shows, and its timer, into line with its verdict and the time.
    fn show_trust(&mut self, world: &World, node: NodeId) -> Changes {
        let now = world.now();
        let judgement = self.verdicts.nodes[node].judgement.as_ref();
        let judged = judgement.map(|judgement| judgement.class);
        let expires = judgement.and_then(|judgement| judgement.expires);
        let times =
            expires.into_iter().flat_map(|time| [time, self.verdicts.grace_end(world, time)]);
        let timer = times.filter(|time| *time > now).min();
        self.verdicts.set_timer(node, timer);

        let own = &mut self.verdicts.nodes[node];
        let shown = match judged {
            _ if expires.is_some_and(|time| time <= now) => TrustId::EXPIRED,
            Some(class) if own.doubt.is_none() || class == TrustId::UNTRUSTED => class,
            _ => TrustId::UNKNOWN,
        };
        let lingering = judged.filter(|class| *class != shown && timer.is_some());
        let mut changes = Changes::default();
        if shown == own.shown && lingering == own.lingering {
            return changes;
        }
        for class in own.classes() {
            self.classes.remove_node(class, node);
        }
        let shown_before = std::mem::replace(&mut own.shown, shown);
        own.lingering = lingering;
        for class in own.classes() {
            self.classes.add_node(class, node);
        }

        if shown == shown_before {
            changes.push(Change::TrustShown(node, Vec::new()));
            return changes;
        }
        let trust = self.classes[shown].trust.clone();
        let removed = self.classes[shown_before].trust.entries().map(|(key, _)| (key, None));
        let added = trust.entries().map(|(key, value)| (key, Some(value)));
        changes.push(Change::TrustShown(node, removed.chain(added).collect()));
        changes.decide(Decision::TrustChanged { node, trust, reason: self.reason(node) });
        changes
    }
}

fn check_verdict(world: &World, verdict: &Verdict) -> Result<Trust, String> {
    let trust = verdict.check()?;
    for (key, value) in trust.entries() {
        world.check_value(&key, &value).map_err(|error| error.to_string())?;
    }
    Ok(trust)
}
