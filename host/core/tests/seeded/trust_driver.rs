//! Feeds the scheduler evidence, and plays a trust policy that is arbitrary, late and faulty.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use heddle_claims::Claims;
use heddle_core::Time;
use heddle_core::trust::{
    Admission, AdmissionRequest, AppraisalRequest, Candidate, State, Verdict,
};

use crate::driver::Driver;
use crate::generate::{QUEUES, chance, pick};
use crate::model::position;
use crate::trust::{Answer, Doubt, NodeTrust, plain_trust};

/// The things that a node can have booted. Claims carry one as their `firmware`.
const IMAGES: usize = 4;

#[derive(Default)]
pub(crate) struct TrustPolicy {
    /// By image. `None` is a fault.
    levels: [Option<u32>; IMAGES],
    sets_profile: bool,
    lifetime: Duration,
    /// By queue, the least and the most level.
    bounds: [(u32, u32); QUEUES.len()],
    loans_need: u32,
    hot_jobs_need: u32,
    /// The share of questions on which `admit` fails, in percent.
    faults: u32,
}

impl TrustPolicy {
    fn new(rng: &mut Rng) -> Self {
        let faults = pick(rng, &[0, 0, 0, 10, 100]);
        Self {
            levels: [(); IMAGES].map(|()| (!chance(rng, faults)).then(|| pick(rng, &[0, 1, 2, 2]))),
            sets_profile: rng.bool(),
            lifetime: Duration::from_secs(pick(rng, &[0, 10, 40, 100, 100, u64::MAX])),
            bounds: QUEUES.map(|_| pick(rng, &[(0, 9), (0, 9), (0, 9), (1, 9), (2, 9), (0, 0)])),
            loans_need: pick(rng, &[0, 0, 1]),
            hot_jobs_need: pick(rng, &[0, 0, 0, 1]),
            faults: pick(rng, &[0, faults]),
        }
    }
}

impl Driver {
    /// The first input under trust is not always a policy: evidence and work may come before it.
    pub(crate) fn trust_input(&mut self) {
        let rng = &mut self.generator.rng;
        let (first, kind) = (rng.usize(..self.model.nodes.len()), rng.u32(0..10));
        match kind {
            _ if kind == 0 || (kind < 7 && !self.model.admissions.has_policy) => {
                self.install_trust_policy()
            }
            1..4 => (0..self.model.nodes.len()).for_each(|node| self.attest(node)),
            _ => self.attest(first),
        }
    }

    fn install_trust_policy(&mut self) {
        self.trust_policy = TrustPolicy::new(&mut self.generator.rng);
        if let Some(terms) = &mut self.generator.terms {
            (self.model.classes, self.model.admissions.reads_labels) =
                (terms.classes(), terms.rng.bool());
        }
        if !self.model.admissions.has_policy || self.generator.terms.is_some() {
            // Waiting jobs are compiled anew for their users and classes.
            self.model.keep_graces(&[]);
        }
        self.model.admissions.has_policy = true;
        self.model.admissions.answers.clear();
        for node in &mut self.model.nodes {
            if node.trust.evidence.is_some() || self.model.admissions.reads_labels {
                (node.trust.asked, node.trust.doubt) = (None, Some(Doubt::NewPolicy));
                node.trust.is_verdict_current = false;
            } else {
                node.trust = NodeTrust::default();
            }
        }
        let interests = self.model.trust_interests();
        self.say(|_| format!("a new trust policy with {interests:?}"));
        self.scheduler.install_trust(&interests).unwrap();
    }

    fn attest(&mut self, node: usize) {
        let (rng, stored) = (&mut self.generator.rng, &self.model.nodes[node].trust.evidence);
        let mut claims = Claims::default();
        claims.firmware = if chance(rng, 80) { node % IMAGES } else { rng.usize(..IMAGES) } as u64;
        let has_rebooted = chance(rng, 5);
        claims.resets =
            stored.as_ref().map_or(0, |(claims, _)| claims.resets) + u32::from(has_rebooted);
        self.say(|_| {
            format!("n{node} attests to image {}, boot {}", claims.firmware, claims.resets)
        });
        if has_rebooted {
            self.note("reboot");
            self.model.lose_evidence(node);
        }
        let trust = &mut self.model.nodes[node].trust;
        let claims = Arc::new(claims);
        (trust.evidence, trust.asked) = (Some((claims.clone(), self.model.now)), None);
        trust.is_verdict_current = false;
        self.scheduler.submit_evidence(self.node_id(node), claims, self.model.now);
    }

    pub(crate) fn appraise(&mut self, request: &AppraisalRequest) {
        let (policy, subject) = (&self.trust_policy, &request.subject);
        let mut image = subject.claims.firmware as usize;
        if subject.lacks_evidence {
            image = usize::from(subject.attributes.contains(&("ssd".into(), "true".into())));
        }
        let verdict = policy.levels[image].map(|level| {
            let mut verdict = Verdict::default();
            (verdict.level, verdict.lifetime) = (level, policy.lifetime);
            verdict
                .attributes
                .extend(policy.sets_profile.then(|| ("profile".into(), format!("p{}", image % 2))));
            verdict
        });
        self.say(|_| format!("{:?} on {}: {verdict:?}", request.id, request.subject.name));
        let node = &mut self.model.nodes[request.node.index()].trust;
        match (node.asked.take_if(|id| *id == request.id), &verdict) {
            (None, _) => self.note("stale verdict"),
            (Some(_), None) => node.doubt = Some(Doubt::Fault),
            (Some(_), Some(verdict)) => {
                let mut trust =
                    plain_trust(if verdict.level == 0 { State::Untrusted } else { State::Trusted });
                (trust.level, trust.attributes) =
                    (verdict.level, verdict.attributes.iter().cloned().collect());
                let expires = node.evidence.as_ref().map(|(_, at)| *at + verdict.lifetime);
                let expires = expires.or(Some(Time::ZERO + Duration::MAX));
                let grants_something = verdict.level > 0 || !verdict.attributes.is_empty();
                (node.verdict, node.doubt) =
                    (Some((trust, expires.filter(|_| grants_something))), None);
                node.is_verdict_current = true;
            }
        }
        // A fault is a trap, or a verdict that the host must refuse.
        let mut invalid = Verdict::default();
        (invalid.level, invalid.attributes) = (9, vec![("state".into(), "trusted".into())]);
        let answer = verdict.or_else(|| self.generator.rng.bool().then_some(invalid));
        self.scheduler.answer_appraisal(request.id, answer.ok_or_else(|| "it trapped".into()));
    }

    pub(crate) fn admit(&mut self, request: &AdmissionRequest) {
        let AdmissionRequest { id, candidate: Candidate { workload, trust, borrowed, .. }, .. } =
            request;
        let policy = &self.trust_policy;
        let (least, most) = policy.bounds[position(&QUEUES, &workload.queue)];
        let least = least
            .max(if *borrowed { policy.loans_need } else { 0 })
            .max(if workload.job_tags.is_empty() { 0 } else { policy.hot_jobs_need });
        let (answer, admission) = match (least..=most).contains(&trust.level) {
            _ if chance(&mut self.generator.rng, policy.faults) => {
                (Answer::Failed, Err("it trapped".into()))
            }
            true => (Answer::Allowed, Ok(Admission::Allow)),
            false => (Answer::Denied, Ok(Admission::Deny("no".into()))),
        };
        self.say(|_| format!("admit {workload:?} to {trust:?}, loan {borrowed}: {admission:?}"));
        let (question, admissions) =
            (((**workload).clone(), (**trust).clone(), *borrowed), &mut self.model.admissions);
        if admissions.answers.get(&question) == Some(&Answer::Awaited(*id)) {
            if answer != Answer::Failed {
                admissions.was_denied.insert(question.clone(), answer == Answer::Denied);
            }
            admissions.answers.insert(question, answer);
        }
        self.scheduler.answer_admission(*id, admission);
    }

    pub(crate) fn check_shown_trust(&self) {
        for node in 0..self.model.nodes.len() {
            assert_eq!(
                *self.scheduler.trust(self.node_id(node)),
                self.model.shown(node),
                "law 5: the trust of n{node}"
            );
        }
    }
}
