//! `heddle policy wit`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use heddle_author::interfaces;
use serde_json::json;

use crate::{Failure, Format, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder, which is made if need be. The default is wit/VERSION, where a build writes them.
    dir: Option<PathBuf>,
    /// The version of the interface. The default is the newest.
    #[arg(long, value_name = "VERSION", value_parser = PossibleValuesParser::new(interfaces()))]
    interface: Option<String>,
    /// Replace a file that has other contents.
    #[arg(long)]
    force: bool,
}

pub(super) fn run(
    Arguments { dir, interface, force }: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let newest = interfaces().next_back();
    let version = interface.as_deref().or(newest).unwrap_or_default();
    let dir = dir.clone().unwrap_or_else(|| Path::new("wit").join(version));
    let files = heddle_author::write_wit(&dir, version, *force)?;
    let files = Vec::from_iter(files.iter().map(|file| file.to_string_lossy()));
    Ok(match format {
        Format::Text => writeln!(
            out,
            "Wrote {}: interface {version}, with the worlds `sharing-policy` and `trust-policy`.",
            files.join(", ")
        ),
        Format::Json => output::json(out, &json!({"interface": version, "files": files})),
    }?)
}
