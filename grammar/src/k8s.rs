//! Lowers Kubernetes label selectors.

use pest::iterators::Pair;

use crate::syntax::{self, Syntax, next};
use crate::{Expr, ParseError};

#[derive(pest_derive::Parser)]
#[grammar = "k8s.pest"]
struct K8s;

impl Syntax<Rule> for K8s {
    const START: Rule = Rule::selector;

    fn describe(rule: Rule) -> &'static str {
        match rule {
            Rule::EOI => "the end",
            Rule::absent | Rule::test | Rule::key => "a label key",
            Rule::equality | Rule::order | Rule::membership => "an operator",
            Rule::integer => "a whole number",
            Rule::open => "`(`",
            Rule::close => "`)`",
            Rule::comma => "`,`",
            _ => "",
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Expr, ParseError> {
    let requirements = K8s::read(text)?.filter_map(|pair| match pair.as_rule() {
        Rule::absent => Some(Ok(!Expr::Has(next(&mut pair.into_inner()).as_str().to_owned()))),
        Rule::test => Some(test(pair)),
        _ => None,
    });
    requirements.collect::<Result<Vec<_>, _>>().map(Expr::all)
}

fn test(pair: Pair<'_, Rule>) -> Result<Expr, ParseError> {
    let mut parts = pair.into_inner();
    let key = next(&mut parts).as_str().to_owned();
    let Some(operator) = parts.next() else { return Ok(Expr::Has(key)) };
    if operator.as_rule() == Rule::order {
        let number = next(&mut parts);
        let bound = syntax::bound(number.as_str(), number.as_span())?;
        return Ok(Expr::Order(key, syntax::comparison(operator.as_str()), bound));
    }
    let values = parts.filter(|part| part.as_rule() == Rule::value);
    let one_of = Expr::OneOf(key, values.map(|value| value.as_str().to_owned()).collect());
    Ok(if matches!(operator.as_str(), "!=" | "notin") { !one_of } else { one_of })
}
