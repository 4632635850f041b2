//! `heddle parse` and `heddle match`.

use std::io::Write;
use std::path::PathBuf;

use heddle_grammar::{Expr, ParseError};
use heddle_scenario::Diagnostic;
use serde_json::{Value, json};

use crate::output::{self, Level};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Constraint {
    /// The constraint.
    #[arg(value_name = "EXPR")]
    text: String,
    /// How it is written.
    #[arg(long, value_name = "D", default_value = "native")]
    dialect: Dialect,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Dialect {
    /// ssd && zone != east
    Native,
    /// NOTIN,NODE,web
    Yarn,
    /// env=prod,tier notin (db)
    K8s,
}

#[derive(clap::Args)]
pub(crate) struct MatchArguments {
    /// A scenario file. Its nodes are taken as empty, with the attributes that they start with.
    file: PathBuf,
    #[command(flatten)]
    constraint: Constraint,
}

impl Constraint {
    fn parse(&self) -> Result<Expr, Diagnostic> {
        let dialect = match self.dialect {
            Dialect::Native => heddle_grammar::Dialect::Native,
            Dialect::Yarn => heddle_grammar::Dialect::Yarn,
            Dialect::K8s => heddle_grammar::Dialect::K8s,
        };
        heddle_grammar::parse(&self.text, dialect).map_err(|error| self.blame(&error))
    }

    fn blame(&self, error: &ParseError) -> Diagnostic {
        Diagnostic::new(error).within("expression", 1, &self.text, error.span())
    }
}

pub(crate) fn parse(
    constraint: &Constraint,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let entries: Vec<_> = if constraint.dialect == Dialect::Yarn {
        let spec = heddle_grammar::parse_yarn_spec(&constraint.text)
            .map_err(|error| constraint.blame(&error))?;
        spec.into_iter().map(|entry| (entry.to_string(), entry.tasks, entry.constraint)).collect()
    } else {
        let expr = constraint.parse()?;
        vec![(expr.to_string(), None, expr)]
    };
    if format == Format::Text {
        return Ok(entries.iter().try_for_each(|(line, ..)| writeln!(out, "{line}"))?);
    }
    let entries = entries.into_iter().map(|(_, tasks, expr)| {
        let (tag, count) = tasks.unzip();
        json!({"tag": tag, "count": count, "expression": expr.to_string()})
    });
    Ok(output::json(out, &entries.collect::<Value>())?)
}

pub(crate) fn match_nodes(
    arguments: &MatchArguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let expr = arguments.constraint.parse()?;
    let mut scenario = crate::load(std::slice::from_ref(&arguments.file))?;
    if expr.tests().iter().any(|test| test.key().is_some_and(|key| key.starts_with("trust."))) {
        crate::sandbox::policies(&scenario)?.appraise_cluster(&mut scenario);
    }
    let mut cluster = scenario.cluster;
    let nodes = cluster.matching_nodes(&expr).map_err(Diagnostic::new)?;
    for warning in cluster.lint(&expr) {
        output::report(Level::Warning, &Diagnostic::new(warning));
    }
    let names: Vec<_> = nodes.into_iter().map(|node| cluster.node_name(node)).collect();
    Ok(match format {
        Format::Text => names.iter().try_for_each(|name| writeln!(out, "{name}")),
        Format::Json => output::json(out, &names),
    }?)
}
