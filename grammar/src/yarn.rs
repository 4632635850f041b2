//! Lowers Hadoop YARN's placement specs.

use std::collections::HashSet;
use std::fmt;

use pest::iterators::Pair;

use crate::syntax::{self, Syntax, next};
use crate::{Comparison, Count, Expr, Namespace, ParseError};

/// Java's largest `int`. As an upper bound it means that there is none.
const UNBOUNDED: u32 = i32::MAX as u32;

/// The key by which YARN's constraints name a node's partition.
const PARTITION_KEY: &str = "yarn_node_partition/";

#[derive(pest_derive::Parser)]
#[grammar = "yarn.pest"]
struct Yarn;

impl Syntax<Rule> for Yarn {
    const START: Rule = Rule::spec;

    fn describe(rule: Rule) -> &'static str {
        match rule {
            Rule::EOI => "the end",
            Rule::entry | Rule::source => "`tag(count)`",
            Rule::junction | Rule::placement | Rule::attribute => "a constraint",
            Rule::junctor | Rule::operator | Rule::key => "a constraint",
            Rule::scope => "NODE or RACK",
            Rule::target => "a tag",
            Rule::value => "a value",
            Rule::number => "a whole number",
            Rule::equality => "`=`, `!=`",
            Rule::open => "`(`",
            Rule::close => "`)`",
            Rule::comma => "`,`",
            Rule::colon => "`:`",
            _ => "",
        }
    }

    fn hint(found: &str) -> Option<&'static str> {
        matches!(found.to_lowercase().as_str(), "in" | "notin" | "cardinality")
            .then_some("join constraints as AND(first:second)")
    }
}

/// One entry of a YARN placement spec. It displays as `tag(n): expression`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpecEntry {
    /// The tag and number of the tasks, unless the constraint stood alone.
    pub tasks: Option<(String, u32)>,
    /// What they require: `true` if the entry says nothing.
    pub constraint: Expr,
}

impl fmt::Display for SpecEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((tag, count)) = &self.tasks {
            write!(f, "{tag}({count}): ")?;
        }
        self.constraint.fmt(f)
    }
}

/// Parses a YARN placement spec.
///
/// ```
/// let spec = heddle_grammar::parse_yarn_spec("zk(3),NOTIN,NODE,zk:web(5),java=11,17").unwrap();
/// assert_eq!(spec[0].to_string(), "zk(3): count(zk, node) == 0");
/// assert_eq!(spec[1].to_string(), "web(5): java in (11, 17)");
/// ```
pub fn parse_yarn_spec(text: &str) -> Result<Vec<SpecEntry>, ParseError> {
    let mut entries = Vec::new();
    let mut sources = HashSet::new();
    for pair in Yarn::read(text)?.filter(is_content) {
        let (tasks, constraint) = if pair.as_rule() == Rule::entry {
            let mut parts = children(pair);
            let source = next(&mut parts);
            if !sources.insert(source.as_str()) {
                let message = format!("the tag `{}` has two entries", source.as_str());
                return Err(ParseError::at(message, source.as_span()));
            }
            let count = syntax::whole_number(&next(&mut parts), UNBOUNDED)?;
            (Some((source.as_str().to_owned(), count)), parts.next())
        } else {
            (None, Some(pair))
        };
        let constraint = constraint.map_or(Ok(Expr::Constant(true)), lower)?;
        entries.push(SpecEntry { tasks, constraint: syntax::check_depth(constraint, text)? });
    }
    Ok(entries)
}

fn is_content(pair: &Pair<'_, Rule>) -> bool {
    !matches!(pair.as_rule(), Rule::open | Rule::close | Rule::comma | Rule::colon | Rule::EOI)
}

fn children(pair: Pair<'_, Rule>) -> impl Iterator<Item = Pair<'_, Rule>> {
    pair.into_inner().filter(is_content)
}

fn lower(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    match pair.as_rule() {
        Rule::junction => {
            let mut parts = children(pair);
            let is_and = next(&mut parts).as_str().eq_ignore_ascii_case("and");
            let parts = parts.map(lower).collect::<Result<Vec<_>, _>>()?;
            Ok(if is_and { Expr::all(parts) } else { Expr::any(parts) })
        }
        Rule::placement => placement(pair),
        _ => attribute(pair),
    }
}

fn attribute(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    let mut parts = children(pair);
    let key = next(&mut parts);
    let key = match key.as_str() {
        PARTITION_KEY => "partition",
        prefix if prefix.ends_with('/') => {
            return Err(ParseError::at("expected a name after this prefix", key.as_span()));
        }
        name => name,
    };
    let negated = next(&mut parts).as_str() == "!=";
    let values = parts.map(|value| value.as_str().to_owned()).collect();
    let one_of = Expr::OneOf(key.to_owned(), values);
    Ok(if negated { !one_of } else { one_of })
}

/// Each target is counted by itself, and all must be within the bounds.
fn placement(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    let span = pair.as_span();
    let mut parts = children(pair);
    let operator = next(&mut parts).as_str().to_lowercase();
    let scope = next(&mut parts).as_str().to_lowercase();
    let fields: Vec<_> = parts.collect();
    let (targets, min, max) = match (operator.as_str(), fields.as_slice()) {
        ("in", targets) => (targets, 1, UNBOUNDED),
        ("notin", targets) => (targets, 0, 0),
        (_, [targets @ .., min, max]) if !targets.is_empty() => {
            (targets, syntax::whole_number(min, UNBOUNDED)?, syntax::whole_number(max, UNBOUNDED)?)
        }
        _ => return Err(ParseError::at("expected CARDINALITY,scope,tag,min,max", span)),
    };
    let tests = match (min, max) {
        _ if min > max => {
            return Err(ParseError::at(
                format!("the minimum {min} is above the maximum {max}"),
                span,
            ));
        }
        (_, UNBOUNDED) => vec![(Comparison::AtLeast, min)],
        _ if min == max => vec![(Comparison::Equal, min)],
        (0, _) => vec![(Comparison::AtMost, max)],
        _ => vec![(Comparison::AtLeast, min), (Comparison::AtMost, max)],
    };
    let mut seen = HashSet::new();
    let mut counts = Vec::new();
    for pair in targets {
        let (namespace, tag) = target(pair)?;
        if seen.insert((namespace.clone(), tag)) {
            counts.extend(tests.iter().map(|&(comparison, bound)| {
                let (namespace, tag, scope) = (namespace.clone(), tag.to_owned(), scope.clone());
                Expr::Count(Count::new(namespace, tag, scope, comparison, bound))
            }));
        }
    }
    Ok(Expr::all(counts))
}

fn target<'a>(pair: &Pair<'a, Rule>) -> Result<(Namespace, &'a str), ParseError> {
    let fields: Vec<_> = pair.as_str().split('/').collect();
    match (fields[0].to_lowercase().as_str(), &fields[..]) {
        (_, [tag]) | ("self", [_, tag]) => Ok((Namespace::Own, tag)),
        ("not-self", [_, tag]) => Ok((Namespace::Others, tag)),
        ("all", [_, tag]) => Ok((Namespace::All, tag)),
        ("app-id", [_, job, tag]) => Ok((Namespace::Job((*job).to_owned()), tag)),
        ("app-tag", [_, label, tag]) => Ok((Namespace::JobsTagged((*label).to_owned()), tag)),
        _ => Err(ParseError::at(
            "expected a tag, alone or after self/, not-self/, all/, app-id/ID/ or app-tag/TAG/",
            pair.as_span(),
        )),
    }
}
