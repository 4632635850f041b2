//! `heddle policy load`, `rollback` and `unload`.

use std::io::Write;
use std::path::{Path, PathBuf};

use heddle_client::Client;
use heddle_core::policy::{Budget, Kind};
use heddle_origin::Artifact;
use heddle_scenario::{Diagnostic, Location};
use heddle_wire::api::{Component, Outcome, query};
use heddle_wire::spec::{BudgetSpec, Json, PolicySpec};
use serde_json::json;

use crate::policy::{self, Keys, Setup};
use crate::printer::Printer;
use crate::remote::{Connection, Manner};
use crate::{Failure, Format};

const KINDS: [&str; 3] = ["sharing", "trust", "ceiling"];

#[derive(clap::Args)]
pub(crate) struct Load {
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG. The default is the live one.
    #[arg(required_unless_present_any = ["config", "fuel", "memory"])]
    policy: Option<PathBuf>,
    /// Which of the cluster's policies. The default is the component's kind, or `sharing`.
    #[arg(long, value_parser = KINDS, conflicts_with = "partition")]
    kind: Option<String>,
    /// Make it this partition's own sharing policy, and not the cluster's.
    #[arg(long)]
    partition: Option<String>,
    /// Compare it with the live policy, and let it decide nothing. `policy status` shows where they differ.
    #[arg(long, conflicts_with_all = ["force", "dry_run", "reset_state"])]
    shadow: bool,
    /// Start it with an empty state.
    #[arg(long)]
    reset_state: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten, next_help_heading = "In place of the live policy's")]
    setup: Setup,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(super) struct Slot {
    /// Which of the cluster's policies.
    #[arg(long, default_value = "sharing", value_parser = KINDS)]
    kind: String,
    /// This partition's own policy instead.
    #[arg(long, conflicts_with = "kind")]
    partition: Option<String>,
}

impl Slot {
    pub(super) fn name(&self) -> String {
        self.partition.as_ref().map_or(self.kind.clone(), |name| format!("partition:{name}"))
    }
}

#[derive(clap::Args)]
pub(crate) struct Rollback {
    /// A version's number or digest. The default is the one before the live one.
    version: Option<String>,
    /// Start it with an empty state.
    #[arg(long)]
    reset_state: bool,
    #[command(flatten)]
    slot: Slot,
    #[command(flatten)]
    manner: Manner,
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
    Load { policy, kind, partition, shadow, reset_state, keys, manner, setup, connection }: &Load,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let client = connection.open()?;
    let mut slot = Slot {
        kind: kind.clone().unwrap_or_else(|| "sharing".into()),
        partition: partition.clone(),
    };
    let mut body = PolicySpec::default();
    if let Some(policy) = policy {
        let (artifact, checked) = keys.load(policy)?;
        let component = checked.component;
        if kind.is_none() && partition.is_none() {
            slot.kind = component.facts().kind.to_string();
        }
        let expected = if slot.kind == "trust" { Kind::Trust } else { Kind::Sharing };
        component.expect(expected).map_err(Diagnostic::new)?;
        body = upload(&client, policy, &artifact)?;
    } else if !keys.signed_by.is_empty() {
        return Err(Diagnostic::new("--signed-by needs a policy to check").into());
    }
    if setup.fuel.or(setup.memory).is_some() {
        let Budget { fuel, memory, .. } = setup.budget(Budget::default());
        let [fuel, memory] = [fuel, memory].map(|amount| Some(amount.to_string().into()));
        body.budget = Some(BudgetSpec { fuel, memory });
    }
    body.config = setup.config.clone().map(Json);
    let out = &mut Printer { format, out };
    if *shadow {
        return out.change(
            client.request("PUT", &["policies", &slot.name(), "shadow"]).body(&body),
            false,
        );
    }
    let Manner { force, dry_run } = *manner;
    let params = query::Loading { force, dry_run, reset_state: *reset_state };
    out.change(
        client.request("PUT", &["policies", &slot.name()]).params(&params).body(&body),
        !dry_run,
    )
}

/// Returns how a request names the policy.
fn upload(client: &Client, policy: &Path, artifact: &Artifact) -> Result<PolicySpec, Failure> {
    let module = policy::module(policy);
    if let Location::Builtin(_) = module.location() {
        return Ok(PolicySpec { module: Some(module.to_string()), ..PolicySpec::default() });
    }
    let uploaded: Component =
        client.request("POST", &["components"]).wasm(artifact.bytes().to_vec()).answer()?;
    let provenance = Some(artifact.provenance()).filter(|provenance| !provenance.is_empty());
    Ok(PolicySpec {
        module: Some(uploaded.digest),
        label: Some(artifact.label(&module)),
        // The server checks the signatures for itself, against its own keys.
        provenance: provenance.map(|provenance| json!(provenance).into()),
        ..PolicySpec::default()
    })
}

pub(super) fn roll_back(
    Rollback { version, reset_state, slot, manner, connection }: &Rollback,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let client = connection.open()?;
    let Manner { force, dry_run } = *manner;
    let params = query::Rollback { to: version.clone(), force, dry_run, reset_state: *reset_state };
    let request = client.request("POST", &["policies", &slot.name(), "rollback"]).params(&params);
    Printer { format, out }.change(request, !dry_run)
}

pub(super) fn unload(
    Unload { slot, shadow, manner, connection }: &Unload,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let (client, slot, out) = (connection.open()?, slot.name(), &mut Printer { format, out });
    if *shadow {
        let outcome: Outcome = client.request("DELETE", &["policies", &slot, "shadow"]).answer()?;
        return out.sentence(&outcome, format!("{slot}: no shadow"));
    }
    let Manner { force, dry_run } = *manner;
    let params = query::Loading { force, dry_run, reset_state: false };
    out.change(client.request("DELETE", &["policies", &slot]).params(&params), !dry_run)
}
