//! `heddle info`.

use std::path::PathBuf;

use heddle_client::{Client, InfoSync};
use heddle_scenario::Diagnostic;

use crate::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Keep DIR/app.json current until the job ends. With --format yarn it is a YARN service's.
    Sync {
        /// In a container of YARN, the default is its application.
        job: Option<String>,
        /// The folder, which is made if need be.
        #[arg(long)]
        dir: PathBuf,
        /// Write nothing until all of the job's tasks are placed.
        #[arg(long)]
        wait: bool,
        /// End after the first write.
        #[arg(long)]
        once: bool,
        /// Also write DIR/hostfile, for Open MPI.
        #[arg(long)]
        hostfile: bool,
        /// Also write DIR/TF_CONFIG, for this task, such as worker/0.
        #[arg(long, value_name = "TASK/INDEX", value_parser = super::task)]
        tf_config: Option<(String, u32)>,
        /// In TF_CONFIG, the port of the job's first task. Each further task has the next. Without
        /// it, each run has a port of its own, from the default up [default: 2222]
        #[arg(long, requires = "tf_config")]
        port: Option<u16>,
    },
}

pub(super) fn run(
    Command::Sync { job, dir, wait, once, hostfile, tf_config, port }: Command,
    is_yarn: bool,
    client: &Client,
) -> Result<(), Failure> {
    let job = job.or_else(|| application_of(&std::env::var("CONTAINER_ID").ok()?));
    let job =
        job.ok_or_else(|| Diagnostic::new("name the job, since this is no container of YARN"))?;
    let mut sync = InfoSync::new(job, dir);
    (sync.waits, sync.is_once, sync.hostfile) = (wait, once, hostfile);
    (sync.tf_task, sync.first_port, sync.is_yarn) = (tf_config, port.unwrap_or(0), is_yarn);
    Ok(sync.run(client)?)
}

/// A container's id has an epoch after a restart of the ResourceManager: `container_e3_1800_0007_01_000002`.
fn application_of(container: &str) -> Option<String> {
    match Vec::from_iter(container.split('_'))[..] {
        ["container", .., cluster, number, _attempt, _container] => {
            Some(format!("application_{cluster}_{number}"))
        }
        _ => None,
    }
}
