//! `heddle token` and `heddle audit`.

use heddle_client::Client;
use heddle_scenario::Diagnostic;
use heddle_wire::api::query::{Lifetime, Rotation};
use heddle_wire::api::{AuditEntry, Role, Token};

use super::print::cell;
use crate::Failure;
use crate::printer::{Printer, date};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a token and print it. It cannot be shown again.
    Create(Create),
    /// List tokens.
    List,
    /// Give a token a new secret, and print that. Its name and its role stay.
    Rotate {
        name: String,
        /// How long the former secret still works, such as 1h. The default is not at all.
        #[arg(long, value_name = "T")]
        overlap: Option<String>,
        /// A time from now, or `never`. The default is as long as the former secret was given.
        #[arg(long, value_name = "T")]
        expires: Option<String>,
    },
    /// Revoke a token at once.
    Revoke { name: String },
}

#[derive(clap::Args)]
pub(crate) struct Create {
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
    /// A time from now, such as 90d, after which it is refused. The default is never.
    #[arg(long, value_name = "T")]
    expires: Option<String>,
}

impl Create {
    fn role(&self) -> Result<Role, Diagnostic> {
        for (flag, is_given, role) in [
            ("user", self.user.is_some(), "submitter"),
            ("queue", !self.queues.is_empty(), "submitter"),
            ("node", self.node.is_some(), "node"),
            ("partition", self.partition.is_some(), "owner"),
            ("key", !self.keys.is_empty(), "feed"),
        ] {
            if is_given && self.role != role {
                return Err(Diagnostic::new(format!("--{flag} is only for the role `{role}`")));
            }
        }
        let or_name = |own: &Option<String>| own.as_ref().unwrap_or(&self.name).clone();
        Ok(match self.role.as_str() {
            "admin" => Role::Admin {},
            "viewer" => Role::Viewer {},
            "submitter" => {
                Role::Submitter { user: or_name(&self.user), queues: self.queues.clone() }
            }
            "node" => Role::Node { node: or_name(&self.node) },
            "owner" => Role::Owner { partition: self.partition.clone().unwrap_or_default() },
            "attestor" => Role::Attestor {},
            "feed" => Role::Feed { keys: self.keys.clone() },
            other => unreachable!("`--role` does not take {other}"),
        })
    }
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let request = match command {
        Command::Create(create) => {
            let request = client.request("POST", &["tokens", &create.name]).body(&create.role()?);
            request.params(&Lifetime { expires: create.expires })
        }
        Command::Rotate { name, overlap, expires } => client
            .request("POST", &["tokens", &name, "rotate"])
            .params(&Rotation { overlap, expires }),
        Command::List => {
            let tokens: Vec<Token> = client.request("GET", &["tokens"]).list()?;
            return out.list(&tokens, ["token", "role", "created", "expires", "for"], 5, token_row);
        }
        Command::Revoke { name } => {
            client.request("DELETE", &["tokens", &name]).send()?;
            return out.sentence(&(), format!("{name} is revoked."));
        }
    };
    let token: Token = request.answer()?;
    out.sentence(&token, cell(token.token.as_ref()))
}

fn token_row(token: &Token) -> [String; 5] {
    let (role, scope) = match &token.role {
        Role::Admin {} => ("admin", String::new()),
        Role::Viewer {} => ("viewer", String::new()),
        Role::Submitter { user, queues } => {
            ("submitter", format!("{user} in {}", queues.join(",")))
        }
        Role::Node { node } => ("node", node.clone()),
        Role::Owner { partition } => ("owner", partition.clone()),
        Role::Attestor {} => ("attestor", String::new()),
        Role::Feed { keys } => ("feed", keys.join(",")),
        Role::Job { .. } => ("job", String::new()),
    };
    [token.name.clone(), role.into(), date(token.created), cell(token.expires.map(date)), scope]
}

pub(super) fn audit(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let entries: Vec<AuditEntry> = client.request("GET", &["audit"]).list()?;
    out.list(&entries, ["at", "by", "action", "subject", "detail"], 5, |it| {
        [date(it.at), it.by.clone(), it.action.clone(), it.subject.clone(), it.detail.clone()]
    })
}
