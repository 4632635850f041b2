//! Each node's evidence and verdict, and the trust that it shows to new work.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_claims::Claims;
use rustc_hash::FxHashMap;

use super::{AppraisalRequest, PREFIX, Subject, Trust, Verdict};
use crate::constraint::check_value;
use crate::error::one_line;
use crate::ids::{NodeId, RequestId, TrustId};
use crate::{Decision, Scheduler, Time};

/// A verdict that the host has accepted.
pub(super) struct Judgement {
    pub(super) class: TrustId,
    /// `None` for a verdict that grants nothing, which stands until the next.
    pub(super) expires: Option<Time>,
    reason: String,
}

/// Why a node's last verdict admits no new work.
pub(super) enum Doubt {
    /// It is a replaced policy's, and the new one has not answered.
    NewPolicy,
    Fault(String),
}

pub(super) struct Standing {
    evidence: Option<(Arc<Claims>, Time)>,
    asked: Option<RequestId>,
    pub(super) judgement: Option<Judgement>,
    pub(super) doubt: Option<Doubt>,
    pub(super) shown: TrustId,
    /// The class of its last verdict, while that admits no new work but running work may rest on it.
    pub(super) lingering: Option<TrustId>,
    timer: Option<Time>,
    /// Evidence from before then is stale.
    not_before: Time,
}

#[derive(Default)]
pub(crate) struct Verdicts {
    pub(super) nodes: Vec<Standing>,
    unasked: BTreeSet<NodeId>,
    requests: FxHashMap<RequestId, NodeId>,
    timers: BTreeSet<(Time, NodeId)>,
    /// Nodes whose runs may have ceased to qualify, or have come to again.
    pub(crate) to_review: BTreeSet<NodeId>,
    /// Until then expiry evicts nothing.
    pub(crate) amnesty: Time,
}

impl Verdicts {
    pub(crate) fn next_time(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(crate) fn shown(&self, node: NodeId) -> TrustId {
        self.nodes[node].shown
    }

    /// The class of a node's last verdict, in force or not.
    pub(crate) fn last(&self, node: NodeId) -> TrustId {
        self.nodes[node].judgement.as_ref().map_or(TrustId::UNKNOWN, |it| it.class)
    }

    /// The classes that must all admit new work, so that none starts beside work that it is kept from.
    pub(crate) fn classes(&self, node: NodeId) -> impl Iterator<Item = TrustId> + use<> {
        [self.nodes[node].shown].into_iter().chain(self.nodes[node].lingering)
    }

    /// Drops the question under way, and with it its answer.
    fn retract(&mut self, node: NodeId) {
        self.nodes[node].asked.take().and_then(|request| self.requests.remove(&request));
        self.unasked.remove(&node);
    }
}

impl Scheduler {
    /// Stores claims that were verified at `at`, for the trust policy to judge. The node's last
    /// verdict stands until then, unless the claims show that it has restarted. Claims that are
    /// older than the stored ones are ignored, and give false.
    pub fn submit_evidence(&mut self, node: NodeId, claims: Arc<Claims>, at: Time) -> bool {
        let (at, standing) = (at.min(self.now), &self.verdicts.nodes[node]);
        if at < standing.not_before {
            return false;
        }
        let boot = |claims: &Claims| (claims.resets, claims.restarts);
        if standing.evidence.as_ref().is_some_and(|(old, _)| boot(old) != boot(&claims)) {
            self.forget_evidence(node);
        }
        self.verdicts.retract(node);
        let standing = &mut self.verdicts.nodes[node];
        (standing.evidence, standing.not_before) = (Some((claims, at)), at);
        self.verdicts.unasked.insert(node);
        true
    }

    /// Drops a node's evidence and verdict, and evicts at once the tasks that relied on them. No
    /// evidence from before now counts any more.
    pub fn forget_evidence(&mut self, node: NodeId) {
        self.verdicts.nodes[node].not_before = self.now;
        if self.verdicts.nodes[node].evidence.take().is_some() {
            self.verdicts.retract(node);
            self.replace_judgement(node, None);
            self.disqualify_runs(node);
        }
    }

    /// Takes the policy's verdict, or the cause of its failure. An answer about evidence that has
    /// been replaced, or from a policy that has, is dropped.
    pub fn answer_appraisal(&mut self, request: RequestId, answer: Result<Verdict, String>) {
        let Some(&node) = self.verdicts.requests.get(&request) else { return };
        self.verdicts.retract(node);
        self.judge(node, answer);
    }

    /// The verdict is on this evidence or earlier, and its lifetime counts from `at`.
    pub(crate) fn resume_standing(
        &mut self,
        node: NodeId,
        claims: Arc<Claims>,
        at: Time,
        verdict: Option<Verdict>,
        is_current: bool,
    ) {
        // Without its evidence, the verdict would have no time from which to expire.
        if !self.submit_evidence(node, claims, at) {
            return;
        }
        let is_settled = is_current && verdict.is_some();
        if let Some(verdict) = verdict {
            self.verdicts.retract(node);
            self.judge(node, Ok(verdict));
        }
        if !is_settled {
            self.doubt_verdict(node);
        }
    }

    /// When work must leave that rests on a verdict which expires at `expires`.
    pub(super) fn grace_end(&self, expires: Time) -> Time {
        (expires + self.settings.trust_grace).max(self.verdicts.amnesty)
    }

    fn judge(&mut self, node: NodeId, answer: Result<Verdict, String>) {
        match answer.and_then(|verdict| Ok((self.check_verdict(&verdict)?, verdict))) {
            Ok((trust, Verdict { lifetime, reason, .. })) => {
                let (class, is_new) = self.trust_classes.acquire(trust);
                self.admissions.new_classes.extend(is_new.then_some(class));
                let at = self.verdicts.nodes[node].evidence.as_ref().map(|(_, at)| *at);
                let expires = at.filter(|_| class != TrustId::UNTRUSTED).map(|at| at + lifetime);
                self.replace_judgement(
                    node,
                    Some(Judgement { class, expires, reason: one_line(&reason) }),
                );
            }
            Err(cause) => {
                self.verdicts.nodes[node].doubt = Some(Doubt::Fault(one_line(&cause)));
                self.decisions.push(Decision::TrustFault { node: Some(node), cause });
                self.verdicts.to_review.insert(node);
                self.show_trust(node);
            }
        }
    }

    /// Whether an answer to this request would still count.
    pub fn awaits_appraisal(&self, request: RequestId) -> bool {
        self.verdicts.requests.contains_key(&request)
    }

    /// The trust that a node shows to new work.
    pub fn trust(&self, node: NodeId) -> &Trust {
        &self.trust_classes[self.verdicts.shown(node)].trust
    }

    /// Why a node has that trust: its verdict's reason, or why no verdict is in force.
    pub fn trust_reason(&self, node: NodeId) -> String {
        match &self.verdicts.nodes[node] {
            _ if !self.admissions.has_policy() => "there is no trust policy".into(),
            Standing { evidence: None, .. } => "it has not attested".into(),
            Standing { doubt: Some(Doubt::Fault(cause)), .. } => {
                format!("the trust policy has failed on its evidence: {cause}")
            }
            Standing { doubt: None, judgement: Some(judgement), shown, .. } => {
                match judgement.expires.filter(|_| *shown == TrustId::EXPIRED) {
                    Some(time) => format!("its verdict ran out at {time}"),
                    None => judgement.reason.clone(),
                }
            }
            _ => "its evidence awaits the trust policy".into(),
        }
    }

    /// For the node that has just been added.
    pub(crate) fn add_standing(&mut self, node: NodeId) {
        let shown = TrustId::UNKNOWN;
        let (evidence, asked, judgement, doubt, lingering, timer, not_before) = Default::default();
        self.verdicts.nodes.push(Standing {
            evidence,
            asked,
            judgement,
            doubt,
            shown,
            lingering,
            timer,
            not_before,
        });
        self.trust_classes.move_node(node, [None; 2], [Some(shown), None]);
        for (key, value) in self.trust_classes[shown].trust.entries() {
            let key = self.attributes.intern(&key);
            self.attributes.set(node, key, Some(&value));
        }
    }

    pub(super) fn doubt_verdict(&mut self, node: NodeId) {
        self.verdicts.to_review.insert(node);
        if self.verdicts.nodes[node].evidence.is_some() {
            self.verdicts.retract(node);
            self.verdicts.unasked.insert(node);
            self.verdicts.nodes[node].doubt = Some(Doubt::NewPolicy);
            self.show_trust(node);
        }
    }

    pub(super) fn ask_for_appraisals(&mut self) -> bool {
        let unasked = std::mem::take(&mut self.verdicts.unasked);
        for &node in &unasked {
            let Some((claims, at)) = self.verdicts.nodes[node].evidence.clone() else { continue };
            let id = RequestId(self.serial());
            self.verdicts.nodes[node].asked = Some(id);
            self.verdicts.requests.insert(id, node);
            let own = self
                .attributes
                .of(node)
                .filter(|(key, _)| *key != "node" && !key.starts_with(PREFIX));
            let mut attributes: Vec<_> =
                own.map(|(key, value)| (key.into(), value.into())).collect();
            attributes.sort_unstable();
            let name = self.node_name(node).to_owned();
            let request =
                AppraisalRequest { id, node, subject: Subject { name, attributes, claims, at } };
            self.decisions.push(Decision::Appraise(Box::new(request)));
        }
        !unasked.is_empty()
    }

    pub(super) fn expire_verdicts(&mut self) {
        while let Some(&(_, node)) =
            self.verdicts.timers.first().filter(|(time, _)| *time <= self.now)
        {
            self.verdicts.to_review.insert(node);
            self.show_trust(node);
        }
    }

    fn check_verdict(&self, verdict: &Verdict) -> Result<Trust, String> {
        let trust = verdict.check()?;
        let typed = |(key, value): (String, String)| {
            check_value(&key, &value, self.attributes.declared(&key))
        };
        trust.entries().try_for_each(typed).map_err(|error| error.to_string())?;
        Ok(trust)
    }

    fn replace_judgement(&mut self, node: NodeId, judgement: Option<Judgement>) {
        let standing = &mut self.verdicts.nodes[node];
        let (shown, was_in_doubt) = (standing.shown, standing.doubt.take().is_some());
        let old = std::mem::replace(&mut standing.judgement, judgement);
        self.show_trust(node);
        // Most verdicts only renew the last, which must cost next to nothing.
        let now_shown = self.verdicts.shown(node);
        if was_in_doubt || shown != now_shown || now_shown == TrustId::EXPIRED {
            self.verdicts.to_review.insert(node);
        }
        if let Some(Judgement { class, .. }) = old
            && self.trust_classes.release(class)
        {
            self.admissions.forget_class(class);
        }
    }

    /// Brings a node's `trust.*`, its admissions and its timer into line with its verdict and the time.
    fn show_trust(&mut self, node: NodeId) {
        let judgement = self.verdicts.nodes[node].judgement.as_ref();
        let (class, expires) = judgement.map(|it| (it.class, it.expires)).unzip();
        let times = expires.flatten().into_iter().flat_map(|it| [it, self.grace_end(it)]);
        let timer = times.filter(|time| *time > self.now).min();
        let Verdicts { nodes, timers, .. } = &mut self.verdicts;
        let standing = &mut nodes[node];
        std::mem::replace(&mut standing.timer, timer)
            .inspect(|old| _ = timers.remove(&(*old, node)));
        timers.extend(timer.map(|time| (time, node)));

        let shown = match class {
            _ if expires.flatten().is_some_and(|time| time <= self.now) => TrustId::EXPIRED,
            Some(class) if standing.doubt.is_none() || class == TrustId::UNTRUSTED => class,
            _ => TrustId::UNKNOWN,
        };
        let before = [Some(standing.shown), standing.lingering];
        (standing.shown, standing.lingering) =
            (shown, class.filter(|it| *it != shown && timer.is_some()));
        let after = [Some(shown), standing.lingering];
        if before == after {
            return;
        }
        self.trust_classes.move_node(node, before, after);
        match before[0].filter(|before| *before != shown) {
            Some(before) => self.rewrite_trust(node, before, shown),
            None => self.change_attributes(node, |_| ()),
        }
    }

    fn rewrite_trust(&mut self, node: NodeId, before: TrustId, shown: TrustId) {
        let (old, trust) =
            (self.trust_classes[before].trust.clone(), self.trust_classes[shown].trust.clone());
        let removed = old.entries().map(|(key, _)| (key, None));
        let changes = removed.chain(trust.entries().map(|(key, value)| (key, Some(value))));
        self.change_attributes(node, |attributes| {
            for (key, value) in changes {
                let key = attributes.intern(&key);
                attributes.set(node, key, value.as_deref());
            }
        });
        let reason = self.trust_reason(node);
        self.decisions.push(Decision::TrustChanged { node, trust, reason });
    }
}
