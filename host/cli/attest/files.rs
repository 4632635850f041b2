//! The files that hold a machine's evidence.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use heddle_attest::{MAX_LOG, PcrValues};
use heddle_claims::{Bank, PCRS, PcrId};
use heddle_scenario::Diagnostic;
use heddle_wire::text;

pub(super) fn blame(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::new(format!("{}: {cause}", path.display()))
}

/// No part of the evidence is longer than a log.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_LOG as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() > MAX_LOG {
        return Err(blame(path, format!("the file is over the limit of {} MiB", MAX_LOG >> 20)));
    }
    Ok(bytes)
}

/// PEM as an editor or a mail has left it, or DER as it is.
pub(super) fn read_key(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let bytes = read(path)?;
    let text = text::decode_lossy(&bytes);
    let lines: Vec<_> = text.split(['\r', '\n']).map(str::trim).collect();
    Ok(if text.contains("-----BEGIN") { lines.join("\n").into_bytes() } else { bytes })
}

pub(super) fn read_pcrs(path: &Path) -> Result<PcrValues, Diagnostic> {
    let text = text::decode_lossy(&read(path)?).replace("\r\n", "\n");
    let (mut values, mut heading) = (PcrValues::new(), None);
    for (line, number) in text.split(['\r', '\n']).zip(1..) {
        let refuse = |word: &str, cause: String| {
            let start = line.find(word).unwrap_or(0);
            Diagnostic::new(cause).within(
                &path.display().to_string(),
                number,
                line,
                start..start + word.len(),
            )
        };
        let content = line.split('#').next().unwrap_or_default();
        let words = content.split(|c: char| c.is_whitespace() || matches!(c, ':' | ',' | '"'));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let bank = |word: &str| word.parse::<Bank>().map_err(|cause| refuse(word, cause));
        let (bank, index, digest) = match (&words[..], heading) {
            ([], _) => continue,
            ([first, _, _], _) if values.is_empty() && first.eq_ignore_ascii_case("bank") => {
                continue;
            }
            ([name], _) if content.trim_end().ends_with(':') => {
                heading = Some(bank(name)?);
                continue;
            }
            (&[index, digest], Some(bank)) => (bank, index, digest),
            (&[name, index, digest], _) => (bank(name)?, index, digest),
            _ => {
                return Err(refuse(
                    line,
                    "expected a bank, a PCR's index and its value in hex".into(),
                ));
            }
        };
        let id = match index.parse() {
            Ok(index @ 0..PCRS) => PcrId { bank, index },
            _ => return Err(refuse(index, format!("expected a PCR from 0 to {}", PCRS - 1))),
        };
        let value = bank.parse_digest(digest).map_err(|cause| refuse(digest, cause))?;
        if values.insert(id, value.clone()).is_some_and(|other| other != value) {
            return Err(refuse(digest, format!("{id} already has another value")));
        }
    }
    Ok(values)
}
