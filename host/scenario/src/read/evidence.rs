//! `evidence`: claims that a simulation takes as verified.

use std::sync::Arc;

use heddle_claims::{Bank, Claims, Event, PCRS, Pcr, PcrId, parse_hex};

use crate::value::{Fields, Result, Value};

pub(super) const NODE_KEYS: &[&str] = &["pcrs", "bank", "events", "secure-boot"];

pub(super) const EVENT_KEYS: &[&str] = &["node", "reboot", "pcrs", "bank", "events", "secure-boot"];

pub(super) fn read(fields: Fields<'_>) -> Result<Arc<Claims>> {
    fields.required("pcrs")?;
    claims(fields).map(Arc::new)
}

pub(crate) fn claims(fields: Fields<'_>) -> Result<Claims> {
    let bank = fields.read("bank", Value::parse)?.unwrap_or(Bank::Sha256);
    let mut claims = Claims::default();
    for (key, value) in fields.entries("pcrs")? {
        let id = pcr(key, bank)?;
        if claims.pcrs.insert(id, Pcr::new(digest(value, id.bank)?, Some(Vec::new()))).is_some() {
            return Err(key.error("this PCR is there twice"));
        }
    }
    for (key, list) in fields.entries("events")? {
        let id = pcr(key, bank)?;
        let pcr = claims.pcrs.get_mut(&id);
        let pcr = pcr.ok_or_else(|| key.error("this PCR has events, but no value under `pcrs`"))?;
        let events = list.items().iter().map(|item| event(item, id.bank));
        pcr.events = (!list.is_null()).then(|| events.collect()).transpose()?;
    }
    claims.secure_boot = fields.read("secure-boot", Value::bool)?;
    Ok(claims)
}

pub(crate) fn claims_with_counters(fields: Fields<'_>) -> Result<Claims> {
    let mut claims = claims(fields)?;
    fields.set("resets", &mut claims.resets, |it| it.integer(0, u32::MAX))?;
    fields.set("restarts", &mut claims.restarts, |it| it.integer(0, u32::MAX))?;
    fields.set("firmware", &mut claims.firmware, |it| it.integer(0, u64::MAX))?;
    Ok(claims)
}

/// `7`, or with a bank of its own, `sha1:7`.
pub(super) fn pcr(key: &Value, bank: Bank) -> Result<PcrId> {
    let text = key.text()?;
    let (name, index) = text.split_once(':').unwrap_or((bank.name(), text));
    match index.parse() {
        Ok(index @ 0..PCRS) => Ok(PcrId { bank: name.parse().map_err(|it| key.error(it))?, index }),
        _ => Err(key.error(format!("expected a PCR from 0 to {}, found `{text}`", PCRS - 1))),
    }
}

fn digest(value: &Value, bank: Bank) -> Result<Vec<u8>> {
    bank.parse_digest(value.text()?).map_err(|cause| value.error(cause))
}

fn event(value: &Value, bank: Bank) -> Result<Event> {
    if value.as_text().is_some() {
        return Ok(Event::new(digest(value, bank)?, None));
    }
    let fields = value.fields(&["digest", "data"])?;
    let data = fields.read("data", |it| parse_hex(it.text()?).map_err(|cause| it.error(cause)))?;
    Ok(Event::new(digest(fields.required("digest")?, bank)?, data))
}
