//! RSA-PSS with SHA-1, as in sections 8.1.2 and 9.1.2 of RFC 8017, which aws-lc-rs does not offer.
//!
//! No key with this scheme can enrol. Only the offline check of a quote comes here.

use aws_lc_rs::rsa;
use heddle_claims::Bank;
use num_bigint::BigUint;

use crate::hash::hash;
use crate::wire::{padded, without_leading_zeros};

const TRAILER: u8 = 0xBC;

/// Whether `signature` is that of `message` by the RSA key in `der`.
pub(crate) fn is_valid(der: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let Ok(key) = rsa::PublicKey::from_der(der) else { return false };
    let modulus = BigUint::from_bytes_be(key.modulus().big_endian_without_leading_zero());
    let exponent = BigUint::from_bytes_be(key.exponent().big_endian_without_leading_zero());
    let number = BigUint::from_bytes_be(signature);
    if signature.len() != key.modulus_len() || number >= modulus {
        return false;
    }
    let encoded = number.modpow(&exponent, &modulus);
    let bits = modulus.bits() - 1;
    if encoded.bits() > bits {
        return false;
    }
    let Some(encoded) = padded(&encoded.to_bytes_be(), bits.div_ceil(8) as usize) else {
        return false;
    };
    let [rest @ .., TRAILER] = &encoded[..] else { return false };
    let (masked, digest) = rest.split_at(rest.len() - Bank::Sha1.size());

    let mask = (0_u32..).flat_map(|count| hash(Bank::Sha1, &[digest, &count.to_be_bytes()]));
    let mut block = Vec::from_iter(masked.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
    let spare_bits = 8 * encoded.len() as u64 - bits;
    block[0] &= 0xFF >> spare_bits;
    // The block is zeros, a one, and the salt.
    let [1, salt @ ..] = without_leading_zeros(&block) else { return false };
    hash(Bank::Sha1, &[&[0; 8], &hash(Bank::Sha1, &[message]), salt]) == digest
}
