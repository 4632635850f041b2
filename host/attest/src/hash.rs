//! Hash algorithms that are chosen at run time, and random bytes.

use heddle_claims::Bank;
use sha2::Digest;

use crate::Error;

/// Evaluates `$body` with `$digest` as the type of the bank's hash.
macro_rules! with_digest {
    ($bank:expr, $digest:ident => $body:expr) => {
        match $bank {
            Bank::Sha1 => with_digest!(@ sha1::Sha1, $digest => $body),
            Bank::Sha256 => with_digest!(@ sha2::Sha256, $digest => $body),
            Bank::Sha384 => with_digest!(@ sha2::Sha384, $digest => $body),
            Bank::Sha512 => with_digest!(@ sha2::Sha512, $digest => $body),
        }
    };
    (@ $type:ty, $digest:ident => $body:expr) => {{
        type $digest = $type;
        $body
    }};
}
pub(crate) use with_digest;

/// The hash of `parts`, end to end.
pub(crate) fn hash(bank: Bank, parts: &[&[u8]]) -> Vec<u8> {
    with_digest!(bank, D => parts.iter().fold(D::new(), D::chain_update).finalize().to_vec())
}

pub(crate) fn random(size: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; size];
    getrandom::fill(&mut bytes).map_err(|error| Error::Random(error.to_string()))?;
    Ok(bytes)
}
