//! The templates from which a TPM derives its keys. Any change to one gives another key.

use heddle_claims::Bank;
use tpm2_protocol::TpmUnmarshal;
use tpm2_protocol::basic::{TpmBuffer, TpmHandle};
use tpm2_protocol::data::*;

use crate::Error;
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

    pub(super) fn nonce_index(self) -> TpmHandle {
        TpmHandle::new(self.certificate_index().value() + 1)
    }

    pub(super) fn template_index(self) -> TpmHandle {
        TpmHandle::new(self.certificate_index().value() + 2)
    }

    /// The template of the key that the maker has certified, from what the maker has stored.
    pub(super) fn template(
        self,
        stored: Option<&[u8]>,
        nonce: Option<&[u8]>,
    ) -> Result<TpmtPublic, Error> {
        let refuse = |index: TpmHandle, cause: &str| {
            Error::Tpm(format!("has at the NV index {:#010x} {cause}", index.value()))
        };
        // The storage may be longer than the template.
        let mut template = match stored.map(TpmtPublic::unmarshal) {
            None => self.standard_template(),
            Some(Ok((template, _padding))) => template,
            Some(Err(error)) => {
                let cause = format!("an endorsement key's template that cannot be read: {error}");
                return Err(refuse(self.template_index(), &cause));
            }
        };
        let Some(nonce) = nonce else { return Ok(template) };
        let padded = |size: usize| match size.checked_sub(nonce.len()) {
            Some(missing) => Ok([nonce, &vec![0; missing]].concat()),
            None => {
                let cause = format!("an endorsement key's nonce of more than {size} bytes");
                Err(refuse(self.nonce_index(), &cause))
            }
        };
        template.unique = match self {
            Self::Rsa2048 => TpmuPublicId::Rsa(buffer(&padded(256)?)),
            Self::P256 => {
                TpmuPublicId::Ecc(TpmsEccPoint { x: buffer(&padded(32)?), y: buffer(&[0; 32]) })
            }
        };
        Ok(template)
    }

    fn standard_template(self) -> TpmtPublic {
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
