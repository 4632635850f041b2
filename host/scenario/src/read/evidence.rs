//! `evidence`: claims that a simulation takes as verified.

use std::sync::Arc;

use heddle_claims::{Bank, Claims, Event, PCRS, Pcr, PcrId};

use crate::value::{Fields, Result, Value};

pub(super) const NODE_KEYS: &[&str] = &["pcrs", "bank", "events", "secure-boot"];

pub(super) const EVENT_KEYS: &[&str] = &["node", "reboot", "pcrs", "bank", "events", "secure-boot"];

pub(super) fn read(fields: Fields<'_>) -> Result<Arc<Claims>> {
    let bank = fields.read("bank", Value::parse)?.unwrap_or(Bank::Sha256);
    let id = |index: &Value| Ok(PcrId { bank, index: index.integer(0, PCRS - 1)? });
    let digest =
        |value: &Value| bank.parse_digest(value.text()?).map_err(|cause| value.error(cause));

    let mut claims = Claims::default();
    for (index, value) in fields.required("pcrs")?.entries()? {
        if claims.pcrs.insert(id(index)?, Pcr::new(digest(value)?, Some(Vec::new()))).is_some() {
            return Err(index.error("this PCR is there twice"));
        }
    }
    for (index, digests) in fields.entries("events")? {
        let pcr = claims.pcrs.get_mut(&id(index)?);
        let pcr =
            pcr.ok_or_else(|| index.error("this PCR has events, but no value under `pcrs`"))?;
        let events = digests.items().iter().map(|it| Ok(Event::new(digest(it)?, None)));
        pcr.events = Some(events.collect::<Result<_>>()?);
    }
    claims.secure_boot = fields.read("secure-boot", Value::bool)?;
    Ok(Arc::new(claims))
}
