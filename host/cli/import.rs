//! `heddle import`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use heddle_scenario::{Diagnostic, Import, Scenario};

use crate::output::{self, Level};
use crate::{Failure, Format};

const MAX_INPUT: u64 = 2 << 30;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// YARN's queues. Each setting that has no equivalent is listed on standard error.
    CapacityScheduler {
        /// capacity-scheduler.xml or the reply of /ws/v1/cluster/scheduler-conf, after any of core-site.xml and yarn-site.xml. - is standard input.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// The same for FairScheduler.
    FairScheduler {
        /// fair-scheduler.xml, and any of core-site.xml and yarn-site.xml. - is standard input.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// YARN's nodes, from the ResourceManager's saved replies.
    YarnNodes {
        /// The JSON of /ws/v1/cluster/nodes, and of /ws/v1/cluster/get-node-labels.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// YARN's applications as jobs, from the ResourceManager's saved replies.
    YarnApps {
        /// The JSON of /ws/v1/cluster/apps. Several may overlap. - is standard input.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// A file with the queues that the output will be merged with. Repeat it for several.
        #[arg(long, value_name = "FILE")]
        config: Vec<PathBuf>,
    },
    /// The jobs and nodes of YARN's Scheduler Load Simulator.
    Sls {
        /// Job files and topology files.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// A file with the queues, and perhaps the nodes, that the output will be merged with. Repeat it for several.
        #[arg(long, value_name = "FILE")]
        config: Vec<PathBuf>,
    },
    /// A cluster's nodes and pods, from `kubectl get nodes,pods -A -o json`.
    #[cfg(feature = "kubernetes")]
    Kubernetes {
        /// What kubectl has printed, as JSON or YAML, or - for standard input.
        #[arg(required = true, value_name = "FILE")]
        file: Vec<PathBuf>,
        /// A file whose `kubernetes.namespaces` gives each pod its queue. Repeat it to merge several.
        #[arg(long, value_name = "FILE")]
        config: Vec<PathBuf>,
    },
}

pub(crate) fn run(command: &Command, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    let load =
        |config: &[PathBuf]| (!config.is_empty()).then(|| Scenario::load_live(config)).transpose();
    let import = match command {
        Command::CapacityScheduler { files } => with_texts(files, heddle_yarn::capacity_scheduler),
        Command::FairScheduler { files } => with_texts(files, heddle_yarn::fair_scheduler),
        Command::YarnNodes { files } => with_texts(files, heddle_yarn::yarn_nodes),
        Command::YarnApps { files, config } => {
            with_texts(files, |it| heddle_yarn::yarn_apps(it, load(config)?.as_ref()))
        }
        Command::Sls { files, config } => {
            with_texts(files, |it| heddle_yarn::sls(it, load(config)?.as_ref()))
        }
        #[cfg(feature = "kubernetes")]
        Command::Kubernetes { file, config } => {
            with_texts(file, |it| heddle_kube::import_files(it, load(config)?.as_ref()))
        }
    }?;
    import.warnings.iter().for_each(|it| output::report(Level::Warning, it));
    match format {
        Format::Text => Ok(write!(out, "{import}")?),
        Format::Json => Ok(output::json(out, &import.tree)?),
    }
}

/// `import` is given each file's name and text.
fn with_texts(
    paths: &[PathBuf],
    import: impl FnOnce(&[heddle_yarn::File<'_>]) -> Result<Import, Diagnostic>,
) -> Result<Import, Diagnostic> {
    let files = paths.iter().map(|path| {
        let name = if path == Path::new("-") {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        let text =
            read(path).map_err(|cause| Diagnostic::new(format!("cannot read {name}: {cause}")))?;
        Ok((name, text))
    });
    let files = files.collect::<Result<Vec<_>, Diagnostic>>()?;
    import(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_str()))))
}

/// A byte order mark chooses the encoding, or else an XML declaration, or else it is UTF-8.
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
    let declared = heddle_yarn::declared_encoding(&bytes);
    let text = heddle_wire::text::decode_declared(&bytes, declared.as_deref());
    Ok(text.map_err(io::Error::other)?.into_owned())
}
