//! Enrols the node's TPM, and answers the server's challenges.

use std::fs;
use std::path::PathBuf;

use heddle_attest::{Challenge, Credential, Tpm};
use heddle_claims::PcrId;
use serde_json::{Value, json};

use crate::{Client, Error};

pub(super) struct Attester {
    client: Client,
    node: String,
    tpm: PathBuf,
    logs: Vec<PathBuf>,
}

fn garbled() -> Error {
    Error::Unreachable("the server's answer is not a challenge or a credential".into())
}

fn bytes(json: &Value) -> Result<Vec<u8>, Error> {
    json.as_str().and_then(|it| hex::decode(it).ok()).ok_or_else(garbled)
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

    fn read_logs(&self) -> Result<Vec<String>, Error> {
        let read = |path: &PathBuf| {
            fs::read(path)
                .map(hex::encode)
                .map_err(|it| Error::Local(format!("cannot read {}: {it}", path.display())))
        };
        self.logs.iter().map(read).collect()
    }

    fn call(&self, method: &'static str, what: &str, body: &Value) -> Result<Value, Error> {
        self.client.request(method, &["nodes", &self.node, what]).json(body).send()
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
        let (identity, mut credential) = (tpm.identity(kind)?, Credential::default());
        let keys = json!({"ek": hex::encode(&identity.ek), "certificate": identity.certificate.as_ref().map(hex::encode), "ak": hex::encode(&identity.ak)});
        let answer = self.call("POST", "enrolment", &keys)?;
        (credential.blob, credential.seed) = (bytes(&answer["blob"])?, bytes(&answer["seed"])?);
        self.call(
            "PUT",
            "enrolment",
            &json!({"secret": hex::encode(tpm.activate(kind, &credential)?)}),
        )?;
        tracing::info!("the TPM {} is enrolled", identity.fingerprint()?);
        Ok(())
    }

    fn quote(&self, tpm: &mut Tpm) -> Result<(), Error> {
        let (answer, mut challenge) =
            (self.call("POST", "challenge", &json!({}))?, Challenge::default());
        let pcr = |it: &Value| {
            Some(PcrId {
                bank: it["bank"].as_str()?.parse().ok()?,
                index: it["index"].as_u64()?.try_into().ok()?,
            })
        };
        challenge.nonce = bytes(&answer["nonce"])?;
        challenge.pcrs = answer["pcrs"]
            .as_array()
            .and_then(|all| all.iter().map(pcr).collect())
            .ok_or_else(garbled)?;
        let evidence = tpm.quote(&challenge)?;
        let pcrs = evidence.pcrs.iter().map(|(id, value)| json!({"bank": id.bank.name(), "index": id.index, "value": hex::encode(value)}));
        let body = json!({
            "quote": hex::encode(&evidence.quote),
            "signature": hex::encode(&evidence.signature),
            "pcrs": Value::from_iter(pcrs),
            "logs": self.read_logs()?,
        });
        match self.call("POST", "evidence", &body)?["warnings"].get(0).and_then(Value::as_str) {
            Some(warning) => {
                Err(Error::Local(format!("the quote counts, but not all of its logs: {warning}")))
            }
            None => Ok(()),
        }
    }
}
