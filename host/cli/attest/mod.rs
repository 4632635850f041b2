//! `heddle attest`.

mod files;
mod profile;

use std::io::Write;
use std::path::PathBuf;

use heddle_attest::{Error, Evidence, PublicKey};
use heddle_claims::{Claims, Pcr, PcrId};
use heddle_scenario::Diagnostic;
use serde_json::{Value, json};

use crate::output::{self, Level, count};
use crate::{Failure, Format};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a TPM quote offline, and print what it proves.
    Verify(Inputs),
    /// Print the PCR values that an event log leads to: bank, index and digest, with tabs between.
    Replay {
        /// A binary event log, from the firmware or from Intel TXT.
        log: PathBuf,
    },
    /// Check a known-good machine's quote, and print a profile for builtin:measured-boot.
    Profile(profile::Arguments),
}

#[derive(clap::Args)]
pub(crate) struct Inputs {
    /// The public part of the attestation key.
    #[arg(long, value_name = "PEM")]
    ak: PathBuf,
    /// The TPMS_ATTEST, as `tpm2_quote -m` writes it.
    #[arg(long, value_name = "F")]
    quote: PathBuf,
    /// The TPMT_SIGNATURE, as `tpm2_quote -s` writes it.
    #[arg(long, value_name = "F")]
    signature: PathBuf,
    /// The nonce that the quote must answer. It may be empty.
    #[arg(long, value_name = "HEX", value_parser = |text: &str| heddle_claims::parse_hex(text.trim()).map(Box::<[u8]>::from))]
    nonce: Box<[u8]>,
    /// The PCR values: lines of bank, index and digest, or the output of `tpm2_pcrread`.
    #[arg(long, value_name = "TSV")]
    pcrs: PathBuf,
    /// A binary event log. Repeat it for the firmware's and TXT's.
    #[arg(long, value_name = "F")]
    log: Vec<PathBuf>,
}

pub(crate) fn run(command: &Command, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::Verify(inputs) => verify(inputs, format, out),
        Command::Replay { log } => {
            let pcrs =
                heddle_attest::replay(&files::read(log)?).map_err(|it| files::blame(log, it))?;
            let mut rows =
                pcrs.iter().map(|(id, value)| (id.bank.name(), id.index, hex::encode(value)));
            Ok(match format {
                Format::Text => rows
                    .try_for_each(|(bank, index, value)| writeln!(out, "{bank}\t{index}\t{value}")),
                Format::Json => {
                    let rows = rows.map(|(bank, index, value)| json!({"bank": bank, "index": index, "value": value}));
                    output::json(out, &rows.collect::<Value>())
                }
            }?)
        }
        Command::Profile(arguments) => profile::run(arguments, format, out),
    }
}

impl Inputs {
    /// The outer error is the operator's bad input, and the inner one is the evidence's fault.
    fn verify(&self) -> Result<Result<Claims, Error>, Diagnostic> {
        let key = PublicKey::parse(&files::read_key(&self.ak)?)
            .map_err(|it| files::blame(&self.ak, it))?;
        let mut evidence = Evidence::default();
        evidence.quote = files::read(&self.quote)?;
        evidence.signature = files::read(&self.signature)?;
        evidence.pcrs = files::read_pcrs(&self.pcrs)?;
        evidence.logs = self.log.iter().map(|path| files::read(path)).collect::<Result<_, _>>()?;
        Ok(evidence.verify(&key, &self.nonce).inspect(|claims| {
            let extra = evidence.pcrs.len() - claims.pcrs.len();
            if extra > 0 {
                let warning =
                    format!("ignoring {} that the quote does not cover", count(extra, "PCR"));
                output::report(Level::Warning, &files::blame(&self.pcrs, warning));
            }
            if let Some(weakness) = heddle_attest::secure_boot_weakness(claims) {
                output::report(Level::Warning, &Diagnostic::new(Error::WeakSecureBoot(weakness)));
            }
        }))
    }
}

fn refusal(error: &Error) -> Failure {
    Failure::Unexpected(vec![Diagnostic::new(format!("refused: {error}"))])
}

fn verify(inputs: &Inputs, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    let claims = match (inputs.verify()?, format) {
        (Ok(claims), Format::Json) => return Ok(output::json(out, &claims_json(&claims))?),
        (Ok(claims), Format::Text) => claims,
        (Err(error), Format::Json) => {
            // The verdict is in the exit status, so a failure to print must not replace it.
            _ = output::json(
                out,
                &json!({"valid": false, "reason": error.code(), "detail": error.to_string()}),
            );
            return Err(refusal(&error));
        }
        (Err(error), Format::Text) => return Err(refusal(&error)),
    };
    let secure_boot = match claims.secure_boot {
        Some(true) => "Secure Boot is on",
        Some(false) => "Secure Boot is off",
        None => "No log proves the state of Secure Boot",
    };
    writeln!(
        out,
        "The quote is valid and covers {}. {secure_boot}.\n",
        count(claims.pcrs.len(), "PCR")
    )?;
    let rows = claims.pcrs.iter().map(|(id, pcr)| {
        let events = pcr.events.as_ref().map_or("no log".into(), |it| it.len().to_string());
        vec![id.bank.to_string(), id.index.to_string(), hex::encode(&pcr.value), events]
    });
    Ok(output::table(out, &["bank", "PCR", "value", "events"], 3, rows)?)
}

fn claims_json(claims: &Claims) -> Value {
    json!({
        "valid": true,
        "secure_boot": claims.secure_boot,
        "resets": claims.resets,
        "restarts": claims.restarts,
        "pcrs": claims.pcrs.iter().map(pcr_json).collect::<Value>(),
    })
}

fn pcr_json((id, pcr): (&PcrId, &Pcr)) -> Value {
    let event = |it: &heddle_claims::Event| json!({"digest": hex::encode(&it.digest), "data": it.data.as_ref().map(hex::encode)});
    json!({
        "bank": id.bank.name(),
        "index": id.index,
        "value": hex::encode(&pcr.value),
        "events": pcr.events.as_ref().map(|events| events.iter().map(event).collect::<Value>()),
    })
}
