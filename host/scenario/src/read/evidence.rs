//! `evidence`: claims that a simulation takes as verified.

use heddle_claims::{Bank, Claims, Event, PCRS, Pcr, PcrId, parse_hex};
use heddle_wire::spec::{self, TextOr};

use super::set;
use crate::value::{Result, Value};

pub(super) fn read(given: spec::Evidence, place: &Value) -> Result<Claims> {
    let bank = given.bank.map_or(Ok(Bank::Sha256), |name| place.at("bank").parse(&name))?;
    let mut claims = Claims::default();
    for (key, text) in given.pcrs {
        let pcrs = place.at("pcrs");
        let id = pcr(&key, pcrs.at_key(&key), bank)?;
        let value = digest(&text.0, pcrs.at(&key), id.bank)?;
        if claims.pcrs.insert(id, Pcr::new(value, Some(Vec::new()))).is_some() {
            return Err(pcrs.at_key(&key).error("this PCR is there twice"));
        }
    }
    for (key, list) in given.events {
        let events = place.at("events");
        let id = pcr(&key, events.at_key(&key), bank)?;
        let Some(pcr) = claims.pcrs.get_mut(&id) else {
            return Err(events
                .at_key(&key)
                .error("this PCR has events, but no value under `pcrs`"));
        };
        let read_list = |list| {
            events.at(&key).places_of(list).map(|(it, place)| event(it, place, id.bank)).collect()
        };
        pcr.events = list.map(read_list).transpose()?;
    }
    claims.secure_boot = given.secure_boot;
    Ok(claims)
}

pub(crate) fn with_counters(given: spec::Claims, place: &Value) -> Result<Claims> {
    let spec::Claims { pcrs, bank, events, secure_boot, resets, restarts, firmware } = given;
    let mut claims = read(spec::Evidence { pcrs, bank, events, secure_boot }, place)?;
    set(&mut claims.resets, resets);
    set(&mut claims.restarts, restarts);
    set(&mut claims.firmware, firmware);
    Ok(claims)
}

/// `7`, or with a bank of its own, `sha1:7`.
pub(super) fn pcr(text: &str, place: &Value, bank: Bank) -> Result<PcrId> {
    let (name, index) = text.split_once(':').unwrap_or((bank.name(), text));
    match index.parse() {
        Ok(index @ 0..PCRS) => Ok(PcrId { bank: place.parse(name)?, index }),
        _ => Err(place.error(format!("expected a PCR from 0 to {}, found `{text}`", PCRS - 1))),
    }
}

fn digest(text: &str, place: &Value, bank: Bank) -> Result<Vec<u8>> {
    bank.parse_digest(text).map_err(|cause| place.error(cause))
}

fn event(given: spec::Measured, place: &Value, bank: Bank) -> Result<Event> {
    let (text, data) = match given {
        TextOr::Text(text) => (text, None),
        TextOr::Map(measurement) => (measurement.digest.0, measurement.data),
    };
    let data = data.map(|hex| parse_hex(&hex.0)).transpose();
    let data = data.map_err(|cause| place.at("data").error(cause))?;
    Ok(Event::new(digest(&text, place.at("digest"), bank)?, data))
}
