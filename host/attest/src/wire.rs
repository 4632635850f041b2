//! TPM structures to and from bytes.

use heddle_claims::{Bank, PCRS, PcrId};
use tpm2_protocol::data::{TpmAlgId, TpmlPcrSelection};
use tpm2_protocol::{TpmError, TpmUnmarshal};

use crate::Error;

/// Each bank's number in the TCG's registry of algorithms.
pub(crate) const ALGORITHMS: [(TpmAlgId, Bank); 4] = [
    (TpmAlgId::Sha1, Bank::Sha1),
    (TpmAlgId::Sha256, Bank::Sha256),
    (TpmAlgId::Sha384, Bank::Sha384),
    (TpmAlgId::Sha512, Bank::Sha512),
];

/// Reads a structure that must fill `bytes` exactly.
pub(crate) fn parse<T: TpmUnmarshal>(part: &'static str, bytes: &[u8]) -> Result<T, Error> {
    let cause = match T::unmarshal(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("should end at byte {} but goes on", bytes.len() - rest.len()),
        Err(TpmError::UnexpectedEnd { .. }) => format!("is cut short at byte {}", bytes.len()),
        Err(TpmError::InvalidMagicNumber { .. }) => "lacks the mark of what a TPM has made".into(),
        Err(TpmError::VariantNotAvailable { value, .. }) => {
            format!("has the unknown type or algorithm {value:#06x}")
        }
        Err(error) => format!("has a field that is out of range: {error}"),
    };
    Err(Error::malformed(part, cause))
}

pub(crate) fn bank(part: &'static str, algorithm: TpmAlgId) -> Result<Bank, Error> {
    let found = ALGORITHMS.iter().find(|(id, _)| *id == algorithm).map(|(_, bank)| *bank);
    found.ok_or_else(|| Error::malformed(part, format!("uses the unsupported hash {algorithm}")))
}

/// The selected PCRs, in the order in which the TPM hashes and lists them.
pub(crate) fn selected(part: &'static str, list: &TpmlPcrSelection) -> Result<Vec<PcrId>, Error> {
    let mut pcrs = Vec::new();
    for selection in list.iter() {
        let bits =
            selection.pcr_select.iter().flat_map(|byte| (0..8).map(move |at| byte >> at & 1));
        for (index, _) in (0..=u8::MAX).zip(bits).filter(|(_, bit)| *bit == 1) {
            if index >= PCRS {
                return Err(Error::malformed(
                    part,
                    format!("selects PCR {index}, beyond the last"),
                ));
            }
            pcrs.push(PcrId { bank: bank(part, selection.hash)?, index });
        }
    }
    Ok(pcrs)
}

/// A big-endian number as exactly `size` bytes. TPMs differ in whether they keep leading zeros.
pub(crate) fn padded(number: &[u8], size: usize) -> Option<Vec<u8>> {
    let digits = without_leading_zeros(number);
    Some([&vec![0; size.checked_sub(digits.len())?], digits].concat())
}

pub(crate) fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}
