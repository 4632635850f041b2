//! A trust policy's questions and its answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_claims::{Bank, Claims, Event, PcrId};
use heddle_core::DEFAULT;
use heddle_core::policy::Question;
use heddle_core::trust::{Admission, Candidate, State, Subject, Trust, Verdict, Workload};
use heddle_units::format_duration;
use serde_json::json;

use super::{Json, data, entries_json, texts_json, time, time_json, without_blanks};
use crate::read::evidence;
use crate::value::{Fields, Kind, Result, Value};

const SUBJECT_KEYS: &[&str] = &[
    "node",
    "attributes",
    "at",
    "pcrs",
    "bank",
    "events",
    "secure-boot",
    "resets",
    "restarts",
    "firmware",
    "attestor",
    "evidence",
    "data",
];

fn attributes(fields: Fields<'_>) -> Result<BTreeMap<String, String>> {
    fields
        .entries("attributes")?
        .map(|(key, value)| Ok((key.name()?, value.line_of_text()?)))
        .collect()
}

pub(super) fn read_subject(input: &Value) -> Result<Question> {
    let (fields, mut subject) = (input.fields(SUBJECT_KEYS)?, Subject::default());
    subject.name = fields.read("node", Value::name)?.unwrap_or_else(|| "node".into());
    let mut attributes = attributes(fields)?;
    attributes.entry("partition".into()).or_insert_with(|| DEFAULT.into());
    subject.attributes = attributes.into_iter().collect();
    fields.set("at", &mut subject.at, time)?;
    subject.data = data(fields)?;
    subject.lacks_evidence = fields.read("evidence", Value::bool)? == Some(false);
    let mut claims = evidence::claims_with_counters(fields)?;
    claims.attestor = fields.read("attestor", Value::name)?;
    if subject.lacks_evidence && claims != Claims::default() {
        return Err(input.blame("evidence", "a node without evidence has no PCRs or other claims"));
    }
    subject.claims = Arc::new(claims);
    Ok(Question::Appraise(subject))
}

pub(super) fn read_candidate(input: &Value) -> Result<Question> {
    let (parts, nothing) = (input.fields(&["workload", "trust"])?, input.with_kind(Kind::Null));
    let (mut candidate, mut workload, mut trust) =
        (Candidate::default(), Workload::default(), Trust::default());

    let fields = parts
        .get("workload")
        .unwrap_or(&nothing)
        .fields(&["queue", "user", "tags", "job-tags", "borrowed"])?;
    workload.queue = fields.read("queue", Value::name)?.unwrap_or_else(|| DEFAULT.into());
    workload.user = fields.read("user", Value::name)?;
    fields.set("tags", &mut workload.tags, Value::names)?;
    fields.set("job-tags", &mut workload.job_tags, Value::names)?;
    fields.set("borrowed", &mut candidate.borrowed, Value::bool)?;

    let source = parts.get("trust").unwrap_or(&nothing);
    let fields = source.fields(&["state", "level", "attributes"])?;
    fields.set("level", &mut trust.level, |it| it.integer(0, u32::MAX))?;
    trust.state = if trust.level > 0 { State::Trusted } else { State::Unknown };
    fields.set("state", &mut trust.state, |it| {
        it.choice(&State::ALL.map(|state| (state.code(), state)))
    })?;
    if (trust.state == State::Trusted) != (trust.level > 0) {
        return Err(source.blame("state", "a node is `trusted` exactly if its `level` is above 0"));
    }
    trust.attributes = attributes(fields)?;

    (candidate.workload, candidate.trust) = (Arc::new(workload), Arc::new(trust));
    Ok(Question::Admit(candidate))
}

fn key(id: &PcrId) -> String {
    match id.bank {
        Bank::Sha256 => id.index.to_string(),
        bank => format!("{bank}:{}", id.index),
    }
}

fn event_json(event: &Event) -> Json {
    let digest = hex::encode(&event.digest);
    event
        .data
        .as_ref()
        .map_or(json!(digest), |data| json!({"digest": digest, "data": hex::encode(data)}))
}

pub(super) fn subject_json(subject: &Subject) -> Json {
    let Subject { name, attributes, claims, at, lacks_evidence, data, .. } = subject;
    let eventful =
        claims.pcrs.iter().filter(|(_, pcr)| pcr.events.as_ref().is_none_or(|it| !it.is_empty()));
    let events = eventful.map(|(id, pcr)| {
        (
            key(id),
            json!(
                pcr.events.as_ref().map(|events| events.iter().map(event_json).collect::<Json>())
            ),
        )
    });
    let unless_zero = |number: u64| (number > 0).then_some(number);
    without_blanks(json!({
        "node": name,
        "attributes": texts_json(attributes),
        "at": time_json(*at),
        "data": texts_json(data),
        "evidence": lacks_evidence.then_some(false),
        "pcrs": entries_json(claims.pcrs.iter().map(|(id, pcr)| (key(id), json!(hex::encode(&pcr.value))))),
        "events": entries_json(events),
        "secure-boot": claims.secure_boot,
        "resets": unless_zero(claims.resets.into()),
        "restarts": unless_zero(claims.restarts.into()),
        "firmware": unless_zero(claims.firmware),
        "attestor": claims.attestor,
    }))
}

pub(super) fn candidate_json(Candidate { workload, borrowed, trust, .. }: &Candidate) -> Json {
    let Workload { queue, user, tags, job_tags, .. } = &**workload;
    let workload = json!({"queue": queue, "user": user, "tags": tags, "job-tags": job_tags, "borrowed": borrowed});
    let trust =
        json!({"state": trust.state.code(), "level": trust.level, "attributes": trust.attributes});
    json!({"workload": without_blanks(workload), "trust": without_blanks(trust)})
}

pub(super) fn verdict_json(verdict: &Verdict) -> Json {
    let mut json = json!({
        "level": verdict.level,
        "attributes": texts_json(&verdict.attributes),
        "lifetime": format_duration(verdict.lifetime),
        "reason": verdict.reason,
    });
    if !verdict.options.is_empty() {
        json["options"] = texts_json(&verdict.options);
    }
    json
}

pub(super) fn admission_json(admission: &Admission) -> Json {
    match admission {
        Admission::Allow => json!({"allow": true, "reason": null}),
        Admission::Deny(reason) => json!({"allow": false, "reason": reason}),
    }
}
