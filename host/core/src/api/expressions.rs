//! The expressions with which a policy answers, and what each kind may test.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_grammar::{Dialect, Expr, MAX_LENGTH, did_you_mean};

use super::{Error, one_line};

/// How the keys begin that test a task's tags.
pub(crate) const TAG: &str = "tag.";

const DURATION_KEYS: [&str; 2] = ["time-limit", "checkpoint"];
const JOB_KEYS: [&str; 6] = ["user", "queue", "priority", "gang", "time-limit", "checkpoint"];

/// One answer may have so many different expressions. Each test of nodes takes a bitmap.
const MAX_EXPRESSIONS: usize = 4096;

/// Those may together cost what four of a user's can.
const MAX_BYTES: usize = 4 * MAX_LENGTH;
const MAX_PATTERNS: usize = 4 * PATTERNS_IN_ONE;

/// The parser refuses more before it compiles any.
const PATTERNS_IN_ONE: usize = 64;

/// What an expression from a policy is a test of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TestOf {
    /// A node's attributes.
    Nodes,
    /// A task's `user`, `queue`, `priority`, `gang`, `tag.NAME`, `time-limit` and `checkpoint`.
    Jobs,
    /// The operator's data.
    Data,
}

impl TestOf {
    /// Reads a test in the native dialect, or says what is wrong with it.
    ///
    /// ```
    /// use heddle_core::policy::TestOf;
    ///
    /// assert!(TestOf::Jobs.parse("time-limit <= 2h || tag.resumable").is_ok());
    /// assert!(TestOf::Jobs.parse("usr == ada").unwrap_err().contains("did you mean `user`"));
    /// assert!(TestOf::Jobs.parse("time_limit <= 2h").unwrap_err().contains("mean `time-limit`"));
    /// assert!(TestOf::Nodes.parse("count(all/db, node) == 0").is_err());
    /// ```
    pub fn parse(self, text: &str) -> Result<Expr, String> {
        let parsed = match self {
            Self::Jobs => heddle_grammar::parse_with_durations(text, &DURATION_KEYS),
            Self::Nodes | Self::Data => heddle_grammar::parse(text, Dialect::Native),
        };
        let expr = parsed.map_err(|error| {
            let hint = if self == Self::Jobs { misspelt_duration_key(text) } else { String::new() };
            one_line(&format!("{error}{hint}"))
        })?;
        for test in expr.tests() {
            if matches!(test, Expr::Count(_)) {
                return Err("`count` and `skew` are for a task's own constraints".to_owned());
            }
            if self == Self::Jobs {
                check_job_test(test).map_err(|cause| one_line(&cause))?;
            }
        }
        Ok(expr)
    }
}

/// After such a key, a duration is what does not parse.
fn misspelt_duration_key(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    let others = words.filter(|word| !DURATION_KEYS.contains(word));
    others
        .map(|word| did_you_mean(word, DURATION_KEYS))
        .find(|hint| !hint.is_empty())
        .unwrap_or_default()
}

fn check_job_test(test: &Expr) -> Result<(), String> {
    let Some(key) = test.key() else { return Ok(()) };
    let is_tag = key.strip_prefix(TAG).is_some_and(|tag| !tag.is_empty());
    if !is_tag && !JOB_KEYS.contains(&key) {
        let hint = did_you_mean(key, JOB_KEYS);
        let known = JOB_KEYS.join(", ");
        return Err(format!("a job has no `{key}`, only {known} and tag.NAME{hint}"));
    }
    let (example, makes_sense) = match (key, test) {
        (_, Expr::Has(_)) => return Ok(()),
        ("user" | "queue", _) => (" == name", matches!(test, Expr::OneOf(..) | Expr::Matches(..))),
        ("priority", Expr::Order(_, _, bound)) => (" >= 10", bound.number().is_some()),
        ("priority", _) => (" >= 10", lists_only(test, |it| it.parse::<i32>().is_ok())),
        ("time-limit" | "checkpoint", Expr::Order(..)) => return Ok(()),
        ("time-limit" | "checkpoint", _) => {
            (" <= 2h", lists_only(test, |it| heddle_units::parse_duration(it).is_ok()))
        }
        (_, Expr::Flag(_)) => return Ok(()),
        _ => ("", lists_only(test, |it| it.to_ascii_lowercase().parse::<bool>().is_ok())),
    };
    if makes_sense {
        return Ok(());
    }
    Err(format!("`{test}` cannot be tested; `{key}` is tested as in `{key}{example}`"))
}

fn lists_only(test: &Expr, is_valid: impl Fn(&str) -> bool) -> bool {
    matches!(test, Expr::OneOf(_, literals) if literals.iter().all(|it| is_valid(it)))
}

/// Whether a test of jobs tells users apart.
pub(crate) fn reads_user(expr: &Expr) -> bool {
    expr.tests().iter().any(|test| test.key() == Some("user"))
}

/// Parses the expressions of one answer: each text once, and all within one budget.
#[derive(Default)]
pub(crate) struct Expressions<'a> {
    parsed: BTreeMap<(TestOf, &'a str), Result<Arc<Expr>, String>>,
    bytes: usize,
    patterns: usize,
}

impl<'a> Expressions<'a> {
    pub(crate) fn parse(&mut self, of: TestOf, text: &'a str) -> Result<Arc<Expr>, String> {
        if let Some(known) = self.parsed.get(&(of, text)) {
            return known.clone();
        }
        // The parser refuses a longer one at no cost, so that must not use up the budget of the others.
        if text.len() <= MAX_LENGTH {
            self.charge_for(text)?;
        }
        let parsed = of.parse(text).map(Arc::new);
        self.parsed.insert((of, text), parsed.clone());
        parsed
    }

    /// For tests that a policy gives when it is loaded, where a wrong one refuses it.
    pub(crate) fn parse_all(
        &mut self,
        of: TestOf,
        texts: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<Arc<Expr>>, Error> {
        let parse = |text: &'a String| {
            let refuse = |cause| Error::invalid(text, format!("in `{}`, {cause}", one_line(text)));
            self.parse(of, text).map_err(refuse)
        };
        texts.into_iter().map(parse).collect()
    }

    fn charge_for(&mut self, text: &str) -> Result<(), String> {
        let bytes = self.bytes + text.len();
        let patterns = self.patterns + text.matches("=~").count().min(PATTERNS_IN_ONE);
        if self.parsed.len() >= MAX_EXPRESSIONS || bytes > MAX_BYTES || patterns > MAX_PATTERNS {
            return Err(format!(
                "the policy is over the limit of {MAX_EXPRESSIONS} different expressions, \
                 with {MAX_BYTES} bytes and {MAX_PATTERNS} patterns in all"
            ));
        }
        self.bytes = bytes;
        self.patterns = patterns;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_does_not_suit_its_key_is_refused() {
        for text in ["user", "user > 3", "priority == high", "gang == yes", "time-limit", "tag."] {
            assert!(TestOf::Jobs.parse(text).is_err(), "{text}");
        }
        for text in
            ["has(user)", "queue =~ '^a'", "priority in (-1, 2)", "!gang", "checkpoint == 1h"]
        {
            assert!(TestOf::Jobs.parse(text).is_ok(), "{text}");
        }
    }

    #[test]
    fn the_budget_counts_each_text_once_and_no_text_that_is_too_long() {
        let too_long = "a".repeat(MAX_LENGTH + 1);
        let patterns = Vec::from_iter((0..=MAX_PATTERNS).map(|it| format!("a =~ 'x{it}'")));
        let (last, others) = patterns.split_last().unwrap();
        let mut expressions = Expressions::default();
        assert!(expressions.parse(TestOf::Nodes, &too_long).is_err());
        for text in others.iter().chain(others) {
            expressions.parse(TestOf::Nodes, text).unwrap();
        }
        assert!(expressions.parse(TestOf::Nodes, last).unwrap_err().contains("over the limit"));
        assert!(expressions.parse(TestOf::Nodes, "ssd").is_ok());
    }
}
