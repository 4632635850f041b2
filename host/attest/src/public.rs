//! A TPM's description of a key, and what it must say of an endorsement or attestation key.

use heddle_claims::Bank;
use tpm2_protocol::data::{
    TpmAlgId, TpmEccCurve, TpmaObject, TpmsEccParms, TpmsRsaParms, TpmtPublic, TpmuAsymScheme,
    TpmuPublicId, TpmuPublicParms, TpmuSymKeyBits, TpmuSymMode,
};

use crate::hash::hash;
use crate::key::Curve;
use crate::{Error, PublicKey, wire};

const EK: &str = "endorsement key";
const AK: &str = "attestation key";

/// What an exponent of 0 stands for.
const DEFAULT_EXPONENT: u32 = 65_537;

/// The key was made in this TPM, cannot leave it, and signs nothing that only looks like a quote.
const AK_ATTRIBUTES: [(TpmaObject, &str); 5] = [
    (TpmaObject::FIXED_TPM, "fixedTPM"),
    (TpmaObject::FIXED_PARENT, "fixedParent"),
    (TpmaObject::SENSITIVE_DATA_ORIGIN, "sensitiveDataOrigin"),
    (TpmaObject::RESTRICTED, "restricted"),
    (TpmaObject::SIGN_ENCRYPT, "sign"),
];

pub(crate) struct EndorsementKey {
    pub(crate) key: PublicKey,
    /// The hash and the AES key size with which it protects credentials.
    pub(crate) hash: Bank,
    pub(crate) aes_bits: u16,
}

impl EndorsementKey {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let public: TpmtPublic = wire::parse(EK, bytes)?;
        let (TpmuPublicParms::Rsa(TpmsRsaParms { symmetric, .. })
        | TpmuPublicParms::Ecc(TpmsEccParms { symmetric, .. })) = public.parameters
        else {
            return Err(unsupported(EK));
        };
        match (symmetric.key_bits, symmetric.mode) {
            (TpmuSymKeyBits::Aes(bits), TpmuSymMode::Aes(TpmAlgId::Cfb))
                if matches!(bits.value(), 128 | 256) =>
            {
                let (key, hash) = (key(EK, &public)?, strong_hash(EK, public.name_alg)?);
                Ok(Self { key, hash, aes_bits: bits.value() })
            }
            _ => Err(Error::malformed(EK, "uses neither AES-128 nor AES-256 in CFB mode")),
        }
    }
}

pub(crate) struct AttestationKey {
    pub(crate) key: PublicKey,
    /// A hash over the key and its attributes. It is computed here, never taken from the node.
    pub(crate) name: Vec<u8>,
}

impl AttestationKey {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let public: TpmtPublic = wire::parse(AK, bytes)?;
        let attributes = public.object_attributes;
        if let Some((_, name)) = AK_ATTRIBUTES.iter().find(|(it, _)| !attributes.contains(*it)) {
            return Err(Error::malformed(AK, format!("lacks the attribute `{name}`")));
        }
        if attributes.contains(TpmaObject::DECRYPT) {
            return Err(Error::malformed(AK, "has the attribute `decrypt`"));
        }
        let (scheme, details) = match public.parameters {
            TpmuPublicParms::Rsa(it) => (it.scheme.scheme, it.scheme.details),
            TpmuPublicParms::Ecc(it) => (it.scheme.scheme, it.scheme.details),
            _ => return Err(unsupported(AK)),
        };
        let (TpmAlgId::Rsassa | TpmAlgId::Rsapss | TpmAlgId::Ecdsa, TpmuAsymScheme::Hash(details)) =
            (scheme, details)
        else {
            return Err(Error::malformed(AK, format!("uses the unsupported scheme {scheme}")));
        };
        strong_hash(AK, details.hash_alg)?;
        let digest = hash(strong_hash(AK, public.name_alg)?, &[bytes]);
        let name = [&public.name_alg.value().to_be_bytes()[..], &digest].concat();
        Ok(Self { key: key(AK, &public)?, name })
    }
}

/// With a SHA-1 collision, a node could have its TPM sign a quote of the node's own making.
fn strong_hash(part: &'static str, algorithm: TpmAlgId) -> Result<Bank, Error> {
    match wire::bank(part, algorithm)? {
        Bank::Sha1 => Err(Error::malformed(part, "uses SHA-1")),
        bank => Ok(bank),
    }
}

fn unsupported(part: &'static str) -> Error {
    Error::malformed(part, "is not a valid RSA, P-256 or P-384 key")
}

fn key(part: &'static str, public: &TpmtPublic) -> Result<PublicKey, Error> {
    let key = match (&public.parameters, &public.unique) {
        (TpmuPublicParms::Rsa(parameters), TpmuPublicId::Rsa(modulus)) => {
            let exponent = Some(parameters.exponent.value()).filter(|it| *it != 0);
            PublicKey::from_modulus(modulus, exponent.unwrap_or(DEFAULT_EXPONENT))
        }
        (TpmuPublicParms::Ecc(parameters), TpmuPublicId::Ecc(point)) => match parameters.curve_id {
            TpmEccCurve::NistP256 => PublicKey::from_point(Curve::P256, &point.x, &point.y),
            TpmEccCurve::NistP384 => PublicKey::from_point(Curve::P384, &point.x, &point.y),
            _ => None,
        },
        _ => None,
    };
    key.ok_or_else(|| unsupported(part))?.unless_weak(part)
}
