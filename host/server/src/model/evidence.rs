//! What each node has proved, and what the trust policy has made of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_claims::{Claims, Event, Pcr, PcrId};
use heddle_core::Time;
use heddle_core::trust::{State, Trust, Verdict};
use serde::{Deserialize, Serialize};

use super::Bytes;
use crate::clock::millis;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Enrolment {
    /// The fingerprint.
    pub(crate) ek: String,
    /// In DER.
    pub(crate) ak: Bytes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// The time of the newest evidence.
    #[serde(with = "millis")]
    pub(crate) at: Time,
    pub(crate) judgement: Option<Judgement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Judgement {
    /// The number of the policy's version.
    pub(crate) version: u32,
    /// The time of the evidence that was judged.
    #[serde(with = "millis")]
    pub(crate) at: Time,
    #[serde(with = "millis")]
    pub(crate) expires: Time,
    pub(crate) level: u32,
    attributes: Vec<(String, String)>,
    reason: String,
}

impl Judgement {
    pub(crate) fn new(version: u32, at: Time, verdict: &Verdict) -> Self {
        let (attributes, reason) = (verdict.attributes.clone(), format!("{:.300}", verdict.reason));
        Self {
            version,
            at,
            expires: at + verdict.lifetime,
            level: verdict.level,
            attributes,
            reason,
        }
    }

    /// `None` for the lifetime `never`, which ends where time does.
    pub(crate) fn expiry(&self) -> Option<Time> {
        (self.expires < Time::ZERO + Duration::MAX).then_some(self.expires)
    }

    /// The verdict, with a lifetime that counts from `at`.
    pub(crate) fn verdict(&self, at: Time) -> Verdict {
        let mut verdict = Verdict::default();
        (verdict.level, verdict.lifetime) = (self.level, self.expires - at);
        (verdict.attributes, verdict.reason) = (self.attributes.clone(), self.reason.clone());
        verdict
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredTrust {
    state: String,
    level: u32,
    attributes: BTreeMap<String, String>,
}

impl StoredTrust {
    pub(crate) fn new(trust: &Trust) -> Self {
        Self {
            state: trust.state.code().into(),
            level: trust.level,
            attributes: trust.attributes.clone(),
        }
    }

    pub(crate) fn trust(&self) -> Trust {
        let mut trust = Trust::default();
        trust.state = State::ALL.into_iter().find(|it| it.code() == self.state).unwrap_or_default();
        (trust.level, trust.attributes) = (self.level, self.attributes.clone());
        trust
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "ClaimsForm", try_from = "ClaimsForm")]
pub(crate) struct StoredClaims(pub(crate) Arc<Claims>);

#[derive(Serialize, Deserialize)]
struct ClaimsForm {
    pcrs: Vec<PcrForm>,
    secure_boot: Option<bool>,
    resets: u32,
    restarts: u32,
    firmware: u64,
    attestor: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct PcrForm {
    bank: String,
    index: u8,
    value: Bytes,
    /// Digests, with their data.
    events: Option<Vec<(Bytes, Option<Bytes>)>>,
}

impl From<StoredClaims> for ClaimsForm {
    fn from(StoredClaims(claims): StoredClaims) -> Self {
        let Claims { pcrs, secure_boot, resets, restarts, firmware, attestor, .. } =
            Arc::unwrap_or_clone(claims);
        let event = |event: Event| (Bytes(event.digest), event.data.map(Bytes));
        let pcrs = pcrs.into_iter().map(|(id, pcr)| PcrForm {
            bank: id.bank.to_string(),
            index: id.index,
            value: Bytes(pcr.value),
            events: pcr.events.map(|events| events.into_iter().map(event).collect()),
        });
        Self { pcrs: pcrs.collect(), secure_boot, resets, restarts, firmware, attestor }
    }
}

impl TryFrom<ClaimsForm> for StoredClaims {
    type Error = String;

    fn try_from(form: ClaimsForm) -> Result<Self, String> {
        let mut claims = Claims::default();
        let event =
            |(digest, data): (Bytes, Option<Bytes>)| Event::new(digest.0, data.map(|it| it.0));
        for PcrForm { bank, index, value, events } in form.pcrs {
            let events = events.map(|events| events.into_iter().map(event).collect());
            claims.pcrs.insert(PcrId { bank: bank.parse()?, index }, Pcr::new(value.0, events));
        }
        (claims.secure_boot, claims.attestor) = (form.secure_boot, form.attestor);
        (claims.resets, claims.restarts, claims.firmware) =
            (form.resets, form.restarts, form.firmware);
        Ok(Self(claims.into()))
    }
}
