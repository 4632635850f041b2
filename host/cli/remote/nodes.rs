//! `heddle node`.

use std::collections::BTreeMap;

use heddle_client::Client;
use heddle_wire::api::Node;
use heddle_wire::api::query::{Drain, NodeListing, Removal};
use heddle_wire::spec::NodeSpec;

use super::print::{self, cell, pairs};
use crate::Failure;
use crate::output::count;
use crate::printer::{Printer, date};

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
        Command::List { filter } => return list(filter, client, out),
        Command::Show { node } => {
            return show(&client.request("GET", &["nodes", &node]).answer()?, out);
        }
        Command::Remove { node, force } => {
            client.request("DELETE", &["nodes", &node]).params(&Removal { force }).send()?;
            return out.sentence(&(), format!("{node} is removed."));
        }
        Command::Unenrol { node } => {
            client.request("DELETE", &["nodes", &node, "enrolment"]).send()?;
            return out.sentence(&(), format!("{node} has no TPM now."));
        }
        Command::Add {
            node,
            description: Description { resources, attributes, partition, rack, address },
        } => {
            let resources = resources.into_iter().map(|(name, it)| (name, it.into())).collect();
            let attributes =
                attributes.into_iter().map(|(key, it)| (key, Some(it.into()))).collect();
            let spec = NodeSpec { name: None, partition, rack, address, resources, attributes };
            client.request("PUT", &["nodes", &node]).body(&spec)
        }
        Command::Label { node, labels } => {
            client.request("PATCH", &["nodes", &node, "labels"]).body(&BTreeMap::from_iter(labels))
        }
        Command::Drain { node, deadline } => {
            client.request("POST", &["nodes", &node, "drain"]).params(&Drain { deadline })
        }
        Command::Resume { node } => client.request("DELETE", &["nodes", &node, "drain"]),
    };
    let node: Node = request.answer()?;
    print::warnings(&node.name, &node.warnings);
    out.sentence(&node, standing(&node))
}

fn list(filter: Option<String>, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let listing = NodeListing { filter, ..NodeListing::default() };
    let nodes: Vec<Node> = client.request("GET", &["nodes"]).params(&listing).list()?;
    let header = ["node", "state", "partition", "rack", "trust", "resources", "used", "tasks"];
    out.list(&nodes, header, 7, |node| {
        [
            node.name.clone(),
            node.state.clone(),
            node.partition.clone(),
            cell(node.rack.as_ref()),
            node.trust.state.clone(),
            pairs(&node.resources),
            pairs(&node.used),
            node.tasks.to_string(),
        ]
    })
}

fn standing(node: &Node) -> String {
    let tasks = count(node.tasks, "task");
    format!("{} is {} in {}, with {tasks}.", node.name, node.state, node.partition)
}

fn show(node: &Node, out: &mut Printer<'_>) -> Result<(), Failure> {
    print::warnings(&node.name, &node.warnings);
    let trust = &node.trust;
    let facts = [
        ("resources", pairs(&node.resources)),
        ("used", pairs(&node.used)),
        ("last heard", cell(node.heard.map(date))),
        ("trust", trust.state.clone()),
        ("level", trust.level.to_string()),
        ("because", trust.reason.clone()),
        ("verdict", pairs(&trust.attributes)),
        ("evidence", cell(trust.source.as_ref())),
        ("expires", cell(trust.expires.map(date))),
    ];
    let labels = node.sources.iter().map(|(key, source)| {
        let value = match key.as_str() {
            "partition" => Some(&node.partition),
            "rack" => node.rack.as_ref(),
            _ => node.attributes.get(key),
        };
        [key.clone(), cell(value), source.clone()]
    });
    out.either(node, |it| {
        it.line(standing(node))?;
        it.line("")?;
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            it.line(format!("{name:<12}{value}"))?;
        }
        it.line("")?;
        it.table(&["label", "value", "source"], 3, labels)
    })
}
