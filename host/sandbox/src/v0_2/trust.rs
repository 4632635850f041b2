//! The world `trust-policy`.

use std::time::Duration;

use heddle_claims::{Claims, Pcr, PcrId};
use heddle_core::trust::{Admission, Candidate, Interests, State, Subject, Verdict, WorkClass};
use wasmtime::{Error, Result, Store};

use self::bindings::heddle::policy::appraisal;
use super::{
    Needs, lift_description, lift_duration, lift_entries, lower_clocks, lower_entries, lower_entry,
    lower_pairs, lower_time,
};
use crate::Description;
use crate::guest::Guest;

mod bindings {
    include!(concat!(env!("OUT_DIR"), "/v0_2_trust.rs"));
}

pub(crate) type Pre = bindings::TrustPolicyPre<Guest>;

pub(crate) fn describe(pre: &Pre, store: &mut Store<Guest>) -> Result<Description> {
    let guest = pre.instantiate(&mut *store)?;
    Ok(lift_description(guest.heddle_policy_trust().call_describe(store)?))
}

pub(crate) fn validate(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
) -> Result<Result<Needs<Interests>, String>> {
    let guest = pre.instantiate(&mut *store)?;
    Ok(guest.heddle_policy_trust().call_validate(store, config)?.and_then(lift_needs))
}

pub(crate) fn appraise(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    needs: &Needs<Interests>,
    subject: &Subject,
) -> Result<Result<Verdict, String>> {
    // A policy that does not judge by labels relies on there being evidence, if only of nothing.
    let has_evidence = !subject.lacks_evidence || !needs.interests.labels;
    let subject = appraisal::Subject {
        node: subject.name.clone(),
        labels: lower_pairs(&subject.attributes),
        evidence: has_evidence.then(|| lower_evidence(&subject.claims)),
        at: lower_time(subject.at),
        clocks: lower_clocks(&needs.zones, subject.at),
        data: if needs.interests.data { lower_pairs(&subject.data) } else { Vec::new() },
        facts: Vec::new(),
    };
    let guest = pre.instantiate(&mut *store)?;
    match guest.heddle_policy_trust().call_appraise(store, config, &subject)? {
        Ok(answer) => Ok(Ok(lift_verdict(answer).map_err(Error::msg)?)),
        Err(words) => Ok(Err(words)),
    }
}

pub(crate) fn admit(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    Candidate { workload, borrowed, trust, .. }: &Candidate,
) -> Result<Result<Admission, String>> {
    let workload = appraisal::Workload {
        queue: workload.queue.clone(),
        user: workload.user.clone(),
        tags: workload.tags.clone(),
        job_tags: workload.job_tags.clone(),
        borrowed: *borrowed,
        facts: Vec::new(),
    };
    let node = appraisal::NodeTrust {
        state: match trust.state {
            State::Unknown => appraisal::TrustState::Unknown,
            State::Expired => appraisal::TrustState::Expired,
            State::Untrusted => appraisal::TrustState::Untrusted,
            State::Trusted => appraisal::TrustState::Trusted,
        },
        level: trust.level,
        attributes: lower_entries(&trust.attributes),
        facts: Vec::new(),
    };
    let guest = pre.instantiate(&mut *store)?;
    let answer = guest.heddle_policy_trust().call_admit(store, config, &workload, &node)?;
    Ok(answer.map(|admission| match admission {
        appraisal::Admission::Allow => Admission::Allow,
        appraisal::Admission::Deny(reason) => Admission::Deny(reason),
    }))
}

fn lift_needs(needs: appraisal::Needs) -> Result<Needs<Interests>, String> {
    let mut interests = Interests::default();
    interests.labels = needs.labels;
    interests.data = needs.data;
    for class in needs.apart {
        let mut lifted = WorkClass::new(class.name, class.jobs);
        lifted.per_user = class.per_user;
        interests.apart.push(lifted);
    }
    interests.check().map_err(|error| error.to_string())?;
    Needs::new(needs.mentions, interests, &needs.zones, &needs.options)
}

fn lower_evidence(claims: &Claims) -> appraisal::Evidence {
    appraisal::Evidence {
        pcrs: claims.pcrs.iter().map(lower_pcr).collect(),
        secure_boot: claims.secure_boot,
        facts: vec![
            lower_entry("tpm.resets", claims.resets),
            lower_entry("tpm.restarts", claims.restarts),
            lower_entry("tpm.firmware", claims.firmware),
            lower_entry("source", claims.source()),
        ],
    }
}

fn lower_pcr((id, pcr): (&PcrId, &Pcr)) -> appraisal::Pcr {
    let lower = |event: &heddle_claims::Event| appraisal::Event {
        digest: hex::encode(&event.digest),
        data: event.data.clone(),
    };
    appraisal::Pcr {
        bank: id.bank.name().to_owned(),
        index: id.index,
        value: hex::encode(&pcr.value),
        events: pcr.events.as_ref().map(|events| events.iter().map(lower).collect()),
    }
}

fn lift_verdict(answer: appraisal::Verdict) -> Result<Verdict, String> {
    let mut verdict = Verdict::default();
    verdict.level = answer.level;
    verdict.attributes = lift_entries(answer.attributes);
    verdict.lifetime = match answer.lifetime.as_str() {
        "never" => Duration::from_millis(u64::MAX),
        text => lift_duration("lifetime", text)?,
    };
    verdict.reason = answer.reason;
    verdict.options = lift_entries(answer.options);
    Ok(verdict)
}
