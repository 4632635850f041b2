//! `heddle policy status`.

use std::io::Write;

use heddle_wire::api::{Policy, Shadow, Version};

use crate::output::count;
use crate::printer::{Printer, date};
use crate::remote::Connection;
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
    let policies: Vec<Policy> = connection.open()?.request("GET", &["policies"]).list()?;
    Printer { format, out }.either(&policies, |out| {
        for (position, policy) in policies.iter().enumerate() {
            if position > 0 {
                out.line("")?;
            }
            print_policy(policy, out)?;
        }
        Ok(())
    })
}

fn print_policy(policy: &Policy, out: &mut Printer<'_>) -> Result<(), Failure> {
    let calls = count(policy.calls, "call");
    let faults = count(policy.faults, "fault");
    out.line(format!("{}: {calls}, {faults}", policy.slot))?;
    for (name, text) in [
        ("pinned to", &policy.pinned),
        ("last fault:", &policy.last_fault),
        ("refused:", &policy.refused),
    ] {
        if let Some(text) = text {
            out.line(format!("{name} {text}"))?;
        }
    }
    for warning in &policy.warnings {
        out.line(format!("warning: {warning}"))?;
    }
    print_versions(policy, out)?;
    match &policy.shadow {
        Some(shadow) => print_shadow(shadow, out),
        None => Ok(()),
    }
}

fn print_versions(policy: &Policy, out: &mut Printer<'_>) -> Result<(), Failure> {
    if policy.versions.is_empty() {
        return out.line("It has had no policy yet.");
    }
    let has_signers = policy.versions.iter().any(|version| !version.signed_by.is_empty());
    let mut header = vec!["version", "state", "module", "digest", "loaded", "by"];
    header.extend(has_signers.then_some("signed by"));
    header.push("config");
    let mut rows = Vec::new();
    for version in &policy.versions {
        let state = match &policy.live {
            Some(live) if live.number == version.number => "live",
            _ if version.set_aside => "set aside",
            _ => "",
        };
        let mut row = vec![
            version.number.to_string(),
            state.into(),
            module_and_name(version),
            format!("{:.SHORT_DIGEST$}", version.digest),
            date(version.at),
            version.by.clone(),
        ];
        row.extend(has_signers.then(|| signers(version)));
        row.push(format!("{:.80}", version.config.to_string()));
        rows.push(row);
    }
    out.table(&header, header.len(), rows)?;
    for version in &policy.versions {
        if let Some(fault) = &version.last_fault {
            out.line(format!("Version {} was set aside: {fault}", version.number))?;
        }
    }
    Ok(())
}

/// Such as `policy.wasm (night 1.2)`, or `builtin:yarn 0.1.0`.
fn module_and_name(version: &Version) -> String {
    let module = origin(version);
    let number = version.version.as_deref().unwrap_or_default();
    match version.name.as_deref() {
        None | Some("") => module,
        Some(name) if name == module => format!("{module} {number}"),
        Some(name) => format!("{module} ({name} {number})"),
    }
}

fn origin(version: &Version) -> String {
    let uploaded = if version.uploaded { ", uploaded" } else { "" };
    match version.module.rsplit_once('@') {
        Some((name, digest)) if name.starts_with("oci://") => {
            format!("{name}@{digest:.SHORT_DIGEST$}{uploaded}")
        }
        _ => format!("{}{uploaded}", version.module),
    }
}

fn signers(version: &Version) -> String {
    let each = version
        .signed_by
        .iter()
        .map(|it| format!("{} ({:.SHORT_DIGEST$})", it.key, it.fingerprint));
    Vec::from_iter(each).join(", ")
}

fn print_shadow(Shadow { version, tally }: &Shadow, out: &mut Printer<'_>) -> Result<(), Failure> {
    let calls = count(tally.calls, "call");
    out.line(format!("The shadow {} differs in {} of {calls}.", origin(version), tally.differing))?;
    if !version.signed_by.is_empty() {
        out.line(format!("It is signed by {}.", signers(version)))?;
    }
    if let Some(preview) = &tally.preview {
        let running = count(preview.running, "running task");
        out.line(format!("Loading it would evict {} of {running}.", preview.evictions))?;
        for victim in preview.victims.iter().take(MAX_VICTIMS) {
            out.line(format!(
                "  {} {}/{} on {}",
                victim.job, victim.task, victim.index, victim.node
            ))?;
        }
    }
    if let Some(refusal) = &tally.refused {
        out.line(format!("Loading it would be refused: {refusal}"))?;
    }
    for difference in tally.differences.iter().take(MAX_DIFFERENCES) {
        out.line(format!("  {} at {}", difference.call, date(difference.at)))?;
        for (side, parts) in [("live", &difference.live), ("shadow", &difference.shadow)] {
            for part in parts {
                out.line(format!("    {side:<6} {part}"))?;
            }
        }
    }
    Ok(())
}
