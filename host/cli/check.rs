//! `heddle check`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use heddle_core::policy::Kind;
use heddle_core::trust::Trust;
use heddle_core::{Guarantees, Order, QueueReport, Resources};
use heddle_scenario::Scenario;
use serde_json::{Value, json};

use crate::output::{self, Level, count};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files in YAML or JSON. Later ones are merged over earlier ones.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(crate) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let mut scenario = crate::load(&arguments.files)?;
    let policies = crate::sandbox::policies(&scenario)?;
    for warning in policies.lint(&scenario) {
        output::report(Level::Warning, &warning);
        scenario.warnings.push(warning);
    }
    policies.appraise_cluster(&mut scenario);
    let trust = TrustReport::new(&scenario);
    let queues = scenario.cluster.queues();
    let partitions = scenario.config.partitions.iter().zip(scenario.cluster.partitions()).map(
        |(config, (_, capacity))| {
            let own = scenario
                .policies
                .iter()
                .find(|policy| policy.partition.as_ref() == Some(&config.name));
            (config, capacity, own.unwrap_or(&scenario.policies[0]).module.to_string())
        },
    );

    let ceiling = scenario.policies.iter().find(|it| it.is_ceiling).map(|it| it.module.to_string());

    if format == Format::Json {
        let partitions = partitions.map(|(config, capacity, policy)| {
            json!({
                "name": config.name,
                "exclusive": config.exclusive,
                "capacity": quantities(&capacity),
                "policy": policy,
            })
        });
        let report = json!({
            "nodes": scenario.nodes.len(),
            "jobs": scenario.jobs.len(),
            "partitions": partitions.collect::<Vec<_>>(),
            "ceiling": ceiling,
            "queues": queues.iter().map(queue_json).collect::<Vec<_>>(),
            "trust": trust.as_ref().map(TrustReport::json),
            "warnings": scenario.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        });
        return Ok(output::json(out, &report)?);
    }
    writeln!(
        out,
        "{} and {} are valid.\n",
        count(scenario.nodes.len(), "node"),
        count(scenario.jobs.len(), "job")
    )?;
    let rows = partitions.map(|(config, capacity, policy)| {
        vec![config.name.clone(), config.exclusive.to_string(), policy, list(&capacity)]
    });
    output::table(out, &["partition", "exclusive", "policy", "capacity"], 4, rows)?;
    writeln!(out)?;
    if let Some(ceiling) = ceiling {
        writeln!(out, "Every loan needs a grant from the ceiling too, which is {ceiling}.\n")?;
    }
    print_queues(&queues, scenario.config.settings.guarantees, out)?;
    Ok(trust.map_or(Ok(()), |trust| trust.print(out))?)
}

/// What the trust policy makes of the nodes at time 0.
struct TrustReport {
    policy: String,
    nodes: BTreeMap<Trust, usize>,
}

impl TrustReport {
    fn new(Scenario { policies, nodes: specs, cluster, .. }: &Scenario) -> Option<Self> {
        let policy = policies.iter().find(|it| it.kind == Kind::Trust)?.module.to_string();
        let mut nodes = BTreeMap::new();
        for node in specs.iter().filter_map(|spec| cluster.node(&spec.name)) {
            *nodes.entry(cluster.trust(node).clone()).or_default() += 1;
        }
        Some(Self { policy, nodes })
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\nTrust at the start, by {}:", self.policy)?;
        self.nodes.iter().rev().try_for_each(|(trust, nodes)| {
            let attributes = trust.attributes.iter().map(|(key, value)| format!(", {key} {value}"));
            writeln!(out, "  {} {trust}{}", count(*nodes, "node"), attributes.collect::<String>())
        })
    }

    fn json(&self) -> Value {
        let classes = self.nodes.iter().rev().map(|(trust, nodes)| {
            json!({
                "state": trust.state.code(),
                "level": trust.level,
                "attributes": trust.attributes,
                "nodes": nodes,
            })
        });
        json!({"policy": self.policy, "classes": classes.collect::<Value>()})
    }
}

fn print_queues(queues: &[QueueReport], rule: Guarantees, out: &mut impl Write) -> io::Result<()> {
    let mut rows = Vec::new();
    for queue in queues {
        let name = "  ".repeat(queue.path.matches('.').count()) + &queue.path;
        let mut own = Some((name, settings(queue, rule)));
        let bounds = queue.bounds.iter().map(|it| {
            [it.partition.clone(), list(&it.guarantee), list(&it.limit), list(&it.user_limit)]
        });
        for bounds in bounds.chain(queue.bounds.is_empty().then(|| ["-"; 4].map(String::from))) {
            let (name, settings) = own.take().unwrap_or_default();
            rows.push([&[name][..], &bounds, &[settings]].concat());
        }
    }
    output::table(
        out,
        &["queue", "partition", "guarantee", "limit", "user limit", "settings"],
        6,
        rows,
    )
}

fn settings(queue: &QueueReport, rule: Guarantees) -> String {
    let mut settings =
        Vec::from_iter((rule != Guarantees::Yarn).then(|| format!("weight {}", queue.weight)));
    if queue.is_leaf {
        settings.push(order(queue).to_owned());
        settings.push(format!("home {}", queue.default_partition));
    }
    settings.extend(
        queue.partitions.as_ref().map(|names| format!("partitions [{}]", names.join(", "))),
    );
    settings.extend(queue.users.as_ref().map(|names| format!("users [{}]", names.join(", "))));
    if !queue.admins.is_empty() {
        settings.push(format!("admins [{}]", queue.admins.join(", ")));
    }
    settings.extend(queue.max_running_jobs.map(|max| format!("max-running-jobs {max}")));
    if !queue.min_runtime.is_zero() {
        settings.push(format!("min-runtime {}", heddle_units::format_duration(queue.min_runtime)));
    }
    let flags = [
        (queue.preempt, "preempt"),
        (!queue.preemptible, "not preemptible"),
        (queue.stopped, "stopped"),
        (queue.has_template, "children on demand"),
    ];
    settings
        .extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.to_owned()));
    settings.join(", ")
}

fn order(queue: &QueueReport) -> &'static str {
    if queue.order == Order::Fair { "fair" } else { "fifo" }
}

fn list(resources: &Resources) -> String {
    let entries: Vec<_> =
        resources.iter().map(|(name, quantity)| format!("{name} {quantity}")).collect();
    if entries.is_empty() { "-".to_owned() } else { entries.join(", ") }
}

fn quantities(resources: &Resources) -> Value {
    resources
        .iter()
        .map(|(name, quantity)| (name.clone(), Value::from(quantity.to_f64())))
        .collect()
}

fn queue_json(queue: &QueueReport) -> Value {
    let bounds = queue.bounds.iter().map(|it| {
        let own = json!({
            "guarantee": quantities(&it.guarantee),
            "limit": quantities(&it.limit),
            "user_limit": quantities(&it.user_limit),
        });
        (it.partition.clone(), own)
    });
    json!({
        "path": queue.path,
        "leaf": queue.is_leaf,
        "weight": queue.weight.to_f64(),
        "order": order(queue),
        "preempt": queue.preempt,
        "preemptible": queue.preemptible,
        "min_runtime": queue.min_runtime.as_secs_f64(),
        "stopped": queue.stopped,
        "max_running_jobs": queue.max_running_jobs,
        "users": queue.users,
        "partitions": queue.partitions,
        "default_partition": queue.default_partition,
        "bounds": bounds.collect::<Value>(),
    })
}
