//! `TPM2_MakeCredential` without a TPM: see "Credential Protection" in part 1 of the TPM 2.0 library.

use cfb_mode::Encryptor;
use cfb_mode::cipher::KeyIvInit;
use getrandom::SysRng;
use heddle_claims::Bank;
use hmac::{Hmac, KeyInit, Mac};
use p256::elliptic_curve::Generate;
use p256::elliptic_curve::sec1::ToSec1Point;
use rsa::Oaep;

use crate::Error;
use crate::hash::{hash, random, with_digest};
use crate::key::Kind;
use crate::public::EndorsementKey;

const IDENTITY: &[u8] = b"IDENTITY\0";

/// A secret that a TPM gives up only if it holds both the endorsement and the attestation key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credential {
    /// The content of a `TPM2B_ID_OBJECT`: the secret, encrypted and tied to the attestation key.
    pub blob: Vec<u8>,
    /// The content of a `TPM2B_ENCRYPTED_SECRET`: the seed of the keys of `blob`.
    pub seed: Vec<u8>,
}

impl Credential {
    pub(crate) fn new(ek: &EndorsementKey, name: &[u8], secret: &[u8]) -> Result<Self, Error> {
        let (seed, encrypted_seed) = share_seed(ek)?;
        let key = derive(ek.hash, &seed, b"STORAGE\0", name, usize::from(ek.aes_bits / 8));
        let (mut identity, iv) = (sized(secret), [0; 16]);
        let encrypted = match ek.aes_bits {
            128 => Encryptor::<aes::Aes128>::new_from_slices(&key, &iv)
                .map(|it| it.encrypt(&mut identity)),
            _ => Encryptor::<aes::Aes256>::new_from_slices(&key, &iv)
                .map(|it| it.encrypt(&mut identity)),
        };
        encrypted.expect("the key is derived at its cipher's size");
        let key = derive(ek.hash, &seed, b"INTEGRITY\0", &[], ek.hash.size());
        let integrity = hmac(ek.hash, &key, &[&identity, name]);
        Ok(Self { blob: [sized(&integrity), identity].concat(), seed: encrypted_seed })
    }
}

/// A fresh seed, and the form of it that only the endorsement key can open.
fn share_seed(ek: &EndorsementKey) -> Result<(Vec<u8>, Vec<u8>), Error> {
    macro_rules! ecdh {
        ($curve:ident, $key:expr, $size:literal) => {{
            let own = $curve::ecdh::EphemeralSecret::try_generate()
                .map_err(|error| Error::Random(error.to_string()))?;
            let (ours, theirs) = (own.public_key().to_sec1_point(false), $key.to_sec1_point(false));
            let (x, y) = ours.as_bytes()[1..].split_at($size);
            let (shared, their_x) = (own.diffie_hellman($key), &theirs.as_bytes()[1..=$size]);
            // KDFe, for one digest's worth.
            let parts = [&1_u32.to_be_bytes()[..], shared.raw_secret_bytes(), IDENTITY, x, their_x];
            Ok((hash(ek.hash, &parts), [sized(x), sized(y)].concat()))
        }};
    }
    match &ek.key.0 {
        Kind::Rsa(key) => {
            let seed = random(ek.hash.size())?;
            let encrypted = with_digest!(ek.hash, D => {
                key.encrypt(&mut SysRng, Oaep::<D>::new_with_label(IDENTITY), &seed)
            });
            let cause = |error| format!("cannot protect a credential: {error}");
            Ok((seed, encrypted.map_err(|it| Error::malformed("endorsement key", cause(it)))?))
        }
        Kind::P256(key) => ecdh!(p256, key, 32),
        Kind::P384(key) => ecdh!(p384, key, 48),
    }
}

/// KDFa, for no more than one digest's worth.
fn derive(bank: Bank, seed: &[u8], label: &[u8], context: &[u8], size: usize) -> Vec<u8> {
    let bits = (size as u32 * 8).to_be_bytes();
    let mut key = hmac(bank, seed, &[&1_u32.to_be_bytes(), label, context, &bits]);
    key.truncate(size);
    key
}

fn hmac(bank: Bank, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    with_digest!(bank, D => {
        let mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any size");
        parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().to_vec()
    })
}

/// A `TPM2B`.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
