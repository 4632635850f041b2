//! `heddle token` and `heddle audit`.

use heddle_client::Client;
use serde_json::json;

use super::print::{Printer, field};
use crate::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a token and print it. It cannot be shown again.
    Create {
        /// What the audit log and `revoke` call it.
        name: String,
        /// What it may do.
        #[arg(long, value_parser = ["admin", "viewer", "submitter", "node", "owner", "attestor", "feed"])]
        role: String,
        /// A submitter's user. The default is the token's name.
        #[arg(long)]
        user: Option<String>,
        /// A queue that a submitter may use, with those below it, or '*'. Repeat it for several.
        #[arg(long = "queue", value_name = "QUEUE", required_if_eq("role", "submitter"))]
        queues: Vec<String>,
        /// A node's name. The default is the token's.
        #[arg(long)]
        node: Option<String>,
        /// An owner's partition.
        #[arg(long, required_if_eq("role", "owner"))]
        partition: Option<String>,
        /// A key of the data that a feed may set, or a prefix and '*'. Repeat it for several.
        #[arg(long = "key", value_name = "KEY", required_if_eq("role", "feed"))]
        keys: Vec<String>,
    },
    /// List tokens.
    List,
    /// Revoke a token at once.
    Revoke { name: String },
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    match command {
        Command::Create { name, role, user, queues, node, partition, keys } => {
            let own_name = |own: &str| (role == own).then(|| name.clone());
            let (user, node) =
                (user.or_else(|| own_name("submitter")), node.or_else(|| own_name("node")));
            let mut body = json!({"role": role, "user": user, "queues": queues, "node": node, "partition": partition, "keys": keys});
            if let Some(body) = body.as_object_mut() {
                body.retain(|_, value| !value.is_null() && *value != json!([]));
            }
            let token = client.request("POST", &["tokens", &name]).json(body).send()?;
            out.sentence(&token, field(&token, "token"))
        }
        Command::List => out.list(
            client.request("GET", &["tokens"]),
            &["token=name", "role", "created", "user", "queues", "node", "partition", "keys"],
            8,
        ),
        Command::Revoke { name } => out.sentence(
            &client.request("DELETE", &["tokens", &name]).send()?,
            format!("{name} is revoked."),
        ),
    }
}

pub(super) fn audit(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    out.list(client.request("GET", &["audit"]), &["at", "by", "action", "subject", "detail"], 5)
}
