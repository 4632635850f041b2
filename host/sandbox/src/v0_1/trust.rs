//! The world `trust-policy`.

use std::time::Duration;

use heddle_claims::{Pcr, PcrId};
use heddle_core::trust::{Admission, Candidate, State, Subject, Verdict};
use wasmtime::{Result, Store};

use super::{appraisal, lift_entries, lift_mentions, lower_entry};
use crate::Mentions;
use crate::guest::Guest;

pub(super) mod bindings {
    include!(concat!(env!("OUT_DIR"), "/v0_1_trust.rs"));
}

pub(crate) type Pre = bindings::TrustPolicyPre<Guest>;

pub(crate) fn validate(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
) -> Result<Result<Mentions, String>> {
    let answer =
        pre.instantiate(&mut *store)?.heddle_policy_trust().call_validate(store, config)?;
    Ok(answer.map(lift_mentions))
}

pub(crate) fn appraise(
    pre: &Pre,
    store: &mut Store<Guest>,
    config: &str,
    Subject { name, attributes, claims, at, .. }: &Subject,
) -> Result<Result<Verdict, String>> {
    let claims = appraisal::Claims {
        node: name.clone(),
        attributes: attributes.iter().map(|(key, value)| lower_entry(key, value)).collect(),
        at: at.as_millis(),
        pcrs: claims.pcrs.iter().map(lower_pcr).collect(),
        secure_boot: claims.secure_boot,
        facts: vec![
            lower_entry("tpm.resets", claims.resets),
            lower_entry("tpm.restarts", claims.restarts),
            lower_entry("tpm.firmware", claims.firmware),
            lower_entry("source", claims.source()),
        ],
    };
    let answer = pre
        .instantiate(&mut *store)?
        .heddle_policy_trust()
        .call_appraise(store, config, &claims)?;
    Ok(answer.map(lift_verdict))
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
        attributes: trust.attributes.iter().map(|(key, value)| lower_entry(key, value)).collect(),
        facts: Vec::new(),
    };
    let answer = pre
        .instantiate(&mut *store)?
        .heddle_policy_trust()
        .call_admit(store, config, &workload, &node)?;
    Ok(answer.map(|admission| match admission {
        appraisal::Admission::Allow => Admission::Allow,
        appraisal::Admission::Deny(reason) => Admission::Deny(reason),
    }))
}

fn lower_pcr((id, pcr): (&PcrId, &Pcr)) -> appraisal::Pcr {
    let lower = |it: &heddle_claims::Event| appraisal::Event {
        digest: it.digest.clone(),
        data: it.data.clone(),
    };
    appraisal::Pcr {
        bank: id.bank.name().to_owned(),
        index: id.index,
        value: pcr.value.clone(),
        events: pcr.events.as_ref().map(|events| events.iter().map(lower).collect()),
    }
}

fn lift_verdict(answer: appraisal::Verdict) -> Verdict {
    let mut verdict = Verdict::default();
    verdict.level = answer.level;
    verdict.attributes = lift_entries(answer.attributes);
    verdict.lifetime = Duration::from_millis(answer.lifetime);
    verdict.reason = answer.reason;
    verdict.options = lift_entries(answer.options);
    verdict
}
