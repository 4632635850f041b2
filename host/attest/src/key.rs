//! Public keys, and the signatures that they check.

use std::fmt;
use std::str::FromStr;

use heddle_claims::Bank;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::pkcs8::{DecodePublicKey, EncodePublicKey};
use rsa::traits::PublicKeyParts;
use rsa::{Pkcs1v15Sign, Pss};
use rustls_pki_types::SubjectPublicKeyInfoDer;
use rustls_pki_types::pem::PemObject;
use tpm2_protocol::data::{TpmtSignature, TpmuSignature};

use crate::Error;
use crate::hash::{hash, with_digest};
use crate::wire::{self, padded};

const MIN_RSA_BITS: u32 = 2048;

/// An RSA key of at least 2,048 bits, or a key on P-256 or P-384.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Rsa(rsa::PublicKey),
    P256(p256::PublicKey),
    P384(p384::PublicKey),
}

#[derive(Clone, Copy)]
pub(crate) enum Signature<'a> {
    RsaSsa(&'a [u8]),
    RsaPss(&'a [u8]),
    /// `r` and `s`.
    Ecdsa(&'a [u8], &'a [u8]),
    EcdsaDer(&'a [u8]),
}

impl PublicKey {
    /// Reads a `PUBLIC KEY` in PEM or DER.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(bytes).unwrap_or_else(|_| bytes.into());
        let kind = rsa::PublicKey::from_public_key_der(&der)
            .map(Kind::Rsa)
            .or_else(|_| p256::PublicKey::from_public_key_der(&der).map(Kind::P256))
            .or_else(|_| p384::PublicKey::from_public_key_der(&der).map(Kind::P384));
        Self::new(
            "key",
            kind.map_err(|_| {
                Error::malformed("key", "is not an RSA, P-256 or P-384 `PUBLIC KEY` in PEM or DER")
            })?,
        )
    }

    pub(crate) fn new(part: &'static str, kind: Kind) -> Result<Self, Error> {
        match &kind {
            Kind::Rsa(key) if key.n().bit_width() < MIN_RSA_BITS => {
                Err(Error::malformed(part, format!("has fewer than {MIN_RSA_BITS} bits")))
            }
            _ => Ok(Self(kind)),
        }
    }

    /// The name by which an operator lists this key.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(hash(Bank::Sha256, &[&self.to_der()]))
    }

    /// The form that [`Self::parse`] reads back.
    pub fn to_der(&self) -> Vec<u8> {
        let der = match &self.0 {
            Kind::Rsa(key) => key.to_public_key_der(),
            Kind::P256(key) => key.to_public_key_der(),
            Kind::P384(key) => key.to_public_key_der(),
        };
        der.expect("a valid key has a DER form").into_vec()
    }

    /// Checks a `TPMT_SIGNATURE`, and returns the hash that it uses.
    pub(crate) fn check_signature(&self, message: &[u8], signature: &[u8]) -> Result<Bank, Error> {
        let TpmtSignature { sig_alg, signature } = wire::parse("signature", signature)?;
        let (algorithm, signature) = match &signature {
            TpmuSignature::Rsassa(it) => (it.hash, Signature::RsaSsa(&it.sig)),
            TpmuSignature::Rsapss(it) => (it.hash, Signature::RsaPss(&it.sig)),
            TpmuSignature::Ecdsa(it) => {
                (it.hash, Signature::Ecdsa(&it.signature_r, &it.signature_s))
            }
            _ => {
                return Err(Error::malformed(
                    "signature",
                    format!("uses the unsupported scheme {sig_alg}"),
                ));
            }
        };
        let bank = wire::bank("signature", algorithm)?;
        self.verify(bank, message, signature).map(|()| bank).ok_or(Error::Signature)
    }

    pub(crate) fn verify(
        &self,
        bank: Bank,
        message: &[u8],
        signature: Signature<'_>,
    ) -> Option<()> {
        let digest = hash(bank, &[message]);
        macro_rules! ecdsa {
            ($curve:ident, $key:expr, $size:literal) => {{
                let signature = match signature {
                    Signature::Ecdsa(r, s) => $curve::ecdsa::Signature::from_slice(
                        &[padded(r, $size)?, padded(s, $size)?].concat(),
                    ),
                    Signature::EcdsaDer(der) => $curve::ecdsa::Signature::from_der(der),
                    _ => return None,
                };
                $curve::ecdsa::VerifyingKey::from($key)
                    .verify_prehash(&digest, &signature.ok()?)
                    .ok()
            }};
        }
        match (&self.0, signature) {
            (Kind::Rsa(key), Signature::RsaSsa(bytes)) => {
                key.verify(with_digest!(bank, D => Pkcs1v15Sign::new::<D>()), &digest, bytes).ok()
            }
            // Some TPMs salt with a digest's length, and others with all that fits.
            (Kind::Rsa(key), Signature::RsaPss(bytes)) => with_digest!(bank, D => {
                key.verify(Pss::<D> { salt_len: None, ..Pss::new() }, &digest, bytes).ok()
            }),
            (Kind::Rsa(_), _) => None,
            (Kind::P256(key), _) => ecdsa!(p256, key, 32),
            (Kind::P384(key), _) => ecdsa!(p384, key, 48),
        }
    }
}

/// The SHA-256 of a public key in DER, written in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(Vec<u8>);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

impl FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Bank::Sha256.parse_digest(text).map(Self)
    }
}
