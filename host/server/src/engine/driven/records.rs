//! What a driver keeps for the server: each node's enrolment and evidence, tokens, policies' states,
//! their data, what they were pulled as, and past use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_core::Time;
use serde::{Deserialize, Serialize};

use super::Books;
use crate::access::Token;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::model::{
    Bytes, Datum, Enrolment, KeptState, Model, Resolution, Standing, StateContext, StoredClaims,
    StoredUse,
};

/// Of [`Record`] and the model's forms in it. A change to either needs a new one and a migration.
/// Format 2 only adds `past_use`. Format 3 has `context` and `bytes` in place of `state`, and adds
/// `kept`, `datum`, `whole_node_lenders` and the role `feed`. Format 4 adds `resolutions`.
const FORMAT: u32 = 4;
/// How often evidence is saved that only repeats the last. An older copy can only expire sooner.
const SAVE_RENEWALS_EVERY: Duration = Duration::from_secs(300);

/// The bytes of evidence, of past use or of what was pulled. More would not leave the rest room in a Secret.
const MAX_PART: usize = 1_000_000;

/// How many states of replaced components fit into a Secret, at their largest.
const MAX_KEPT_STATES: usize = 6;

/// Its name is `node/NAME`, `token/NAME`, `policy/SLOT`, `kept/SLOT`, `data/KEY`, `resolutions/files`,
/// `lending/whole-nodes` or `use/all`. The parts of one are saved together, so that
/// old claims can never meet a new age, nor a state other ids.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    enrolment: Option<Enrolment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<(StoredClaims, Standing)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Token>,
    /// Up to format 2: a policy's state, with the identity of the version that wrote it.
    #[serde(skip_serializing)]
    state: Option<(String, Bytes)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<StateContext>,
    /// A policy's state.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<Vec<KeptState>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    datum: Option<Datum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    whole_node_lenders: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    past_use: Option<StoredUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resolutions: Option<Vec<Resolution>>,
}

#[derive(Default)]
pub(super) struct Unsaved {
    urgent: BTreeSet<String>,
    renewed: BTreeSet<String>,
    renewals_due: Time,
}

fn read_one(json: &str) -> Result<Record> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    match serde_json::from_str(json).map_err(Error::invalid)? {
        Header { format: 1..=FORMAT } => serde_json::from_str(json).map_err(Error::invalid),
        Header { format } => Err(Error::invalid(format!(
            "it has format {format}, and this Heddle reads formats up to {FORMAT}; upgrade Heddle"
        ))),
    }
}

fn read(records: &BTreeMap<String, String>) -> Result<Vec<(&str, Record)>> {
    let each = records.iter().map(|(name, json)| {
        let record =
            read_one(json).map_err(|it| it.about(format!("the stored record `{name}`")))?;
        Ok((name.split_once('/').map_or("", |(_, own)| own), record))
    });
    each.collect()
}

pub(crate) fn resolutions_in(json: &str) -> Result<Vec<Resolution>> {
    Ok(read_one(json)?.resolutions.unwrap_or_default())
}

impl Record {
    fn of(name: &str, model: &Model) -> Option<Self> {
        let mut record = Self { format: FORMAT, ..Self::default() };
        match name.split_once('/')? {
            ("node", node) => {
                record.enrolment = model.enrolments.get(node).cloned();
                record.evidence =
                    model.claims.get(node).cloned().zip(model.standings.get(node).cloned());
                record.evidence.take_if(|it| crate::to_json(it).len() > MAX_PART);
                (record.enrolment.is_some() || record.evidence.is_some()).then_some(())?;
            }
            ("token", token) => record.token = Some(model.tokens.get(token)?.clone()),
            ("use", name) => record.past_use = Some(model.past_use.get(name)?.within(MAX_PART)),
            ("lending", name) => record.whole_node_lenders = Some(model.lending.get(name)?.clone()),
            ("data", key) => {
                // The next leader reads the files for itself.
                let datum = model.data.get(key).filter(|datum| datum.value != datum.in_files)?;
                record.datum = Some(datum.clone());
            }
            ("resolutions", name) => {
                let mut size = 0;
                let fitting = model.resolutions.get(name)?.iter().take_while(|resolution| {
                    size += crate::to_json(resolution).len();
                    size <= MAX_PART
                });
                record.resolutions = Some(fitting.cloned().collect());
            }
            ("kept", slot) => {
                let kept = model.kept_states.get(slot)?;
                record.kept = Some(kept.iter().take(MAX_KEPT_STATES).cloned().collect());
            }
            (_, slot) => {
                record.context = Some(model.state_contexts.get(slot)?.clone());
                record.bytes = model.policy_states.get(slot).cloned();
            }
        }
        Some(record)
    }
}

impl Engine {
    /// For an engine that has not yet taken in its files' policies and data.
    pub(crate) fn restore_identities_and_data(
        &mut self,
        records: &BTreeMap<String, String>,
    ) -> Result<()> {
        for (name, Record { enrolment, token, datum, resolutions, .. }) in read(records)? {
            if let Some(resolutions) = resolutions {
                self.model.resolutions.load(name, resolutions);
            }
            if let Some(enrolment) = enrolment {
                self.model.enrolments.load(name, enrolment);
            }
            if let Some(datum) = datum {
                self.cluster.scheduler.set_data(name, datum.value.as_deref())?;
                self.model.data.load(name, datum);
            }
            if let Some(token) = token {
                self.model.tokens.load(name, token);
                self.changed_tokens.push((name.into(), None));
            }
        }
        self.publish_tokens();
        Ok(())
    }

    pub(super) fn restore_evidence_states_and_use(
        &mut self,
        records: &BTreeMap<String, String>,
    ) -> Result<()> {
        for (name, record) in read(records)? {
            self.restore(name, record);
        }
        let now = self.now();
        for slot in Vec::from_iter(self.model.slots().map(|(slot, _)| slot)) {
            if let Some(warning) = self.model.take_over_state(&slot, now) {
                tracing::warn!("{warning}");
            }
        }
        Ok(())
    }

    fn restore(&mut self, name: &str, record: Record) {
        let model = &mut self.model;
        if let Some(past_use) = record.past_use {
            model.past_use.load(name, past_use);
        }
        if let Some((claims, mut standing)) = record.evidence {
            // Versions count from one at each start, so the policy in force judges it again.
            if let Some(judgement) = &mut standing.judgement {
                judgement.version = 0;
            }
            model.claims.load(name, claims);
            model.standings.load(name, standing);
        }
        if let Some((identity, bytes)) = record.state {
            model.state_contexts.load(name, StateContext::of_identity(&identity));
            model.policy_states.load(name, bytes);
        }
        if let Some(context) = record.context {
            model.state_contexts.load(name, context);
            model.policy_states.load(name, record.bytes.unwrap_or_default());
        }
        if let Some(lenders) = record.whole_node_lenders {
            model.lending.load(name, lenders);
        }
        if let Some(kept) = record.kept {
            model.kept_states.load(name, kept);
        }
    }
}

impl Books<'_> {
    pub(super) fn take_records(&mut self) -> Vec<(String, Option<String>)> {
        let (now, Engine { model, driven: Some(driven), .. }) = (self.now(), &mut *self.0) else {
            return Vec::new();
        };
        let Unsaved { urgent, renewed, renewals_due } = &mut driven.unsaved;
        for (kind, table) in model.tables() {
            let (prefix, names) = match kind {
                "enrolment" | "claims" => ("node", &mut *urgent),
                "standing" => ("node", &mut *renewed),
                "token" => ("token", &mut *urgent),
                "past-use" => ("use", &mut *urgent),
                "policy-state" | "state-context" => ("policy", &mut *urgent),
                "data" | "lending" | "resolutions" => (kind, &mut *urgent),
                "kept-states" => ("kept", &mut *urgent),
                _ => {
                    table.take_changed_names();
                    continue;
                }
            };
            names.extend(table.take_changed_names().into_iter().map(|it| format!("{prefix}/{it}")));
        }
        let judged = driven.news.trust.iter().map(|node| format!("node/{node}"));
        urgent.extend(judged.filter(|name| renewed.remove(name)));
        if now >= *renewals_due {
            urgent.append(renewed);
            *renewals_due = now + SAVE_RENEWALS_EVERY;
        }
        // The driver has the admin's secret, and gives it at each start.
        urgent.remove("token/admin");
        let json = |name: &str| Record::of(name, model).as_ref().map(crate::to_json);
        std::mem::take(urgent)
            .into_iter()
            .map(|name| (json(&name), name))
            .map(|(json, name)| (name, json))
            .collect()
    }
}
