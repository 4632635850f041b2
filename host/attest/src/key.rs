//! Public keys and their fingerprints.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{self, EcdsaVerificationAlgorithm, ParsedPublicKey};
use heddle_claims::Bank;
use rustls_pki_types::SubjectPublicKeyInfoDer;
use rustls_pki_types::pem::PemObject;

use crate::Error;
use crate::hash::hash;
use crate::wire::{padded, without_leading_zeros};

/// The first byte of a point that is given by both of its coordinates.
const UNCOMPRESSED: u8 = 4;

/// An RSA key of at least 2,048 bits, or a key on P-256 or P-384.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    pub(crate) kind: KeyKind,
    /// Its `SubjectPublicKeyInfo`, as the library writes it.
    pub(crate) der: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Rsa,
    Ecc(Curve),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Curve {
    P256,
    P384,
}

impl Curve {
    /// The hash whose digests are as long as one coordinate.
    pub(crate) fn bank(self) -> Bank {
        match self {
            Self::P256 => Bank::Sha256,
            Self::P384 => Bank::Sha384,
        }
    }

    /// The bytes in one coordinate.
    pub(crate) fn size(self) -> usize {
        self.bank().size()
    }

    pub(crate) fn ecdsa(self) -> &'static EcdsaVerificationAlgorithm {
        match self {
            Self::P256 => &signature::ECDSA_P256_SHA256_FIXED,
            Self::P384 => &signature::ECDSA_P384_SHA384_FIXED,
        }
    }
}

impl PublicKey {
    /// Reads a `PUBLIC KEY` in PEM or DER.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(bytes).unwrap_or_else(|_| bytes.into());
        let key = Self::rsa_from_der(&der)
            .or_else(|| Self::on_curve(Curve::P256, &der))
            .or_else(|| Self::on_curve(Curve::P384, &der));
        // The library also takes bare points, PKCS #1, and anything at all after the key.
        let key = key.filter(|key| key.is_all_of(&der));
        let cause = "is not an RSA, P-256 or P-384 `PUBLIC KEY` in PEM or DER";
        key.ok_or_else(|| Error::malformed("key", cause))?.unless_weak("key")
    }

    /// Whether `der`, from which it was read, is its `SubjectPublicKeyInfo` and nothing more.
    fn is_all_of(&self, der: &[u8]) -> bool {
        let is_compressed = match self.kind {
            KeyKind::Ecc(curve) => der.len() + curve.size() == self.der.len(),
            KeyKind::Rsa => false,
        };
        der == self.der || is_compressed
    }

    pub(crate) fn from_modulus(modulus: &[u8], exponent: u32) -> Option<Self> {
        let exponent = exponent.to_be_bytes();
        let components = rsa::PublicKeyComponents {
            n: without_leading_zeros(modulus),
            e: without_leading_zeros(&exponent),
        };
        Self::rsa_from_der(components.as_der().ok()?.as_ref())
    }

    pub(crate) fn from_point(curve: Curve, x: &[u8], y: &[u8]) -> Option<Self> {
        let point = [vec![UNCOMPRESSED], padded(x, curve.size())?, padded(y, curve.size())?];
        Self::on_curve(curve, &point.concat())
    }

    fn rsa_from_der(der: &[u8]) -> Option<Self> {
        let der = rsa::PublicKey::from_der(der).ok()?.as_der().ok()?;
        Some(Self { kind: KeyKind::Rsa, der: der.as_ref().to_vec() })
    }

    fn on_curve(curve: Curve, point_or_der: &[u8]) -> Option<Self> {
        let der = ParsedPublicKey::new(curve.ecdsa(), point_or_der).ok()?.as_der().ok()?;
        Some(Self { kind: KeyKind::Ecc(curve), der: der.as_ref().to_vec() })
    }

    pub(crate) fn unless_weak(self, part: &'static str) -> Result<Self, Error> {
        // `PublicEncryptingKey` is the type that checks a key's size.
        if self.kind == KeyKind::Rsa && rsa::PublicEncryptingKey::from_der(&self.der).is_err() {
            return Err(Error::malformed(part, "has fewer than 2048 bits, or more than 8192"));
        }
        Ok(self)
    }

    /// The name by which an operator lists this key.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(hash(Bank::Sha256, &[&self.der]))
    }

    /// The form that [`Self::parse`] reads back.
    pub fn to_der(&self) -> Vec<u8> {
        self.der.clone()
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
