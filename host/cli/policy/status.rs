//! `heddle policy status`.

use std::io::Write;

use serde_json::Value;

use crate::output::count;
use crate::remote::Connection;
use crate::remote::print::{Printer, field, items};
use crate::{Failure, Format};

const MAX_DIFFERENCES: usize = 3;
const MAX_VICTIMS: usize = 10;

/// Of `sha256:` and a digest, enough to tell it from the others.
const SHORT_DIGEST: usize = 19;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(
    Arguments { connection }: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let policies = Value::from(connection.open()?.request("GET", &["policies"]).items()?);
    Printer { format, out }.either(&policies, |out| {
        for (position, policy) in items(&policies).iter().enumerate() {
            if position > 0 {
                out.line("")?;
            }
            print_policy(policy, out)?;
        }
        Ok(())
    })
}

fn figure(of: &Value, key: &str, noun: &str) -> String {
    count(of[key].as_u64().unwrap_or(0), noun)
}

fn print_policy(policy: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    let calls = figure(policy, "calls", "call");
    let faults = figure(policy, "faults", "fault");
    out.line(format!("{}: {calls}, {faults}", field(policy, "slot")))?;
    for (name, key) in
        [("pinned to", "pinned"), ("last fault:", "last-fault"), ("refused:", "refused")]
    {
        if let Some(text) = policy[key].as_str() {
            out.line(format!("{name} {text}"))?;
        }
    }
    for warning in items(&policy["warnings"]) {
        out.line(format!("warning: {}", warning.as_str().unwrap_or_default()))?;
    }
    print_versions(policy, out)?;
    if policy["shadow"].is_object() {
        print_shadow(&policy["shadow"], out)?;
    }
    Ok(())
}

fn print_versions(policy: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    let versions = items(&policy["versions"]);
    if versions.is_empty() {
        return out.line("It has had no policy yet.");
    }
    let mut rows = Vec::new();
    for version in versions {
        let mut row = version.clone();
        if version["number"] == policy["live"]["number"] {
            row["state"] = "live".into();
        } else if version["set-aside"] == true {
            row["state"] = "set aside".into();
        }
        row["module"] = module_and_name(version).into();
        row["digest"] = format!("{:.SHORT_DIGEST$}", field(version, "digest")).into();
        row["signers"] = signers(version).into();
        row["config"] = format!("{:.80}", version["config"].to_string()).into();
        rows.push(row);
    }
    let mut columns = vec!["version=number", "state", "module", "digest", "loaded=at", "by"];
    if versions.iter().any(|version| !items(&version["signed-by"]).is_empty()) {
        columns.push("signed by=signers");
    }
    columns.push("config");
    out.table(&rows, &columns, columns.len())?;
    for version in versions {
        if let Some(fault) = version["last-fault"].as_str() {
            out.line(format!("Version {} was set aside: {fault}", version["number"]))?;
        }
    }
    Ok(())
}

/// Such as `policy.wasm (night 1.2)`, or `builtin:yarn 0.1.0`.
fn module_and_name(version: &Value) -> String {
    let module = origin(version);
    let [name, number] = ["name", "version"].map(|key| field(version, key));
    if name.is_empty() {
        module
    } else if name == module {
        format!("{module} {number}")
    } else {
        format!("{module} ({name} {number})")
    }
}

fn origin(version: &Value) -> String {
    let module = field(version, "module");
    let uploaded = if version["uploaded"] == true { ", uploaded" } else { "" };
    match module.rsplit_once('@') {
        Some((name, digest)) if name.starts_with("oci://") => {
            format!("{name}@{digest:.SHORT_DIGEST$}{uploaded}")
        }
        _ => format!("{module}{uploaded}"),
    }
}

fn signers(version: &Value) -> String {
    let each = items(&version["signed-by"]).iter().map(|signer| {
        format!("{} ({:.SHORT_DIGEST$})", field(signer, "key"), field(signer, "fingerprint"))
    });
    Vec::from_iter(each).join(", ")
}

fn print_shadow(shadow: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    out.line(format!(
        "The shadow {} differs in {} of {}.",
        origin(&shadow["version"]),
        shadow["differing"],
        figure(shadow, "calls", "call")
    ))?;
    let signers = signers(&shadow["version"]);
    if !signers.is_empty() {
        out.line(format!("It is signed by {signers}."))?;
    }
    let preview = &shadow["preview"];
    if preview.is_object() {
        let running = figure(preview, "running", "running task");
        out.line(format!("Loading it would evict {} of {running}.", preview["evictions"]))?;
    }
    for victim in items(&preview["victims"]).iter().take(MAX_VICTIMS) {
        let [job, task, index, node] =
            ["job", "task", "index", "node"].map(|key| field(victim, key));
        out.line(format!("  {job} {task}/{index} on {node}"))?;
    }
    if let Some(refusal) = shadow["refused"].as_str() {
        out.line(format!("Loading it would be refused: {refusal}"))?;
    }
    for difference in items(&shadow["differences"]).iter().take(MAX_DIFFERENCES) {
        out.line(format!("  {} at {}", field(difference, "call"), field(difference, "at")))?;
        for side in ["live", "shadow"] {
            for part in items(&difference[side]) {
                out.line(format!("    {side:<6} {}", part.as_str().unwrap_or_default()))?;
            }
        }
    }
    Ok(())
}
