//! Reads the state of Secure Boot from the events of PCR 7.

use heddle_claims::{Claims, Event};

use crate::hash::hash;

/// `EFI_GLOBAL_VARIABLE`, as it is stored.
const GLOBAL: [u8; 16] = *b"\x61\xDF\xE4\x8B\xCA\x93\xD2\x11\xAA\x0D\x00\xE0\x98\x03\x2B\x8C";

const NAME: &str = "SecureBoot";

/// The size of a separator's data.
const SEPARATOR: usize = 4;

const PCR: u8 = 7;

/// What firmware measures to say that its checks could have been bypassed, and how to tell a person.
const WEAKNESSES: [(&[u8], &str); 4] = [
    (b"UEFI Debug Mode", "a firmware debugger was on"),
    (b"DMA Protection Disabled", "DMA protection was off"),
    (b"Security Level is Downgraded to 0", "Thunderbolt's security was off"),
    // The separator that firmware measures after an error.
    (&[1, 0, 0, 0], "the firmware failed to measure something"),
];

/// Whether Secure Boot was on, or `None` if the events prove neither.
pub(crate) fn state(claims: &Claims) -> Option<bool> {
    // Firmware may leave a bank untouched, for whatever boots to fill. So all must agree.
    let pcrs = claims.pcrs.iter().filter(|(id, _)| id.index == PCR);
    let states = pcrs.map(|(_, pcr)| pcr.events.as_deref().and_then(variable_state));
    let is_on = states.reduce(|a, b| a.filter(|_| a == b)).flatten()?;
    if is_on && secure_boot_weakness(claims).is_some() {
        return None;
    }
    Some(is_on)
}

/// What PCR 7 records that keeps it from proving Secure Boot, such as `a firmware debugger was on`.
#[doc(hidden)]
pub fn secure_boot_weakness(claims: &Claims) -> Option<&'static str> {
    for (id, pcr) in claims.pcrs.iter().filter(|(id, _)| id.index == PCR) {
        for (data, words) in WEAKNESSES {
            // By digest, since a node can withhold the data. Some firmware ends a text with NUL.
            let digests = [hash(id.bank, &[data]), hash(id.bank, &[data, &[0]])];
            if pcr.events.iter().flatten().any(|event| digests.contains(&event.digest)) {
                return Some(words);
            }
        }
    }
    None
}

/// Whatever has booted can extend PCR 7 with a variable of its own making, and can withhold the
/// data of the real one. So only the first counts, before the firmware's separator, and with no
/// unreadable event before it.
fn variable_state(events: &[Event]) -> Option<bool> {
    let readable = events.iter().map_while(|event| event.data.as_deref());
    readable.take_while(|data| data.len() != SEPARATOR).find_map(value).map(|it| it == [1])
}

/// The value in a `UEFI_VARIABLE_DATA`, if that is the variable `SecureBoot`.
fn value(data: &[u8]) -> Option<&[u8]> {
    let rest = data.strip_prefix(&GLOBAL)?.strip_prefix(&(NAME.len() as u64).to_le_bytes())?;
    let (_size, rest) = rest.split_first_chunk::<8>()?;
    rest.strip_prefix(&utf16(NAME)[..])
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable(value: &[u8]) -> Option<Vec<u8>> {
        let sizes = [10, value.len() as u64].map(u64::to_le_bytes).concat();
        Some([&GLOBAL[..], &sizes, &utf16(NAME), value].concat())
    }

    fn state_of<const N: usize>(data: [Option<Vec<u8>>; N]) -> Option<bool> {
        variable_state(&data.map(|data| Event::new(Vec::new(), data)))
    }

    #[test]
    fn the_firmwares_variable_decides() {
        assert_eq!(state_of([variable(&[1])]), Some(true));
        assert_eq!(state_of([variable(&[0])]), Some(false));
        assert_eq!(state_of([variable(&[])]), Some(false));
        assert_eq!(state_of([Some(b"a maker's own note".into()), variable(&[1])]), Some(true));
    }

    #[test]
    fn a_later_variable_proves_nothing() {
        assert_eq!(state_of([variable(&[0]), variable(&[1])]), Some(false));
        assert_eq!(state_of([None, variable(&[1])]), None);
        assert_eq!(state_of([Some(vec![0; 4]), variable(&[1])]), None);
    }
}
