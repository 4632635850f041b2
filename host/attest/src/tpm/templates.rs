//! The templates from which a TPM derives its keys. Any change to one gives another key.

use heddle_claims::Bank;
use tpm2_protocol::basic::{TpmBuffer, TpmHandle};
use tpm2_protocol::data::*;

use crate::hash::hash;

/// An endorsement key, by its template in the TCG's EK Credential Profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EkKind {
    /// Template L-1.
    Rsa2048,
    /// Template L-2.
    P256,
}

impl EkKind {
    pub(super) fn certificate_index(self) -> TpmHandle {
        TpmHandle::new(match self {
            Self::Rsa2048 => 0x01C0_0002,
            Self::P256 => 0x01C0_000A,
        })
    }

    pub(super) fn template(self) -> TpmtPublic {
        let symmetric = TpmtSymDef {
            algorithm: TpmAlgId::Aes,
            key_bits: TpmuSymKeyBits::Aes(128.into()),
            mode: TpmuSymMode::Aes(TpmAlgId::Cfb),
        };
        let (object_type, parameters, unique) = match self {
            Self::Rsa2048 => {
                let scheme =
                    TpmtRsaScheme { scheme: TpmAlgId::Null, details: TpmuAsymScheme::Null };
                let rsa =
                    TpmsRsaParms { symmetric, scheme, key_bits: 2048.into(), exponent: 0.into() };
                (TpmAlgId::Rsa, TpmuPublicParms::Rsa(rsa), TpmuPublicId::Rsa(buffer(&[0; 256])))
            }
            Self::P256 => {
                let point = TpmsEccPoint { x: buffer(&[0; 32]), y: buffer(&[0; 32]) };
                (
                    TpmAlgId::Ecc,
                    p256(symmetric, TpmAlgId::Null, TpmuAsymScheme::Null),
                    TpmuPublicId::Ecc(point),
                )
            }
        };
        TpmtPublic {
            object_type,
            name_alg: TpmAlgId::Sha256,
            object_attributes: confined() | TpmaObject::ADMIN_WITH_POLICY | TpmaObject::DECRYPT,
            auth_policy: buffer(&endorsement_policy()),
            parameters,
            unique,
        }
    }
}

/// ECDSA on P-256, which every PC's TPM has and derives quickly.
pub(super) fn attestation_key() -> TpmtPublic {
    let hash = TpmuAsymScheme::Hash(TpmsSchemeHash { hash_alg: TpmAlgId::Sha256 });
    let usage = TpmaObject::USER_WITH_AUTH | TpmaObject::NO_DA | TpmaObject::SIGN_ENCRYPT;
    TpmtPublic {
        object_type: TpmAlgId::Ecc,
        name_alg: TpmAlgId::Sha256,
        object_attributes: confined() | usage,
        auth_policy: buffer(&[]),
        parameters: p256(no_cipher(), TpmAlgId::Ecdsa, hash),
        // Sets this key apart from other programs' keys of the same kind.
        unique: TpmuPublicId::Ecc(TpmsEccPoint { x: buffer(b"heddle"), y: buffer(&[]) }),
    }
}

pub(super) fn no_cipher() -> TpmtSymDef {
    TpmtSymDef {
        algorithm: TpmAlgId::Null,
        key_bits: TpmuSymKeyBits::Null,
        mode: TpmuSymMode::Null,
    }
}

fn confined() -> TpmaObject {
    TpmaObject::FIXED_TPM
        | TpmaObject::FIXED_PARENT
        | TpmaObject::SENSITIVE_DATA_ORIGIN
        | TpmaObject::RESTRICTED
}

fn p256(symmetric: TpmtSymDef, scheme: TpmAlgId, details: TpmuAsymScheme) -> TpmuPublicParms {
    TpmuPublicParms::Ecc(TpmsEccParms {
        symmetric,
        scheme: TpmtEccScheme { scheme, details },
        curve_id: TpmEccCurve::NistP256,
        kdf: TpmtKdfScheme { scheme: TpmAlgId::Null, details: TpmuKdfScheme::Null },
    })
}

/// The digest of a policy that is one `TPM2_PolicySecret` of the endorsement hierarchy.
fn endorsement_policy() -> Vec<u8> {
    let [command, hierarchy] =
        [TpmCc::PolicySecret.value(), TpmRh::Endorsement.value()].map(u32::to_be_bytes);
    hash(Bank::Sha256, &[&hash(Bank::Sha256, &[&[0; 32], &command, &hierarchy])])
}

fn buffer<const N: usize>(bytes: &[u8]) -> TpmBuffer<N> {
    bytes.try_into().expect("a template's constants fit their fields")
}
