//! Hash algorithms that are chosen at run time, and random bytes.

use aws_lc_rs::digest;
use heddle_claims::Bank;

use crate::Error;

pub(crate) fn algorithm(bank: Bank) -> &'static digest::Algorithm {
    match bank {
        Bank::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        Bank::Sha256 => &digest::SHA256,
        Bank::Sha384 => &digest::SHA384,
        Bank::Sha512 => &digest::SHA512,
    }
}

/// The hash of `parts`, end to end.
pub(crate) fn hash(bank: Bank, parts: &[&[u8]]) -> Vec<u8> {
    let mut context = digest::Context::new(algorithm(bank));
    for part in parts {
        context.update(part);
    }
    context.finish().as_ref().to_vec()
}

pub(crate) fn random(size: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; size];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Error::Random("their source has failed".into()))?;
    Ok(bytes)
}
