//! `TPM2_MakeCredential` without a TPM: see "Credential Protection" in part 1 of the TPM 2.0 library.

use aws_lc_rs::agreement::{self, ECDH_P256, ECDH_P384, PrivateKey, UnparsedPublicKey};
use aws_lc_rs::cipher::{AES_128, AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hmac, rsa};
use heddle_claims::Bank;

use crate::Error;
use crate::hash::{hash, random};
use crate::key::{Curve, KeyKind};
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
        let shared = match ek.key.kind {
            KeyKind::Rsa => encrypt_seed(ek, random(ek.hash.size())?),
            KeyKind::Ecc(curve) => agree_on_seed(ek, curve),
        };
        let refuse = |_| Error::malformed("endorsement key", "cannot protect a credential");
        let Seed { plain: seed, encrypted } = shared.map_err(refuse)?;
        let key = derive(ek.hash, &seed, b"STORAGE\0", name, usize::from(ek.aes_bits / 8));
        let identity = aes_cfb(&key, sized(secret)).map_err(refuse)?;
        let key = derive(ek.hash, &seed, b"INTEGRITY\0", &[], ek.hash.size());
        let integrity = hmac(ek.hash, &key, &[&identity, name]);
        Ok(Self { blob: [sized(&integrity), identity].concat(), seed: encrypted })
    }
}

struct Seed {
    plain: Vec<u8>,
    /// The form that only the endorsement key can open.
    encrypted: Vec<u8>,
}

fn encrypt_seed(ek: &EndorsementKey, plain: Vec<u8>) -> Result<Seed, Unspecified> {
    let padding = match ek.hash {
        Bank::Sha1 => &rsa::OAEP_SHA1_MGF1SHA1,
        Bank::Sha256 => &rsa::OAEP_SHA256_MGF1SHA256,
        Bank::Sha384 => &rsa::OAEP_SHA384_MGF1SHA384,
        Bank::Sha512 => &rsa::OAEP_SHA512_MGF1SHA512,
    };
    let key = rsa::OaepPublicEncryptingKey::new(rsa::PublicEncryptingKey::from_der(&ek.key.der)?)?;
    let mut room = vec![0; key.ciphertext_size()];
    let encrypted = key.encrypt(padding, &plain, &mut room, Some(IDENTITY))?.to_vec();
    Ok(Seed { plain, encrypted })
}

fn agree_on_seed(ek: &EndorsementKey, curve: Curve) -> Result<Seed, Unspecified> {
    let algorithm = match curve {
        Curve::P256 => &ECDH_P256,
        Curve::P384 => &ECDH_P384,
    };
    let own = PrivateKey::generate(algorithm)?;
    let own_point = own.compute_public_key()?;
    let (x, y) = coordinates(own_point.as_ref(), curve);
    let (their_x, _) = coordinates(&ek.key.der, curve);
    agreement::agree(&own, UnparsedPublicKey::new(algorithm, &ek.key.der), Unspecified, |shared| {
        // KDFe, for one digest's worth.
        let plain = hash(ek.hash, &[&1_u32.to_be_bytes(), shared, IDENTITY, x, their_x]);
        Ok(Seed { plain, encrypted: [sized(x), sized(y)].concat() })
    })
}

/// An uncompressed point, alone or in DER, ends with its two coordinates.
fn coordinates(point: &[u8], curve: Curve) -> (&[u8], &[u8]) {
    point[point.len() - 2 * curve.size()..].split_at(curve.size())
}

/// Each key is used once, so the TPM's scheme has an IV of zeros.
fn aes_cfb(key: &[u8], mut text: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
    let algorithm = if key.len() == 16 { &AES_128 } else { &AES_256 };
    let key = EncryptingKey::cfb128(UnboundCipherKey::new(algorithm, key)?)?;
    key.less_safe_encrypt(&mut text, EncryptionContext::Iv128([0; 16].into()))?;
    Ok(text)
}

/// KDFa, for no more than one digest's worth.
fn derive(bank: Bank, seed: &[u8], label: &[u8], context: &[u8], size: usize) -> Vec<u8> {
    let bits = (size as u32 * 8).to_be_bytes();
    let mut key = hmac(bank, seed, &[&1_u32.to_be_bytes(), label, context, &bits]);
    key.truncate(size);
    key
}

fn hmac(bank: Bank, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let algorithm = match bank {
        Bank::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        Bank::Sha256 => hmac::HMAC_SHA256,
        Bank::Sha384 => hmac::HMAC_SHA384,
        Bank::Sha512 => hmac::HMAC_SHA512,
    };
    hmac::sign(&hmac::Key::new(algorithm, key), &parts.concat()).as_ref().to_vec()
}

/// A `TPM2B`.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
