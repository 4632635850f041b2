//! `heddle export`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use heddle_client::Client;
use heddle_scenario::{Diagnostic, Import};
use heddle_wire::api::Export;
use heddle_wire::api::query::ExportSelection;
use serde_json::Value;

use super::Connection;
use super::print;
use crate::printer::Printer;
use crate::{Failure, progress};

/// The server reads its history in its spare time.
const PATIENCE: Duration = Duration::from_secs(1800);

const COMMENT: &str =
    "From `heddle export`. The config and the nodes' resources and attributes are today's.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The period's start: a day, a moment such as 2027-03-26T09:00:00+01:00, or how long ago, such as 7d.
    /// The default is as far back as runs are kept.
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// Its end. The default is now.
    #[arg(long, value_name = "T")]
    to: Option<String>,
    /// Where to save the policies that are not built in. The scenario names them there.
    #[arg(long, value_name = "DIR", default_value = "heddle-components")]
    components: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(arguments: Arguments, out: &mut Printer<'_>) -> Result<(), Failure> {
    let Arguments { from, to, components, connection } = arguments;
    let client = connection.open()?;
    let request = client.request("GET", &["export"]).params(&ExportSelection { from, to });
    let spinner = progress::spinner("Reading the history".into());
    let Export { mut scenario, warnings } = request.patience(PATIENCE).answer()?;
    drop(spinner);

    for policy in policies_in(&mut scenario) {
        if let Some(digest) = policy["module"].as_str().filter(|it| it.starts_with("sha256:")) {
            let path = save_component(&client, digest, &components)?;
            print::note(&format!("A policy is saved as {}.", path.display()));
            policy["module"] = path.to_string_lossy().into();
        }
    }
    warnings.iter().cloned().for_each(print::warn);
    let mut import = Import::new(COMMENT, Value::Null, Vec::new());
    import.tree = scenario;
    out.either(&import.tree, |out| {
        // Whoever gets the file must know these too.
        warnings.iter().try_for_each(|warning| out.line(format!("# {warning}")))?;
        Ok(write!(out.out, "{import}")?)
    })
}

fn policies_in(scenario: &mut Value) -> Vec<&mut Value> {
    let mut policies = Vec::new();
    for (key, value) in scenario.as_object_mut().into_iter().flatten() {
        let members = value.as_object_mut().into_iter().flat_map(|map| map.values_mut());
        match key.as_str() {
            "policies" => policies.extend(members),
            "partitions" => policies.extend(members.filter_map(|it| it.get_mut("sharing"))),
            _ => {}
        }
    }
    policies
}

/// Returns a path that holds wherever the scenario is put.
fn save_component(client: &Client, digest: &str, folder: &Path) -> Result<PathBuf, Failure> {
    let bytes = client.request("GET", &["components", digest]).bytes()?;
    // By its content, so that a server cannot choose the path.
    let name = format!("{}.wasm", heddle_origin::digest_of(&bytes).replace(':', "-"));
    let save = || -> io::Result<PathBuf> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join(&name), &bytes)?;
        std::path::absolute(folder.join(&name))
    };
    let refuse =
        |cause| Diagnostic::new(format!("cannot save a policy in {}: {cause}", folder.display()));
    Ok(save().map_err(refuse)?)
}
