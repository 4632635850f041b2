//! Lowers the native dialect.

use pest::iterators::{Pair, Pairs};

use crate::syntax::{self, Syntax, next};
use crate::{Bound, Count, Expr, MAX_DEPTH, Namespace, ParseError, Pattern, Skew, caseless};

/// Each pattern may compile to a mebibyte, so their number needs a limit too.
const MAX_PATTERNS: usize = 64;

/// Under `(?i)` a wide class such as `[\s\S]` takes milliseconds to compile, yet little room.
const MAX_CASELESS_CLASSES: usize = 32;

#[derive(pest_derive::Parser)]
#[grammar = "native.pest"]
struct Native;

impl Syntax<Rule> for Native {
    const START: Rule = Rule::constraint;
    const QUOTES: &str = "\"'`";

    fn describe(rule: Rule) -> &'static str {
        match rule {
            Rule::EOI => "the end",
            Rule::any | Rule::all | Rule::term | Rule::test => "a test",
            Rule::key => "a key",
            Rule::target | Rule::tag => "a tag",
            Rule::value => "a value",
            Rule::number => "a whole number",
            Rule::and => "`&&`",
            Rule::or => "`||`",
            Rule::equality | Rule::order | Rule::matches | Rule::r#in | Rule::not_in => {
                "a comparison"
            }
            Rule::domains => "`domains`",
            Rule::among => "`where`",
            Rule::open => "`(`",
            Rule::close => "`)`",
            Rule::comma => "`,`",
            _ => "",
        }
    }

    fn hint(found: &str) -> Option<&'static str> {
        match found {
            "=" => Some("equality is `==`"),
            "/" => Some("the namespaces are self/, not-self/, all/, job/NAME/ and job-tag/TAG/"),
            "[" => Some("a list is written `(a, b)`"),
            "AND" | "OR" | "NOT" | "IN" => Some("keywords are lower case"),
            _ => None,
        }
    }
}

/// `durations` has the keys whose values are durations.
pub(crate) fn parse(text: &str, durations: &[&str]) -> Result<Expr, ParseError> {
    let mut pairs = Native::read(text)?;
    let mut patterns = pairs.clone().flatten().filter(|pair| pair.as_rule() == Rule::matches);
    if let Some(excess) = patterns.nth(MAX_PATTERNS) {
        let message = format!("the expression is over the limit of {MAX_PATTERNS} patterns");
        return Err(ParseError::at(message, excess.as_span()));
    }
    check_caseless_classes(pairs.clone())?;
    syntax::check_depth(lower(next(&mut pairs), durations)?, text)
}

fn children(pair: Pair<'_, Rule>) -> impl Iterator<Item = Pair<'_, Rule>> {
    pair.into_inner().filter(|child| {
        !matches!(child.as_rule(), Rule::and | Rule::or | Rule::open | Rule::close | Rule::comma)
    })
}

fn lower(pair: Pair<'_, Rule>, durations: &[&str]) -> Result<Expr, ParseError> {
    let parts = |pair| children(pair).map(|it| lower(it, durations)).collect::<Result<Vec<_>, _>>();
    match pair.as_rule() {
        Rule::any => parts(pair).map(Expr::any),
        Rule::all => parts(pair).map(Expr::all),
        Rule::term => term(pair, durations),
        Rule::constant => Ok(Expr::Constant(pair.as_str() == "true")),
        Rule::has => Ok(Expr::Has(unquote(&next(&mut children(pair))))),
        Rule::count | Rule::skew => count(pair),
        _ => test(pair, durations),
    }
}

fn term(pair: Pair<'_, Rule>, durations: &[&str]) -> Result<Expr, ParseError> {
    let (negations, inner): (Vec<_>, Vec<_>) =
        children(pair).partition(|child| child.as_rule() == Rule::not);
    if let Some(excess) = negations.get(MAX_DEPTH) {
        return Err(syntax::too_deep(excess.as_span().start()..excess.as_span().end()));
    }
    let inner = lower(next(&mut inner.into_iter()), durations)?;
    Ok(negations.iter().fold(inner, |expr, _| !expr))
}

fn test(pair: Pair<'_, Rule>, durations: &[&str]) -> Result<Expr, ParseError> {
    let mut parts = children(pair);
    let key = unquote(&next(&mut parts));
    let Some(operator) = parts.next() else { return Ok(Expr::Flag(key)) };
    match operator.as_rule() {
        Rule::matches => Ok(Expr::Matches(key, pattern(&next(&mut parts))?)),
        Rule::order => {
            let value = next(&mut parts);
            let bound = if durations.contains(&key.as_str()) {
                Bound::of_duration(&unquote(&value))
                    .map_err(|error| ParseError::at(error.to_string(), value.as_span()))?
            } else {
                syntax::bound(&unquote(&value), value.as_span())?
            };
            Ok(Expr::Order(key, syntax::comparison(operator.as_str()), bound))
        }
        rule => {
            let one_of = Expr::OneOf(key, parts.map(|value| unquote(&value)).collect());
            Ok(if rule == Rule::not_in || operator.as_str() == "!=" { !one_of } else { one_of })
        }
    }
}

/// Runs before any pattern is compiled.
fn check_caseless_classes(pairs: Pairs<'_, Rule>) -> Result<(), ParseError> {
    let mut classes = 0;
    let mut pairs = pairs.flatten();
    while pairs.any(|pair| pair.as_rule() == Rule::matches) {
        let value = next(&mut pairs);
        let text = unquote(&value);
        classes += caseless::wide_classes(&text);
        if classes > MAX_CASELESS_CLASSES {
            return Err(ParseError::at(too_many_classes(), value.as_span()));
        }
    }
    Ok(())
}

fn pattern(value: &Pair<'_, Rule>) -> Result<Pattern, ParseError> {
    compile(&unquote(value)).map_err(|message| ParseError::at(message, value.as_span()))
}

fn compile(text: &str) -> Result<Pattern, String> {
    Pattern::new(text).map_err(|error| {
        // The last line has the cause; the others draw the pattern, which the caller does too.
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("bad regular expression: {cause}")
    })
}

/// A regular expression by itself, within the limits of one in a constraint.
impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if caseless::wide_classes(text) > MAX_CASELESS_CLASSES {
            return Err(too_many_classes());
        }
        compile(text)
    }
}

fn too_many_classes() -> String {
    format!(
        "the patterns that ignore case are over the limit of {MAX_CASELESS_CLASSES} wide classes"
    )
}

fn count(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    let is_skew = pair.as_rule() == Rule::skew;
    let mut parts = children(pair).peekable();
    let target = next(&mut parts);
    let place = target.as_span();
    let mut target = target.into_inner().rev();
    let tag = unquote(&next(&mut target));
    let namespace = target.next().map_or(Namespace::Own, namespace);
    if is_skew && namespace == Namespace::Others {
        return Err(ParseError::at("`skew` does not take `not-self/`".to_owned(), place));
    }
    let scope = unquote(&next(&mut parts));
    let mut skew = Skew::new(Expr::Constant(true), 1);
    if parts.next_if(|it| it.as_rule() == Rule::domains).is_some() {
        skew.domains = syntax::whole_number(&next(&mut parts), u32::MAX)?;
    }
    if parts.next_if(|it| it.as_rule() == Rule::among).is_some() {
        skew.among = among(next(&mut parts))?;
    }
    let comparison = syntax::comparison(next(&mut parts).as_str());
    let bound = syntax::whole_number(&next(&mut parts), u32::MAX)?;
    let skew = is_skew.then(|| skew.into());
    Ok(Expr::Count(Count { namespace, tag, scope, comparison, bound, skew }))
}

fn among(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    let mut inner = pair.clone().into_inner().flatten();
    match inner.find(|it| matches!(it.as_rule(), Rule::count | Rule::skew)) {
        Some(count) => {
            Err(ParseError::at("`where` can test attributes only".to_owned(), count.as_span()))
        }
        None => lower(pair, &[]),
    }
}

fn namespace(pair: Pair<'_, Rule>) -> Namespace {
    let mut parts = pair.into_inner();
    match next(&mut parts).as_str() {
        "self" => Namespace::Own,
        "not-self" => Namespace::Others,
        "all" => Namespace::All,
        "job" => Namespace::Job(unquote(&next(&mut parts))),
        _ => Namespace::JobsTagged(unquote(&next(&mut parts))),
    }
}

/// A backslash escapes only the quote and itself, so `"\d+"` is the pattern that it looks like.
fn unquote(pair: &Pair<'_, Rule>) -> String {
    let text = pair.as_str();
    let Some(quote) = text.chars().next().filter(|c| Native::QUOTES.contains(*c)) else {
        return text.to_owned();
    };
    let mut chars = text[1..text.len() - 1].chars().peekable();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && (*next == quote || *next == '\\'));
        plain.push(escaped.unwrap_or(c));
    }
    plain
}
