//! `heddle policy inspect`.

use std::io::{self, Write};
use std::path::PathBuf;

use heddle_core::policy::Budget;
use heddle_origin::{Artifact, Checked, Signer};
use heddle_sandbox::{Description, Facts, Policy};
use heddle_scenario::{Diagnostic, printable};
use serde_json::{Map, Value, json};

use crate::output::{self, size};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG.
    policy: PathBuf,
    /// Show what the policy needs under this config: YAML or JSON, or a file of it. The default is {}.
    #[arg(long, value_parser = super::config)]
    config: Option<String>,
    #[command(flatten)]
    keys: super::Keys,
}

pub(super) fn run(
    Arguments { policy, config, keys }: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let (artifact, Checked { component, signers, .. }) = keys.load(policy)?;
    let description = component.describe().map_err(Diagnostic::new)?;
    // Many policies refuse an empty config, which is no mistake of the user's.
    let needs = match component.load(config.as_deref().unwrap_or("{}"), Budget::default()) {
        Ok(policy) => description.is_some().then(|| needs(&policy)),
        Err(error) if config.is_some() => return Err(Diagnostic::new(error).into()),
        Err(_) => None,
    };
    let facts = component.facts();
    if format == Format::Text {
        print_origin(&artifact, &signers, out)?;
        return Ok(print(facts, description.as_ref(), needs.as_ref(), out)?);
    }
    let description = description.map(|description| {
        json!({"name": description.name, "version": description.version, "config-schema": schema(&description)})
    });
    let all = json!({
        "kind": facts.kind.name(),
        "version": facts.version,
        "digest": facts.digest,
        "size": facts.size,
        "imports": facts.imports,
        "description": description,
        "needs": needs,
        "reference": artifact.reference(),
        "signatures": artifact.provenance().signatures(),
        "signed-by": signers,
    });
    Ok(output::json(out, &all)?)
}

/// Text that is not JSON is shown as it is.
fn schema(description: &Description) -> Value {
    description.config_schema.parse().unwrap_or_else(|_| json!(description.config_schema))
}

/// Only the flags that are set, and the lists that are not empty.
fn needs(policy: &Policy) -> Map<String, Value> {
    let mut all = match policy {
        Policy::Sharing(policy) => {
            let it = policy.interests();
            vec![
                ("usage", json!(it.usage)),
                ("loans", json!(it.loans)),
                ("demand", json!(it.demand)),
                ("data", json!(it.data)),
                ("nodes", json!(it.nodes)),
                ("jobs", json!(it.jobs)),
            ]
        }
        Policy::Trust(policy) => {
            let it = policy.interests();
            let apart = it.apart.iter().map(
                |class| json!({"name": class.name, "jobs": class.jobs, "per-user": class.per_user}),
            );
            vec![("labels", json!(it.labels)), ("data", json!(it.data)), ("apart", apart.collect())]
        }
    };
    let mentions = policy.mentions();
    all.extend([
        ("zones", policy.zones().collect()),
        ("partitions", json!(mentions.partitions)),
        ("queues", json!(mentions.queues)),
        ("resources", json!(mentions.resources)),
    ]);
    all.retain(|(_, value)| *value != json!(false) && *value != json!([]));
    all.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn print_origin(artifact: &Artifact, signers: &[Signer], out: &mut impl Write) -> io::Result<()> {
    if let Some(reference) = artifact.reference() {
        row("from", reference, out)?;
    }
    for signer in signers {
        row("signed by", &signer.to_string(), out)?;
    }
    match artifact.provenance().signatures() {
        0 if artifact.reference().is_some() => row("signatures", "none", out),
        found if found > 0 && signers.is_empty() => {
            row("signatures", &format!("{found}, not checked; name a key with --signed-by"), out)
        }
        _ => Ok(()),
    }
}

fn print(
    facts: &Facts,
    description: Option<&Description>,
    needs: Option<&Map<String, Value>>,
    out: &mut impl Write,
) -> io::Result<()> {
    if let Some(description) = description {
        row("name", &description.name, out)?;
        row("version", &description.version, out)?;
    }
    row("kind", facts.kind.name(), out)?;
    row("interface", &format!("heddle:policy@{}", facts.version), out)?;
    row("digest", &facts.digest, out)?;
    row("size", &format!("{} ({} bytes)", size(facts.size as u64), facts.size), out)?;
    let imports = if facts.imports.is_empty() { "none".into() } else { facts.imports.join("\n") };
    row("imports", &imports, out)?;
    let Some(description) = description else { return Ok(()) };
    row("needs", &needs_in_words(needs), out)?;
    row("config", &format!("{:#}", schema(description)), out)
}

fn needs_in_words(needs: Option<&Map<String, Value>>) -> String {
    let Some(needs) = needs else {
        return "unknown, since it does not load with an empty config; give one with --config"
            .into();
    };
    let lines = Vec::from_iter(needs.iter().map(|(key, value)| match value {
        Value::Bool(_) => key.clone(),
        list => format!("{key}: {list}"),
    }));
    if lines.is_empty() { "nothing beyond what every policy sees".into() } else { lines.join("\n") }
}

fn row(mut label: &str, text: &str, out: &mut impl Write) -> io::Result<()> {
    for line in text.lines() {
        writeln!(out, "{label:<11}{}", printable(line))?;
        label = "";
    }
    Ok(())
}
