//! The one measurement that is accepted outside a log.
//!
//! From version 261, systemd extends some PCRs with a fixed word in the initrd, and the firmware's
//! log does not have it. Accepting it hides nothing: a log that replays to the quoted value with
//! this word after it is the PCR's whole history, as surely as one that replays without.

use heddle_claims::{Event, Pcr, PcrId};

use crate::hash::hash;
use crate::log::{self, LOCALITIES};

const WORD: &[u8] = b"os-separator";

/// Those of `systemd-pcrosseparator.service`.
const PCRS: [u8; 12] = [0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 14];

/// The separator as an event, if systemd measures it into this PCR.
pub(crate) fn event(id: PcrId) -> Option<Event> {
    PCRS.contains(&id.index).then(|| Event::new(hash(id.bank, &[WORD]), Some(WORD.to_vec())))
}

/// The values that one boot leaves in a PCR without systemd's separator, and with it. Any program
/// can turn the first into the second, so they prove the same.
///
/// `None` if systemd leaves this PCR alone, or no events tell whether `pcr` has the separator.
#[doc(hidden)]
pub fn around_os_separator(id: PcrId, pcr: &Pcr) -> Option<[Vec<u8>; 2]> {
    let separator = event(id)?;
    let events = pcr.events.as_deref()?;
    let with_separator = |value: &[u8]| hash(id.bank, &[value, &separator.digest]);
    let earlier_events = match events.split_last() {
        Some((last, earlier_events)) if last.digest == separator.digest => earlier_events,
        _ => return Some([pcr.value.clone(), with_separator(&pcr.value)]),
    };
    // Claims do not say in which locality PCR 0 has started.
    for locality in LOCALITIES {
        let digests = earlier_events.iter().map(|event| &event.digest[..]);
        let before = log::extend_all(id.bank, locality, digests);
        if with_separator(&before) == pcr.value {
            return Some([before, pcr.value.clone()]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use heddle_claims::Bank;

    use super::*;

    const PCR_0: PcrId = PcrId { bank: Bank::Sha256, index: 0 };

    #[test]
    fn the_value_before_the_separator_keeps_its_locality() {
        let events = vec![Event::new(vec![7; 32], None), event(PCR_0).unwrap()];
        let value_after = |count: usize| {
            log::extend_all(PCR_0.bank, 3, events[..count].iter().map(|event| &event.digest[..]))
        };
        let pcr = Pcr::new(value_after(2), Some(events.clone()));
        assert_eq!(around_os_separator(PCR_0, &pcr), Some([value_after(1), value_after(2)]));
    }

    #[test]
    fn a_value_without_events_may_have_the_separator_already() {
        assert_eq!(around_os_separator(PCR_0, &Pcr::new(vec![7; 32], None)), None);
    }
}
