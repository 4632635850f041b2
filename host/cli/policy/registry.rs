//! `heddle policy push` and `pull`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use heddle_scenario::{Diagnostic, printable};
use serde_json::json;

use super::{Keys, about, is_reference};
use crate::output::{self, size};
use crate::{Failure, Format, files, progress};

#[derive(clap::Args)]
pub(crate) struct Push {
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG.
    policy: PathBuf,
    /// Where to, as oci://HOST/NAME:TAG.
    reference: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Pull {
    /// Such as oci://HOST/NAME:TAG, or oci://HOST/NAME@sha256:DIGEST.
    reference: PathBuf,
    /// The file to write. The default is NAME.wasm, unless that is another component.
    #[arg(long, short, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
}

fn expect_reference(text: &Path) -> Result<&str, Diagnostic> {
    let reference = text.to_str().filter(|_| is_reference(text));
    reference.ok_or_else(|| {
        Diagnostic::new("the last argument must be a reference, as in oci://HOST/NAME:TAG")
    })
}

pub(super) fn push(
    Push { policy, reference }: &Push,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let target = expect_reference(reference)?;
    let artifact = super::fetch(policy)?;
    let component = super::compile_fetched(&mut crate::sandbox::start()?, policy, &artifact)?;
    let spinner = progress::spinner(format!("Pushing {}", size(artifact.bytes().len() as u64)));
    let pushed = heddle_origin::push(&artifact, &component, target);
    drop(spinner);
    let pushed = pushed.map_err(|error| about(reference, error))?;
    match format {
        // Alone, so that a script can hand it to cosign.
        Format::Text => writeln!(out, "{pushed}")?,
        Format::Json => {
            output::json(out, &json!({"reference": pushed, "digest": artifact.digest()}))?;
        }
    }
    Ok(())
}

pub(super) fn pull(
    Pull { reference, output, keys }: &Pull,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let text = expect_reference(reference)?;
    let (artifact, checked) = keys.load(reference)?;
    let path = match output {
        Some(path) => path.clone(),
        None => default_path(text, artifact.bytes())?,
    };
    let [file] = files::create([Some(&path)], &keys.signed_by)?;
    if let Some(mut file) = file {
        file.write_all(artifact.bytes()).and_then(|()| file.flush())?;
    }
    let resolved = artifact.reference().unwrap_or(text);
    if format == Format::Json {
        let all = json!({
            "reference": resolved,
            "digest": artifact.digest(),
            "file": path.to_string_lossy(),
            "signed-by": checked.signers,
        });
        return Ok(output::json(out, &all)?);
    }
    writeln!(out, "{}", printable(&format!("Wrote {} from {resolved}", path.display())))?;
    for signer in &checked.signers {
        writeln!(out, "{}", printable(&format!("Signed by {signer}")))?;
    }
    Ok(())
}

/// The user has not named this file, so nothing else that is there may be lost.
fn default_path(reference: &str, component: &[u8]) -> Result<PathBuf, Diagnostic> {
    let last = reference.rsplit('/').next().unwrap_or_default();
    let name = last.split([':', '@']).next().unwrap_or_default();
    let path = PathBuf::from(format!("{name}.wasm"));
    if path.exists() && !fs::read(&path).is_ok_and(|present| present == component) {
        return Err(Diagnostic::new(format!(
            "{name}.wasm is there already, and differs; name a file with --output"
        )));
    }
    Ok(path)
}
