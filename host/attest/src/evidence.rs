//! A quote, with the PCR values and logs that it vouches for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use heddle_claims::{Bank, Claims, Event, Pcr, PcrId};
use tpm2_protocol::data::{TpmsAttest, TpmuAttest};

use crate::hash::hash;
use crate::log::{self, History};
use crate::{Error, PublicKey, os_separator, secure_boot, wire};

/// The firmware's and TXT's, with room to spare.
const MAX_LOGS: usize = 4;

const LOG_NAMES: [&str; MAX_LOGS] = ["first log", "second log", "third log", "fourth log"];

/// These are the firmware's, so a log of any of them must account for all.
const FIRMWARE_PCRS: RangeInclusive<u8> = 0..=7;

/// These are all ones until a measured launch.
const LAUNCH_PCRS: RangeInclusive<u8> = 17..=22;

/// The values of some PCRs.
pub type PcrValues = BTreeMap<PcrId, Vec<u8>>;

/// What a node sends. None of it is trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evidence {
    /// A `TPMS_ATTEST`.
    pub quote: Vec<u8>,
    /// A `TPMT_SIGNATURE` over it.
    pub signature: Vec<u8>,
    /// Those that the quote does not cover are ignored.
    pub pcrs: PcrValues,
    /// Binary event logs, such as the firmware's and TXT's.
    pub logs: Vec<Vec<u8>>,
}

/// A quote whose signature has been checked.
pub(crate) struct Quote {
    pub(crate) nonce: Vec<u8>,
    pub(crate) selection: Vec<PcrId>,
    digest: Vec<u8>,
    /// The signature's hash, which also makes `digest`, whatever the banks.
    hash: Bank,
    /// With no PCRs yet.
    claims: Claims,
}

impl Evidence {
    /// Checks the signature, the nonce, the PCR values and the logs, and returns what they prove.
    /// Whether `key` is in a real TPM, and whether `nonce` is fresh, is for the caller to know.
    pub fn verify(&self, key: &PublicKey, nonce: &[u8]) -> Result<Claims, Error> {
        let quote = self.signed_quote(key)?;
        if quote.nonce != nonce {
            return Err(Error::OtherNonce(hex::encode(quote.nonce)));
        }
        let (claims, log_errors) = self.claims(quote)?;
        match log_errors.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(claims),
        }
    }

    pub(crate) fn signed_quote(&self, key: &PublicKey) -> Result<Quote, Error> {
        let attest: TpmsAttest = wire::parse("quote", &self.quote)?;
        let TpmuAttest::Quote(info) = attest.attested else {
            return Err(Error::malformed("quote", format!("is a {}", attest.attest_type)));
        };
        let hash = key.check_signature(&self.quote, &self.signature)?;
        let mut claims = Claims::default();
        claims.resets = attest.clock_info.reset_count.value();
        claims.restarts = attest.clock_info.restart_count.value();
        claims.firmware = attest.firmware_version.value();
        let (nonce, digest) = (attest.extra_data.to_vec(), info.pcr_digest.to_vec());
        Ok(Quote {
            nonce,
            selection: wire::selected("quote", &info.pcr_select)?,
            digest,
            hash,
            claims,
        })
    }

    /// What is wrong with the logs comes back beside the claims, which then have no events for the
    /// PCRs concerned.
    pub(crate) fn claims(&self, quote: Quote) -> Result<(Claims, Vec<Error>), Error> {
        // Were lengths free, bytes could move from one PCR to the next under the same digest.
        let value = |id: &PcrId| {
            let value = self.pcrs.get(id).filter(|value| value.len() == id.bank.size());
            value.map(Vec::as_slice).ok_or(Error::MissingPcr(*id))
        };
        let values: Vec<_> = quote.selection.iter().map(value).collect::<Result<_, _>>()?;
        if hash(quote.hash, &values) != quote.digest {
            return Err(Error::PcrDigest);
        }
        let (mut claims, mut log_errors) = (quote.claims, Vec::new());
        let histories = self.histories(&quote.selection).unwrap_or_else(|error| {
            log_errors.push(error);
            BTreeMap::new()
        });
        for (id, value) in quote.selection.into_iter().zip(values) {
            let events = account_for(id, value, &histories).unwrap_or_else(|error| {
                log_errors.push(error);
                None
            });
            claims.pcrs.insert(id, Pcr::new(value.to_vec(), events));
        }
        claims.secure_boot = secure_boot::state(&claims);
        Ok((claims, log_errors))
    }

    fn histories(&self, selection: &[PcrId]) -> Result<BTreeMap<PcrId, History<'_>>, Error> {
        if self.logs.len() > MAX_LOGS {
            return Err(Error::malformed(
                "evidence",
                format!("is over the limit of {MAX_LOGS} logs"),
            ));
        }
        let mut all = BTreeMap::<_, History<'_>>::new();
        for (log, part) in self.logs.iter().zip(LOG_NAMES) {
            let histories = log::read(log, if self.logs.len() == 1 { "log" } else { part })?;
            if !selection.iter().any(|id| histories.contains_key(id)) {
                return Err(Error::UnrelatedLog);
            }
            for (id, history) in histories {
                if let Some(earlier) = all.get_mut(&id) {
                    earlier.events.extend(history.events);
                } else {
                    all.insert(id, history);
                }
            }
        }
        Ok(all)
    }
}

/// The events that lead to a PCR's value, or `None` if the logs do not speak of it.
fn account_for(
    id: PcrId,
    value: &[u8],
    histories: &BTreeMap<PcrId, History<'_>>,
) -> Result<Option<Vec<Event>>, Error> {
    let no_history = History::default();
    let history = histories.get(&id);
    if let Some(events) = events_leading_to(id, value, history.unwrap_or(&no_history)) {
        return Ok(Some(events));
    }
    let awaits_launch = LAUNCH_PCRS.contains(&id.index) && value.iter().all(|byte| *byte == 0xFF);
    let is_of_firmware = |it: &PcrId| it.bank == id.bank && FIRMWARE_PCRS.contains(&it.index);
    match history {
        None if awaits_launch => Ok(Some(Vec::new())),
        None if !(is_of_firmware(&id) && histories.keys().any(is_of_firmware)) => Ok(None),
        _ => Err(Error::Replay(id)),
    }
}

/// The events of `history`, alone or with systemd's separator after them, if they give `value`.
fn events_leading_to(id: PcrId, value: &[u8], history: &History<'_>) -> Option<Vec<Event>> {
    let mut events = Vec::new();
    for (digest, data) in &history.events {
        let is_measured = hash(id.bank, &[data]) == *digest;
        events.push(Event::new(digest.to_vec(), is_measured.then(|| data.to_vec())));
    }
    let replayed = history.replay(id.bank);
    if replayed == value {
        return Some(events);
    }
    let separator = os_separator::event(id)?;
    if hash(id.bank, &[&replayed, &separator.digest]) != value {
        return None;
    }
    events.push(separator);
    Some(events)
}
