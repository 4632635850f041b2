//! `heddle import`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use heddle_scenario::{Diagnostic, Scenario};

use crate::Failure;
use crate::output::{self, Level};

const MAX_INPUT: u64 = 2 << 30;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// A cluster's nodes and pods, from `kubectl get nodes,pods -A -o json`.
    Kubernetes {
        /// What kubectl has printed, or - for standard input.
        file: PathBuf,
        /// A file whose `kubernetes.namespaces` gives each pod its queue. Repeat it to merge several.
        #[arg(long, value_name = "FILE")]
        config: Vec<PathBuf>,
    },
}

pub(crate) fn run(
    Command::Kubernetes { file, config }: &Command,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let files = (!config.is_empty()).then(|| Scenario::load_live(config)).transpose()?;
    let name =
        if file == Path::new("-") { "standard input".into() } else { file.display().to_string() };
    let text =
        read(file).map_err(|cause| Diagnostic::new(format!("cannot read {name}: {cause}")))?;
    let import =
        heddle_kube::import(&text, files.as_ref()).map_err(|it| Failure::from(it).about(&name))?;
    import.warnings.iter().for_each(|it| output::report(Level::Warning, &Diagnostic::new(it)));
    Ok(out.write_all(import.text.as_bytes())?)
}

/// PowerShell saves a command's output as UTF-16.
fn read(path: &Path) -> io::Result<String> {
    let too_large = || io::Error::other(format!("it is over the limit of {} GiB", MAX_INPUT >> 30));
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ if path.metadata()?.len() > MAX_INPUT => return Err(too_large()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    if source.take(MAX_INPUT + 1).read_to_end(&mut bytes)? as u64 > MAX_INPUT {
        return Err(too_large());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not text in UTF-8, or in UTF-16 with a byte order mark")),
    }
}
