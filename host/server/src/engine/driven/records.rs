//! What a driver keeps for the server: each node's enrolment and evidence, tokens, policies' state
//! and past use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_core::Time;
use serde::{Deserialize, Serialize};

use super::Books;
use crate::access::Token;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::model::{Bytes, Enrolment, Model, Records, Standing, StoredClaims, StoredUse, Version};

/// Of [`Record`] and the model's forms in it. A change to either needs a new one and a migration.
/// Format 2 only adds `past_use`.
const FORMAT: u32 = 2;
/// How often evidence is saved that only repeats the last. An older copy can only expire sooner.
const SAVE_RENEWALS_EVERY: Duration = Duration::from_secs(300);

/// The bytes of evidence or of past use. More would not leave the rest room in a Secret.
const MAX_PART: usize = 1_000_000;

/// Its name is `node/NAME`, `token/NAME`, `policy/SLOT` or `use/all`. A node's parts are saved
/// together, so that old claims can never meet a new age.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    enrolment: Option<Enrolment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<(StoredClaims, Standing)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Token>,
    /// With the identity of the version that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<(String, Bytes)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    past_use: Option<StoredUse>,
}

#[derive(Default)]
pub(super) struct Unsaved {
    urgent: BTreeSet<String>,
    renewed: BTreeSet<String>,
    renewals_due: Time,
}

fn read(records: &BTreeMap<String, String>) -> Result<Vec<(&str, Record)>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let read = |json: &str| match serde_json::from_str(json).map_err(Error::invalid)? {
        Header { format: 1..=FORMAT } => serde_json::from_str(json).map_err(Error::invalid),
        Header { format } => Err(Error::invalid(format!(
            "it has format {format}, and this Heddle reads formats up to {FORMAT}; upgrade Heddle"
        ))),
    };
    let each = records.iter().map(|(name, json)| {
        let record = read(json).map_err(|it| it.about(format!("the stored record `{name}`")))?;
        Ok((name.split_once('/').map_or("", |(_, own)| own), record))
    });
    each.collect()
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
            (_, slot) => {
                let identity = model.policies.get(slot)?.live()?.identity();
                record.state = Some((identity, model.policy_states.get(slot)?.clone()));
            }
        }
        Some(record)
    }
}

impl Engine {
    /// For an engine that has loaded no policy yet.
    pub(crate) fn restore_identities(&mut self, records: &BTreeMap<String, String>) -> Result<()> {
        for (name, Record { enrolment, token, .. }) in read(records)? {
            enrolment.into_iter().for_each(|it| self.model.enrolments.load(name, it));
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
        for (name, Record { evidence, state, past_use, .. }) in read(records)? {
            past_use.into_iter().for_each(|it| self.model.past_use.load(name, it));
            if let Some((claims, mut standing)) = evidence {
                // Versions count from one at each start, so the policy in force judges it again.
                standing.judgement.iter_mut().for_each(|it| it.version = 0);
                self.model.claims.load(name, claims);
                self.model.standings.load(name, standing);
            }
            let live =
                self.model.policies.get(name).and_then(|it| it.live()).map(Version::identity);
            if let Some((_, state)) = state.filter(|(identity, _)| Some(identity) == live.as_ref())
            {
                self.model.policy_states.load(name, state);
            }
        }
        Ok(())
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
                "policy-state" => ("policy", &mut *urgent),
                _ => {
                    Records::take_changed_names(table);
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
