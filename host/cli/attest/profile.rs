//! `heddle attest profile`.

use std::collections::BTreeMap;
use std::io::Write;

use clap::value_parser;
use heddle_claims::{Bank, Claims, PCRS, Pcr, PcrId};
use heddle_core::policy::Budget;
use heddle_scenario::{Diagnostic, Module};
use serde_json::{Value, json};

use super::{Inputs, refusal};
use crate::{Failure, Format, output};

/// Firmware, option ROMs, boot loader, Secure Boot's keys, and GRUB's commands and files. The
/// others below 8 hold settings, which differ between machines of one kind.
const BOOT_CODE: [u8; 6] = [0, 2, 4, 7, 8, 9];

const LAUNCH: [u8; 3] = [17, 18, 19];

/// The policy's default first, then the strongest.
const BANKS: [Bank; 4] = [Bank::Sha256, Bank::Sha512, Bank::Sha384, Bank::Sha1];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// The profile's name.
    #[arg(long, default_value = "known-good")]
    name: String,
    /// The level that it gives.
    #[arg(long, default_value = "1", value_parser = value_parser!(u32).range(1..))]
    level: u32,
    /// The PCRs to pin. By default, those that are quoted among 0, 2, 4, 7, 8 and 9, and after a
    /// measured launch, 17 to 19.
    #[arg(long, value_name = "PCR,...", value_delimiter = ',', value_parser = value_parser!(u8).range(..i64::from(PCRS)))]
    select: Vec<u8>,
    /// The bank to take them from. By default sha256, if it is quoted.
    #[arg(long)]
    bank: Option<Bank>,
}

pub(super) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Arguments { inputs, name, level, select, bank } = arguments;
    let claims = inputs.verify()?.map_err(|error| refusal(&error))?;
    let is_quoted = |bank: &Bank| claims.pcrs.keys().any(|id| id.bank == *bank);
    let bank = bank.or_else(|| BANKS.into_iter().find(is_quoted)).unwrap_or_else(|| BANKS[0]);
    let pcrs = pin(&claims, bank, select)?;
    let secure_boot = claims.secure_boot == Some(true);
    let profile = json!({"name": name, "level": level, "bank": bank.name(), "secure-boot": secure_boot, "pcrs": pcrs});
    validate(&profile)?;

    if format == Format::Json {
        return Ok(output::json(out, &profile)?);
    }
    writeln!(out, "- name: {}\n  level: {level}\n  bank: {bank}", profile["name"])?;
    if secure_boot {
        writeln!(out, "  secure-boot: true")?;
    }
    writeln!(out, "  pcrs:")?;
    for (index, allowed) in &pcrs {
        let Value::Array(values) = allowed else {
            writeln!(out, "    {index}: {allowed}")?;
            continue;
        };
        writeln!(out, "    {index}:")?;
        for (value, note) in values.iter().zip(["", " # with systemd's os-separator"]) {
            writeln!(out, "      - {value}{note}")?;
        }
    }
    Ok(())
}

/// Two values where systemd's separator would give another, so that a profile outlasts the upgrade
/// that brings it. Otherwise one.
fn allowed_values(id: PcrId, pcr: &Pcr) -> Value {
    match heddle_attest::around_os_separator(id, pcr) {
        Some(values) => json!(values.map(hex::encode)),
        None => json!(hex::encode(&pcr.value)),
    }
}

fn pin(claims: &Claims, bank: Bank, selected: &[u8]) -> Result<BTreeMap<u8, Value>, Diagnostic> {
    let value = |index| claims.pcrs.get(&PcrId { bank, index }).map(|pcr| &pcr.value);
    if let Some(&index) = selected.iter().find(|index| value(**index).is_none()) {
        return Err(Diagnostic::new(format!("the quote does not cover {}", PcrId { bank, index })));
    }
    let has_launched =
        |index: &u8| value(*index).is_some_and(|it| it.iter().any(|byte| *byte != 0xFF));
    let usual = BOOT_CODE.into_iter().chain(LAUNCH.into_iter().filter(has_launched));
    let indexes = if selected.is_empty() { usual.collect() } else { selected.to_vec() };
    let mut pcrs = BTreeMap::new();
    for index in indexes {
        let id = PcrId { bank, index };
        if let Some(pcr) = claims.pcrs.get(&id) {
            pcrs.insert(index, allowed_values(id, pcr));
        }
    }
    if pcrs.is_empty() {
        return Err(Diagnostic::new(format!(
            "the quote covers none of the usual {bank} PCRs; name some with --select"
        )));
    }
    Ok(pcrs)
}

/// Has the policy itself check the profile, so that what is printed can be pasted.
fn validate(profile: &Value) -> Result<(), Diagnostic> {
    let config = json!({"profiles": [profile]}).to_string();
    let mut sandbox = crate::sandbox::start()?;
    let component = heddle_sim::compile(&mut sandbox, &Module::Builtin("measured-boot".into()));
    component
        .and_then(|it| it.load_trust(&config, Budget::default()))
        .map(drop)
        .map_err(Diagnostic::new)
}
