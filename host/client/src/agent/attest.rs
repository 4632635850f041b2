//! Enrols the node's TPM, and answers the server's challenges.

use std::fs;
use std::path::PathBuf;

use heddle_attest::{Challenge, Credential, Tpm};
use heddle_claims::PcrId;
use heddle_wire::api::{self, Bytes};

use crate::{Client, Error, Request};

pub(super) struct Attester {
    client: Client,
    node: String,
    tpm: PathBuf,
    logs: Vec<PathBuf>,
}

impl Attester {
    /// Fails now for a TPM or a log that cannot be opened.
    pub(super) fn new(
        client: Client,
        node: String,
        tpm: PathBuf,
        logs: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let attester = Self { client, node, tpm, logs };
        Tpm::open(&attester.tpm)?;
        attester.read_logs().map(|_| attester)
    }

    fn read_logs(&self) -> Result<Vec<Bytes>, Error> {
        let read = |path: &PathBuf| {
            fs::read(path)
                .map(Bytes)
                .map_err(|it| Error::Local(format!("cannot read {}: {it}", path.display())))
        };
        self.logs.iter().map(read).collect()
    }

    fn request(&self, method: &'static str, what: &str) -> Request<'_> {
        self.client.request(method, &["nodes", &self.node, what])
    }

    /// The TPM is opened each time, since a software TPM serves one client at once.
    pub(super) fn attest(&self) -> Result<(), Error> {
        let tpm = &mut Tpm::open(&self.tpm)?;
        match self.quote(tpm) {
            // A TPM that has been cleared has another attestation key.
            Err(error) if matches!(error.code(), Some("not-enrolled" | "signature")) => {
                self.enrol(tpm).and_then(|()| self.quote(tpm))
            }
            outcome => outcome,
        }
    }

    fn enrol(&self, tpm: &mut Tpm) -> Result<(), Error> {
        let kind = tpm.ek_kind()?;
        let identity = tpm.identity(kind)?;
        let fingerprint = identity.fingerprint()?;
        let keys = api::Identity {
            ek: Bytes(identity.ek),
            certificate: identity.certificate.map(Bytes),
            ak: Bytes(identity.ak),
        };
        let answer: api::Credential = self.request("POST", "enrolment").body(&keys).answer()?;
        let mut credential = Credential::default();
        credential.blob = answer.blob.0;
        credential.seed = answer.seed.0;
        let secret = Bytes(tpm.activate(kind, &credential)?);
        self.request("PUT", "enrolment").body(&api::Activation { secret }).send()?;
        tracing::info!("the TPM {fingerprint} is enrolled");
        Ok(())
    }

    fn quote(&self, tpm: &mut Tpm) -> Result<(), Error> {
        let answer: api::Challenge = self.request("POST", "challenge").answer()?;
        let mut challenge = Challenge::default();
        challenge.nonce = answer.nonce.0;
        challenge.pcrs = answer.pcrs.iter().map(pcr_id).collect::<Result<_, _>>()?;
        let evidence = tpm.quote(&challenge)?;
        let pcrs = evidence.pcrs.into_iter().map(|(id, value)| api::Pcr {
            bank: id.bank.name().into(),
            index: id.index,
            value: Some(Bytes(value)),
        });
        let body = api::Evidence {
            quote: Bytes(evidence.quote),
            signature: Bytes(evidence.signature),
            pcrs: pcrs.collect(),
            logs: self.read_logs()?,
        };
        let receipt: api::Receipt = self.request("POST", "evidence").body(&body).answer()?;
        match receipt.warnings.first() {
            Some(warning) => {
                Err(Error::Local(format!("the quote counts, but not all of its logs: {warning}")))
            }
            None => Ok(()),
        }
    }
}

fn pcr_id(pcr: &api::Pcr) -> Result<PcrId, Error> {
    let bank = pcr.bank.parse().map_err(|_| {
        Error::Local(format!("the server asks for the bank {:?}, which is unknown", pcr.bank))
    })?;
    Ok(PcrId { bank, index: pcr.index })
}
