//! `heddle node`.

use std::collections::BTreeMap;

use heddle_client::Client;
use serde_json::{Value, json};

use super::print::{self, Printer, field};
use crate::Failure;
use crate::output::count;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List nodes.
    List {
        /// Only those that meet this constraint.
        #[arg(value_name = "EXPR")]
        filter: Option<String>,
    },
    /// Show a node's trust, and each label with its source.
    Show { node: String },
    /// Add a node that has no agent, or replace all that an operator has said of one.
    Add {
        node: String,
        #[command(flatten)]
        description: Description,
    },
    /// Set attributes, `partition` or `rack`. An operator's labels win over the files' and the node's own.
    Label {
        node: String,
        /// KEY- takes the operator's value away.
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = label)]
        labels: Vec<(String, Option<String>)>,
    },
    /// Close a node to new work. Without a deadline, what runs there stays.
    Drain {
        node: String,
        /// A time from now, such as 2h. Work that ends by then still starts; then the rest is evicted.
        #[arg(long, value_name = "T")]
        deadline: Option<String>,
    },
    /// Open a drained node again.
    Resume { node: String },
    /// Remove a node.
    Remove {
        node: String,
        /// Even if tasks run there, which are then lost.
        #[arg(long)]
        force: bool,
    },
    /// Part a node from its TPM, so that it can enrol with another. It loses its trust.
    Unenrol { node: String },
}

#[derive(clap::Args)]
pub(crate) struct Description {
    /// Such as cpu=8 or memory=32Gi. Repeat it for several.
    #[arg(long = "resource", value_name = "NAME=AMOUNT", value_parser = super::pair)]
    pub(super) resources: Vec<(String, String)>,
    /// Repeat it for several.
    #[arg(long = "attribute", value_name = "KEY=VALUE", value_parser = super::pair)]
    pub(super) attributes: Vec<(String, String)>,
    /// Its partition.
    #[arg(long)]
    pub(super) partition: Option<String>,
    /// Its rack.
    #[arg(long)]
    pub(super) rack: Option<String>,
    /// Where its tasks are reached.
    #[arg(long)]
    pub(super) address: Option<String>,
}

fn label(text: &str) -> Result<(String, Option<String>), &'static str> {
    let removal = || {
        text.strip_suffix('-')
            .map(|key| (key.into(), None))
            .ok_or("expected KEY=VALUE, or KEY- to take a value away")
    };
    super::pair(text).map(|(key, value)| (key, Some(value))).or_else(|_| removal())
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let request = match command {
        Command::List { filter } => {
            let columns = [
                "node=name",
                "state",
                "partition",
                "rack",
                "trust=trust/state",
                "resources",
                "used",
                "tasks",
            ];
            return out.list(client.request("GET", &["nodes"]).query("where", filter), &columns, 7);
        }
        Command::Show { node } => {
            return show(&client.request("GET", &["nodes", &node]).send()?, out);
        }
        Command::Remove { node, force } => {
            return out.sentence(
                &client.request("DELETE", &["nodes", &node]).flag("force", force).send()?,
                format!("{node} is removed."),
            );
        }
        Command::Unenrol { node } => {
            return out.sentence(
                &client.request("DELETE", &["nodes", &node, "enrolment"]).send()?,
                format!("{node} has no TPM now."),
            );
        }
        Command::Add {
            node,
            description: Description { resources, attributes, partition, rack, address },
        } => {
            let [resources, attributes] = [resources, attributes].map(BTreeMap::from_iter);
            let body = json!({"partition": partition, "rack": rack, "address": address, "resources": resources, "attributes": attributes});
            client.request("PUT", &["nodes", &node]).json(body)
        }
        Command::Label { node, labels } => client
            .request("PATCH", &["nodes", &node, "labels"])
            .json(json!(BTreeMap::from_iter(labels))),
        Command::Drain { node, deadline } => {
            client.request("POST", &["nodes", &node, "drain"]).query("deadline", deadline)
        }
        Command::Resume { node } => client.request("DELETE", &["nodes", &node, "drain"]),
    };
    let node = request.send()?;
    print::warnings(&node);
    out.sentence(&node, standing(&node))
}

fn standing(node: &Value) -> String {
    let tasks = count(node["tasks"].as_u64().unwrap_or(0), "task");
    format!(
        "{} is {} in {}, with {tasks}.",
        field(node, "name"),
        field(node, "state"),
        field(node, "partition")
    )
}

fn show(node: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    print::warnings(node);
    out.either(node, |it| {
        it.line(standing(node))?;
        it.line("")?;
        let facts = [
            ("resources", "resources"), ("used", "used"), ("last heard", "heard"), ("trust", "trust/state"), ("level", "trust/level"),
            ("because", "trust/reason"), ("verdict", "trust/attributes"), ("evidence", "trust/source"), ("expires", "trust/expires"),
        ];
        for (name, value) in facts.map(|(name, path)| (name, field(node, path))).iter().filter(|(_, it)| !it.is_empty()) {
            it.line(format!("{name:<12}{value}"))?;
        }
        let row = |(key, source): (&String, &Value)| json!({"label": key, "value": node["attributes"].get(key).unwrap_or(&node[key]), "source": source});
        it.line("")?;
        it.table(&Vec::from_iter(node["sources"].as_object().into_iter().flatten().map(row)), &["label", "value", "source"], 3)
    })
}
