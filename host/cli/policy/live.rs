//! `heddle policy load`, `rollback`, `status` and `unload`.

use std::io::Write;
use std::path::PathBuf;

use heddle_core::policy::{Budget, Kind};
use heddle_scenario::{Diagnostic, Module};
use serde_json::{Value, json};

use super::Setup;
use crate::output::count;
use crate::remote::print::{Printer, field, items};
use crate::remote::{Connection, Manner};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Load {
    /// A component's file, a project's folder, or builtin:NAME.
    policy: PathBuf,
    /// Make it this partition's own sharing policy, and not the cluster's.
    #[arg(long)]
    partition: Option<String>,
    /// Ask it what the live policy is asked, and let it decide nothing. `policy status` shows where they differ.
    #[arg(long, conflicts_with_all = ["force", "dry_run"])]
    shadow: bool,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten, next_help_heading = "In place of the live policy's")]
    setup: Setup,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct Slot {
    /// Which of the cluster's policies.
    #[arg(long, default_value = "sharing", value_parser = ["sharing", "trust"])]
    kind: String,
    /// This partition's own policy instead.
    #[arg(long, conflicts_with = "kind")]
    partition: Option<String>,
}

impl Slot {
    fn name(&self) -> String {
        self.partition.as_ref().map_or(self.kind.clone(), |name| format!("partition:{name}"))
    }
}

#[derive(clap::Args)]
pub(crate) struct Rollback {
    /// A version's number or digest. The default is the one before the live one.
    version: Option<String>,
    #[command(flatten)]
    slot: Slot,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Unload {
    #[command(flatten)]
    slot: Slot,
    /// End its shadow, and leave the live policy.
    #[arg(long, conflicts_with_all = ["force", "dry_run"])]
    shadow: bool,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn load(
    Load { policy, partition, shadow, manner, setup, connection }: &Load,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let (client, out) = (connection.open()?, &mut Printer { format, out });
    let component = super::compile(&mut crate::sandbox::start()?, policy)?;
    partition
        .as_ref()
        .map_or(Ok(()), |_| component.expect(Kind::Sharing))
        .map_err(Diagnostic::new)?;
    let slot =
        Slot { kind: component.facts().kind.to_string(), partition: partition.clone() }.name();
    let mut body = match super::module(policy) {
        Module::File(path) => {
            let bytes = heddle_sandbox::read_component(&path).map_err(Diagnostic::new)?;
            json!({"module": client.request("POST", &["components"]).wasm(bytes).send()?["digest"], "label": path.to_string_lossy()})
        }
        builtin => json!({"module": builtin.to_string()}),
    };
    if setup.fuel.or(setup.memory).is_some() {
        let Budget { fuel, memory, .. } = setup.budget(Budget::default());
        body["budget"] = json!({"fuel": fuel, "memory": memory});
    }
    // As text, since a number in it must keep its digits.
    let config =
        setup.config.as_ref().map(|config| format!(r#""config":{config},"#)).unwrap_or_default();
    let body = body.to_string().replacen('{', &format!("{{{config}"), 1);
    match shadow {
        true => out.change(client.request("PUT", &["policies", &slot, "shadow"]).json(body), false),
        false => manner.send(client.request("PUT", &["policies", &slot]).json(body), out),
    }
}

pub(super) fn roll_back(
    Rollback { version, slot, manner, connection }: &Rollback,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let client = connection.open()?;
    manner.send(
        client
            .request("POST", &["policies", &slot.name(), "rollback"])
            .query("to", version.as_ref()),
        &mut Printer { format, out },
    )
}

pub(super) fn unload(
    Unload { slot, shadow, manner, connection }: &Unload,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let (client, slot, out) = (connection.open()?, slot.name(), &mut Printer { format, out });
    match shadow {
        true => out.sentence(
            &client.request("DELETE", &["policies", &slot, "shadow"]).send()?,
            format!("{slot}: no shadow"),
        ),
        false => manner.send(client.request("DELETE", &["policies", &slot]), out),
    }
}

pub(super) fn status(
    Status { connection }: &Status,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let policies = Value::from(connection.open()?.request("GET", &["policies"]).items()?);
    Printer { format, out }.either(&policies, |out| {
        items(&policies).iter().enumerate().try_for_each(|(at, policy)| {
            (at > 0).then(|| out.line("")).transpose()?;
            print_policy(policy, out)
        })
    })
}

fn print_policy(policy: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    let figure = |of: &Value, key: &str, noun| count(of[key].as_u64().unwrap_or(0), noun);
    out.line(format!(
        "{}: {}, {}",
        field(policy, "slot"),
        figure(policy, "calls", "call"),
        figure(policy, "faults", "fault")
    ))?;
    for (name, key) in
        [("pinned to", "pinned"), ("last fault:", "last-fault"), ("refused:", "refused")]
    {
        policy[key].as_str().map(|text| out.line(format!("{name} {text}"))).transpose()?;
    }
    let row = |version: &Value| {
        let mut row = version.clone();
        row["state"] = match version {
            _ if version["number"] == policy["live"]["number"] => "live",
            _ if version["set-aside"] == true => "set aside",
            _ => "",
        }
        .into();
        row["digest"] = format!("{:.19}", field(version, "digest")).into();
        row["config"] = format!("{:.80}", version["config"].to_string()).into();
        row
    };
    let columns = ["version=number", "state", "module", "digest", "loaded=at", "by", "config"];
    out.table(
        &Vec::from_iter(items(&policy["versions"]).iter().map(row)),
        &columns,
        columns.len(),
    )?;
    let shadow = &policy["shadow"];
    if shadow.is_object() {
        out.line(format!(
            "The shadow {} differs in {} of {}.",
            field(shadow, "version/module"),
            shadow["differing"],
            figure(shadow, "calls", "call")
        ))?;
    }
    for difference in items(&shadow["differences"]).iter().take(3) {
        out.line(format!("  {} at {}", field(difference, "call"), field(difference, "at")))?;
        for side in ["live", "shadow"] {
            items(&difference[side]).iter().try_for_each(|part| {
                out.line(format!("    {side:<6} {}", part.as_str().unwrap_or_default()))
            })?;
        }
    }
    Ok(())
}
