//! Event logs in the two formats of the TCG PC Client Platform Firmware Profile. Intel TXT writes
//! the same formats.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use heddle_claims::{Bank, PCRS, PcrId};

use crate::hash::hash;
use crate::wire::ALGORITHMS;
use crate::{Error, PcrValues};

/// The longest log, in bytes. Real ones have less than a tenth of this.
pub const MAX_LOG: usize = 2 << 20;

/// More than the TCG's registry has hashes.
const MAX_ALGORITHMS: u32 = 16;

/// The type of an event that extends no PCR.
const NO_ACTION: u32 = 3;

/// The index under which TXT logs what extends no PCR.
const TXT_INFORMATION: u32 = 0xFF;

/// Those in which a TPM can start.
pub(crate) const LOCALITIES: RangeInclusive<u8> = 0..=4;

/// Replays a binary event log, and returns the value of each PCR that it extends.
pub fn replay(log: &[u8]) -> Result<PcrValues, Error> {
    let histories = read(log, "log")?.into_iter();
    Ok(histories.map(|(id, history)| (id, history.replay(id.bank))).collect())
}

/// What a log says of one PCR.
#[derive(Default)]
pub(crate) struct History<'a> {
    /// The last byte of its value at start-up.
    locality: u8,
    /// Digests, and what is said to have been measured.
    pub(crate) events: Vec<(&'a [u8], &'a [u8])>,
}

impl History<'_> {
    pub(crate) fn replay(&self, bank: Bank) -> Vec<u8> {
        extend_all(bank, self.locality, self.events.iter().map(|(digest, _)| *digest))
    }
}

/// The value of a PCR that has started in `locality`, and been extended with `digests`.
pub(crate) fn extend_all<'a>(
    bank: Bank,
    locality: u8,
    digests: impl Iterator<Item = &'a [u8]>,
) -> Vec<u8> {
    let mut start = vec![0; bank.size()];
    start[bank.size() - 1] = locality;
    digests.fold(start, |value, digest| hash(bank, &[&value, digest]))
}

pub(crate) fn read<'a>(
    log: &'a [u8],
    part: &'static str,
) -> Result<BTreeMap<PcrId, History<'a>>, Error> {
    if log.len() > MAX_LOG {
        return Err(Error::malformed(part, format!("is over the limit of {} MiB", MAX_LOG >> 20)));
    }
    // A log that is read from memory runs on to the end of its buffer.
    let filler = log.last().filter(|byte| matches!(byte, 0 | 0xFF));
    let padding = log.iter().rev().take_while(|byte| Some(*byte) == filler).count();
    let mut reader = Reader::default();
    let mut rest = Cursor(log);
    let mut number = 0;
    while rest.0.len() > padding {
        let offset = log.len() - rest.0.len();
        reader.event(&mut rest, number == 0).map_err(|cause| {
            let hint = if number == 0 { "; is it a binary TCG event log?" } else { "" };
            Error::malformed(
                part,
                format!("has an event {number}, at byte {offset}, that {cause}{hint}"),
            )
        })?;
        number += 1;
    }
    if reader.histories.is_empty() {
        return Err(Error::malformed(part, "has no measurements"));
    }
    Ok(reader.histories)
}

#[derive(Default)]
struct Reader<'a> {
    /// A crypto-agile log's algorithms, with their digests' sizes. `None` in a SHA-1 log.
    sizes: Option<BTreeMap<u16, usize>>,
    locality: u8,
    histories: BTreeMap<PcrId, History<'a>>,
}

impl<'a> Reader<'a> {
    fn event(&mut self, rest: &mut Cursor<'a>, is_first: bool) -> Result<(), String> {
        let (index, kind) = (rest.u32()?, rest.u32()?);
        let extends = kind != NO_ACTION && index != TXT_INFORMATION;
        if extends && index >= PCRS.into() {
            return Err(format!("is for PCR {index}, which no TPM has"));
        }
        let digests = self.digests(rest)?;
        let size = rest.u32()?;
        let data = rest.take(size as usize)?;
        if !extends {
            return self.note(data, is_first);
        }
        for (bank, digest) in Bank::ALL.into_iter().zip(digests) {
            let Some(digest) = digest else { continue };
            let locality = if index == 0 { self.locality } else { 0 };
            let history = self.histories.entry(PcrId { bank, index: index as u8 });
            history.or_insert(History { locality, events: Vec::new() }).events.push((digest, data));
        }
        Ok(())
    }

    /// By bank. An event may leave banks out, as tboot's do.
    fn digests(
        &self,
        rest: &mut Cursor<'a>,
    ) -> Result<[Option<&'a [u8]>; Bank::ALL.len()], String> {
        let mut digests = [None; Bank::ALL.len()];
        let Some(sizes) = &self.sizes else {
            digests[Bank::Sha1 as usize] = Some(rest.take(Bank::Sha1.size())?);
            return Ok(digests);
        };
        let count = rest.u32()?;
        if count == 0 || count as usize > sizes.len() {
            return Err(format!("has {count} digests, for {} algorithms", sizes.len()));
        }
        for _ in 0..count {
            let algorithm = rest.u16()?;
            let size = sizes.get(&algorithm).ok_or_else(|| {
                format!("uses the algorithm {algorithm:#06x}, which the log's header does not list")
            })?;
            let digest = rest.take(*size)?;
            if let Some(bank) = bank(algorithm)
                && digests[bank as usize].replace(digest).is_some()
            {
                return Err(format!("has two {bank} digests"));
            }
        }
        Ok(digests)
    }

    /// Takes in an event that extends nothing.
    fn note(&mut self, data: &[u8], is_first: bool) -> Result<(), String> {
        if let Some(header) = data.strip_prefix(b"Spec ID Event03\0").filter(|_| is_first) {
            self.sizes = Some(digest_sizes(Cursor(header))?);
        } else if let Some(locality) = data.strip_prefix(b"StartupLocality\0") {
            match *locality {
                [locality]
                    if LOCALITIES.contains(&locality)
                        && self.histories.keys().all(|id| id.index != 0) =>
                {
                    self.locality = locality;
                }
                _ => return Err("gives a start-up locality that is invalid or comes late".into()),
            }
        }
        Ok(())
    }
}

fn digest_sizes(mut header: Cursor<'_>) -> Result<BTreeMap<u16, usize>, String> {
    // The platform's class and the specification's version.
    header.take(8)?;
    let count = header.u32()?;
    if !(1..=MAX_ALGORITHMS).contains(&count) {
        return Err(format!("lists {count} algorithms, not 1 to the limit of {MAX_ALGORITHMS}"));
    }
    let mut sizes = BTreeMap::new();
    for _ in 0..count {
        let algorithm = header.u16()?;
        let size = usize::from(header.u16()?);
        if let Some(bank) = bank(algorithm)
            && bank.size() != size
        {
            return Err(format!("gives {bank} digests {size} bytes"));
        }
        sizes.insert(algorithm, size);
    }
    Ok(sizes)
}

fn bank(algorithm: u16) -> Option<Bank> {
    ALGORITHMS.iter().find(|(id, _)| id.value() == algorithm).map(|(_, bank)| *bank)
}

/// Unread bytes. A length in the input only ever slices them, so it cannot size an allocation.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, size: usize) -> Result<&'a [u8], String> {
        let left = self.0.len();
        self.0
            .split_off(..size)
            .ok_or_else(|| format!("is cut short: it needs {size} bytes where {left} are left"))
    }

    fn u16(&mut self) -> Result<u16, String> {
        self.take(2).map(|it| u16::from_le_bytes([it[0], it[1]]))
    }

    fn u32(&mut self) -> Result<u32, String> {
        self.take(4).map(|it| u32::from_le_bytes([it[0], it[1], it[2], it[3]]))
    }
}
