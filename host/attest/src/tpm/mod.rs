//! The node's side of attestation.

mod link;
mod templates;

use std::collections::BTreeSet;
use std::path::Path;

use heddle_claims::{Bank, PcrId};
use tpm2_protocol::basic::TpmHandle;
use tpm2_protocol::data::{
    TpmAlgId, TpmRh, TpmSe, TpmaNv, TpmaObject, TpmlPcrSelection, TpmsNvPublic, TpmsPcrSelection,
    TpmtPublic, TpmuAttest,
};
use tpm2_protocol::frame::*;

use self::link::{Link, PASSWORD, fit, to_bytes};
pub use self::templates::EkKind;
use crate::hash::{hash, random};
use crate::verifier::without_ima;
use crate::wire::{self, ALGORITHMS};
use crate::{Challenge, Credential, Error, Evidence, Identity, PcrValues};

/// Every TPM can read this much of its storage at once.
const NV_CHUNK: u16 = 512;

/// How often a quote is tried while PCRs change under it.
const QUOTE_TRIES: usize = 3;

/// A node's TPM, whose endorsement hierarchy has no password.
///
/// Both keys are derived from the TPM's own seed for each operation. So they are the same after a
/// reboot, and nothing is stored or left loaded.
pub struct Tpm {
    link: Link,
}

impl Tpm {
    /// Opens a device such as `/dev/tpmrm0`, or a software TPM's Unix socket.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { link: Link::open(path.as_ref())? })
    }

    /// The first kind of endorsement key that the TPM has a certificate for, or else RSA.
    pub fn ek_kind(&mut self) -> Result<EkKind, Error> {
        let has_only_p256 = self.nv_public(EkKind::Rsa2048.certificate_index())?.is_none()
            && self.nv_public(EkKind::P256.certificate_index())?.is_some();
        Ok(if has_only_p256 { EkKind::P256 } else { EkKind::Rsa2048 })
    }

    /// The keys to enrol with.
    pub fn identity(&mut self, kind: EkKind) -> Result<Identity, Error> {
        let template = self.ek_template(kind)?;
        Ok(Identity {
            ek: self.with_key(template, |_, _, public| to_bytes(public))?,
            certificate: self.read_nv(kind.certificate_index())?,
            ak: self.with_key(templates::attestation_key(), |_, _, public| to_bytes(public))?,
        })
    }

    /// Reads the secret in a credential that was made for [`Self::identity`].
    pub fn activate(&mut self, kind: EkKind, credential: &Credential) -> Result<Vec<u8>, Error> {
        let credential_blob = fit("credential", &credential.blob)?;
        let secret = fit("credential", &credential.seed)?;
        let template = self.ek_template(kind)?;
        // A maker's own template may ask for a password in place of the standard policy.
        let takes_password = template.object_attributes.contains(TpmaObject::USER_WITH_AUTH);
        self.with_key(template, |tpm, ek, _| {
            tpm.with_key(templates::attestation_key(), |tpm, ak, _| {
                let command =
                    TpmActivateCredentialCommand { handles: [ak, ek], credential_blob, secret };
                let activate = |tpm: &mut Self, session| {
                    let answer: TpmActivateCredentialResponse =
                        tpm.link.call(&command, &[PASSWORD, session])?;
                    Ok(answer.cert_info.to_vec())
                };
                if takes_password {
                    activate(tpm, PASSWORD)
                } else {
                    tpm.with_endorsement_session(activate)
                }
            })
        })
    }

    /// Answers a challenge, without PCR 10 if that will not hold still. The caller adds the logs that
    /// it has.
    pub fn quote(&mut self, challenge: &Challenge) -> Result<Evidence, Error> {
        self.with_key(templates::attestation_key(), |tpm, ak, _| {
            if let Some(evidence) = tpm.try_quote(ak, &challenge.nonce, &challenge.pcrs)? {
                return Ok(evidence);
            }
            if let Some(others) = without_ima(&challenge.pcrs)
                && let Some(evidence) = tpm.try_quote(ak, &challenge.nonce, &others)?
            {
                return Ok(evidence);
            }
            Err(Error::Tpm("has PCRs that change faster than they can be quoted".into()))
        })
    }

    /// A quote has only a digest of the values, so they are read before and after it. `None` if
    /// each quote has caught values that neither reading has.
    fn try_quote(
        &mut self,
        ak: TpmHandle,
        nonce: &[u8],
        wanted: &BTreeSet<PcrId>,
    ) -> Result<Option<Evidence>, Error> {
        let command = TpmQuoteCommand {
            handles: [ak],
            qualifying_data: fit("nonce", nonce)?,
            in_scheme: Default::default(),
            pcr_select: selection(wanted)?,
        };
        let mut pcrs = self.read_pcrs(wanted.clone())?;
        for _ in 0..QUOTE_TRIES {
            let TpmQuoteResponse { quoted, signature, .. } =
                self.link.call(&command, &[PASSWORD])?;
            let is_quoted = |pcrs: &PcrValues| {
                let digest = hash(Bank::Sha256, &Vec::from_iter(pcrs.values().map(Vec::as_slice)));
                matches!(&quoted.attested, TpmuAttest::Quote(it) if *it.pcr_digest == digest)
            };
            if !is_quoted(&pcrs) {
                pcrs = self.read_pcrs(wanted.clone())?;
            }
            if is_quoted(&pcrs) {
                let (quote, signature) = (to_bytes(&*quoted)?, to_bytes(&signature)?);
                return Ok(Some(Evidence { quote, signature, pcrs, logs: Vec::new() }));
            }
        }
        Ok(None)
    }

    /// A TPM answers with at most eight values at once.
    fn read_pcrs(&mut self, mut wanted: BTreeSet<PcrId>) -> Result<PcrValues, Error> {
        let mut values = PcrValues::new();
        while let Some(&first) = wanted.first() {
            let command = TpmPcrReadCommand { handles: [], pcr_selection_in: selection(&wanted)? };
            let answer: TpmPcrReadResponse = self.link.call(&command, &[])?;
            let read = wire::selected("TPM's answer", &answer.pcr_selection_out)?;
            values.extend(read.into_iter().zip(answer.pcr_values.iter().map(|it| it.to_vec())));
            if !values.contains_key(&first) {
                return Err(Error::Tpm(format!("has no {first}; is that bank switched on?")));
            }
            wanted.retain(|id| !values.contains_key(id));
        }
        Ok(values)
    }

    fn ek_template(&mut self, kind: EkKind) -> Result<TpmtPublic, Error> {
        let stored = self.read_nv(kind.template_index())?;
        let nonce = self.read_nv(kind.nonce_index())?;
        kind.template(stored.as_deref(), nonce.as_deref())
    }

    /// `None` for an index of the TPM's storage that does not exist, or has never been written.
    fn nv_public(&mut self, index: TpmHandle) -> Result<Option<TpmsNvPublic>, Error> {
        let command = TpmNvReadPublicCommand { handles: [index] };
        let answer: Option<TpmNvReadPublicResponse> = self.link.call_if_handle_exists(&command)?;
        let public = answer.map(|answer| answer.nv_public.inner);
        Ok(public.filter(|public| public.attributes.contains(TpmaNv::WRITTEN)))
    }

    fn read_nv(&mut self, index: TpmHandle) -> Result<Option<Vec<u8>>, Error> {
        let Some(public) = self.nv_public(index)? else { return Ok(None) };
        let reads_itself = public.attributes.contains(TpmaNv::AUTHREAD);
        let handles = [if reads_itself { index } else { handle(TpmRh::Owner) }, index];
        let total = public.data_size.value();
        let mut content = Vec::new();
        for offset in (0..total).step_by(NV_CHUNK.into()) {
            let size = NV_CHUNK.min(total - offset);
            let command = TpmNvReadCommand { handles, size: size.into(), offset: offset.into() };
            let answer: TpmNvReadResponse = self.link.call(&command, &[PASSWORD])?;
            content.extend_from_slice(&answer.data);
        }
        Ok(Some(content))
    }

    fn with_key<T>(
        &mut self,
        template: TpmtPublic,
        work: impl FnOnce(&mut Self, TpmHandle, &TpmtPublic) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let command = TpmCreatePrimaryCommand {
            handles: [handle(TpmRh::Endorsement)],
            in_sensitive: Default::default(),
            in_public: template.into(),
            outside_info: Default::default(),
            creation_pcr: Default::default(),
        };
        let TpmCreatePrimaryResponse { handles: [key], out_public, .. } =
            self.link.call(&command, &[PASSWORD])?;
        let result = work(self, key, &out_public);
        self.flush(key, result)
    }

    /// An endorsement key serves only a session that has shown its hierarchy's password.
    fn with_endorsement_session<T>(
        &mut self,
        work: impl FnOnce(&mut Self, TpmHandle) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let command = TpmStartAuthSessionCommand {
            handles: [handle(TpmRh::Null); 2],
            nonce_caller: fit("nonce", &random(Bank::Sha256.size())?)?,
            encrypted_salt: Default::default(),
            session_type: TpmSe::Policy,
            symmetric: templates::no_cipher(),
            auth_hash: TpmAlgId::Sha256,
        };
        let TpmStartAuthSessionResponse { handles: [session], .. } =
            self.link.call(&command, &[])?;
        let command = TpmPolicySecretCommand {
            handles: [handle(TpmRh::Endorsement), session],
            nonce_tpm: Default::default(),
            cp_hash_a: Default::default(),
            policy_ref: Default::default(),
            expiration: 0.into(),
        };
        let shown = self.link.call::<TpmPolicySecretResponse>(&command, &[PASSWORD]);
        let result = shown.and_then(|_| work(self, session));
        self.flush(session, result)
    }

    /// Unloads a key or session whatever became of the work, whose error matters more.
    fn flush<T>(&mut self, flush_handle: TpmHandle, result: Result<T, Error>) -> Result<T, Error> {
        let command = TpmFlushContextCommand { handles: [], flush_handle };
        let flushed = self.link.call::<TpmFlushContextResponse>(&command, &[]);
        result.and_then(|value| flushed.map(|_| value))
    }
}

fn handle(permanent: TpmRh) -> TpmHandle {
    permanent.value().into()
}

/// In the order of `pcrs`.
fn selection(pcrs: &BTreeSet<PcrId>) -> Result<TpmlPcrSelection, Error> {
    let mut list = TpmlPcrSelection::new();
    for (hash, bank) in ALGORITHMS {
        let mut bits = [0_u8; 3];
        for id in pcrs.iter().filter(|id| id.bank == bank) {
            let byte = bits.get_mut(usize::from(id.index / 8));
            *byte.ok_or_else(|| Error::Tpm(format!("has no {id}")))? |= 1 << (id.index % 8);
        }
        if bits != [0; 3] {
            let selection = TpmsPcrSelection { hash, pcr_select: fit("selection", &bits)? };
            list.try_push(selection).expect("the list has room for every bank");
        }
    }
    Ok(list)
}
