//! The tree that every dialect lowers to.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use heddle_units::Quantity;
use regex::{Regex, RegexBuilder};

use crate::Version;

/// Keeps one pattern from taking much memory or time to compile.
const MAX_COMPILED_PATTERN: usize = 1 << 20;

/// A test of one node. It displays in the native dialect, and parses back to the same tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Expr {
    /// `true` or `false`.
    Constant(bool),
    /// `ssd`: the attribute is `true`. False where it is absent.
    Flag(String),
    /// `has(fpga)`.
    Has(String),
    /// `key == a` or `key in (a, b)`. False where the key is absent.
    OneOf(String, Vec<String>),
    /// `key >= 200Gi`, never with `==` or `!=`. False where the key is absent.
    Order(String, Comparison, Bound),
    /// `key =~ "^gpu-"`. False where the key is absent.
    Matches(String, Pattern),
    /// `count(db, rack) < 3`. False where the scope is absent.
    Count(Count),
    /// `!a`.
    Not(Box<Expr>),
    /// `a && b`. Build it with [`Expr::all`].
    All(Vec<Expr>),
    /// `a || b`. Build it with [`Expr::any`].
    Any(Vec<Expr>),
}

impl Expr {
    /// The conjunction of `parts`, with nested conjunctions flattened.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part {
            Self::All(inner) => inner,
            other => vec![other],
        });
        Self::join(flat.collect(), Self::All, true)
    }

    /// The disjunction of `parts`, with nested disjunctions flattened.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part {
            Self::Any(inner) => inner,
            other => vec![other],
        });
        Self::join(flat.collect(), Self::Any, false)
    }

    fn join(mut parts: Vec<Self>, several: fn(Vec<Self>) -> Self, empty: bool) -> Self {
        if parts.len() > 1 { several(parts) } else { parts.pop().unwrap_or(Self::Constant(empty)) }
    }

    /// The parts that must all hold: those of a top-level `&&`, or else the whole.
    pub fn clauses(&self) -> &[Self] {
        match self {
            Self::Constant(true) => &[],
            Self::All(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// The tests under all the `!`, `&&` and `||`, from left to right.
    pub fn tests(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.tests(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
            test => vec![test],
        }
    }

    /// A rough upper bound on the bytes of its compiled patterns. One that is slow to compile counts as large.
    pub fn pattern_bytes(&self) -> usize {
        let each = self.tests().into_iter().map(|test| match test {
            Self::Matches(_, Pattern(compiled)) => compiled.bytes,
            Self::Count(Count { skew: Some(skew), .. }) => skew.among.pattern_bytes(),
            _ => 0,
        });
        each.sum()
    }

    /// The attribute that a test reads; for a count, its scope.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Flag(key)
            | Self::Has(key)
            | Self::OneOf(key, _)
            | Self::Order(key, ..)
            | Self::Matches(key, _) => Some(key),
            Self::Count(count) => Some(&count.scope),
            Self::Constant(_) | Self::Not(_) | Self::All(_) | Self::Any(_) => None,
        }
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Not(inner) => 1 + inner.depth(),
            Self::Count(Count { skew: Some(skew), .. }) => 1 + skew.among.depth(),
            Self::All(parts) | Self::Any(parts) => {
                1 + parts.iter().map(Self::depth).max().unwrap_or(0)
            }
            _ => 0,
        }
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

/// One of the six comparison operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    NotEqual,
    AtLeast,
    Greater,
}

impl Comparison {
    pub(crate) const SYMBOLS: [(Self, &str); 6] = [
        (Self::Less, "<"),
        (Self::AtMost, "<="),
        (Self::Equal, "=="),
        (Self::NotEqual, "!="),
        (Self::AtLeast, ">="),
        (Self::Greater, ">"),
    ];

    /// Whether the operator accepts a left side that stands in `order` to the right.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }
}

/// The right side of `<` and its kin: a number, a version, or text such as `12.4` that can be both.
/// For a key that [`parse_with_durations`](crate::parse_with_durations) is given, it is a duration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    text: String,
    number: Option<Quantity>,
    version: Option<Version>,
    duration: Option<Duration>,
}

impl Bound {
    /// `None` if `text` is neither a number nor a version.
    pub fn new(text: &str) -> Option<Self> {
        let (number, version) = (text.parse().ok(), Version::parse_exact(text));
        (number.is_some() || version.is_some()).then(|| Self {
            text: text.to_owned(),
            number,
            version,
            duration: None,
        })
    }

    pub(crate) fn of_duration(text: &str) -> Result<Self, heddle_units::Error> {
        let duration = Some(heddle_units::parse_duration(text)?);
        Ok(Self { text: text.to_owned(), number: None, version: None, duration })
    }

    /// The bound as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bound as a number. Where there is one, it is the reading that the literal picks.
    pub fn number(&self) -> Option<Quantity> {
        self.number
    }

    /// The bound as a version.
    pub fn version(&self) -> Option<&Version> {
        self.version.as_ref()
    }

    /// The bound as a duration.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }
}

/// A regular expression that matches in linear time. Two are equal if their text is.
#[derive(Clone, Debug)]
pub struct Pattern(Compiled);

#[derive(Clone, Debug)]
struct Compiled {
    regex: Regex,
    /// See [`Expr::pattern_bytes`].
    bytes: usize,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self, regex::Error> {
        let build = |limit| RegexBuilder::new(text).size_limit(limit).build();
        let wide_classes = crate::caseless::wide_classes(text);
        if wide_classes == 0 {
            // `regex` does not say how large a pattern is, but gives up early at a limit.
            for limit in [8 << 10, 128 << 10] {
                if let Ok(regex) = build(limit) {
                    return Ok(Self(Compiled { regex, bytes: limit }));
                }
            }
        }
        let bytes = MAX_COMPILED_PATTERN * wide_classes.max(1);
        Ok(Self(Compiled { regex: build(MAX_COMPILED_PATTERN)?, bytes }))
    }

    /// Whether the pattern matches anywhere in `value`.
    pub fn is_match(&self, value: &str) -> bool {
        self.0.regex.is_match(value)
    }

    /// Text that every matching value starts with. It may be less than all that they share.
    ///
    /// ```
    /// # use heddle_grammar::{Dialect, Expr, parse};
    /// let prefix = |pattern: &str| match parse(&format!("a =~ '{pattern}'"), Dialect::Native) {
    ///     Ok(Expr::Matches(_, pattern)) => pattern.prefix().to_owned(),
    ///     _ => panic!(),
    /// };
    /// assert_eq!(prefix("^gpu-[0-9]"), "gpu-");
    /// assert_eq!(prefix("^gpus?-"), "gpu");
    /// assert_eq!(prefix("^gpu-|cpu-"), "");
    /// assert_eq!(prefix("gpu-"), "");
    /// ```
    pub fn prefix(&self) -> &str {
        let Some(rest) = self.text().strip_prefix('^') else { return "" };
        // Under a flag such as `(?x)`, a repetition need not follow at once what it repeats.
        if rest.contains('|') || rest.contains("(?") {
            return "";
        }
        let is_literal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '/' | ':');
        let after = rest.trim_start_matches(is_literal);
        let length = rest.len() - after.len();
        let repeats_the_last = after.starts_with(['*', '?', '+', '{']);
        &rest[..length.saturating_sub(usize::from(repeats_the_last))]
    }

    pub(crate) fn text(&self) -> &str {
        self.0.regex.as_str()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

/// A test of how many tagged tasks run on the nodes that share the candidate's value of `scope`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Count {
    /// Whose tasks count.
    pub namespace: Namespace,
    /// The tag that they must carry.
    pub tag: String,
    /// The attribute that groups nodes.
    pub scope: String,
    /// How the count must compare with `bound`.
    pub comparison: Comparison,
    /// The number compared with.
    pub bound: u32,
    /// If set, it is written `skew(..)`, and the lowest count of any domain is subtracted.
    pub skew: Option<Box<Skew>>,
}

impl Count {
    /// `count(namespace/tag, scope) comparison bound`.
    pub fn new(
        namespace: Namespace,
        tag: String,
        scope: String,
        comparison: Comparison,
        bound: u32,
    ) -> Self {
        Self { namespace, tag, scope, comparison, bound, skew: None }
    }
}

/// The domains among which a [`Count`] is compared with the lowest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Skew {
    /// Only these nodes make up domains, and only their tasks count. It has no count of its own.
    pub among: Expr,
    /// While there are fewer domains than this, the lowest count is zero.
    pub domains: u32,
}

impl Skew {
    /// From its two fields.
    pub fn new(among: Expr, domains: u32) -> Self {
        Self { among, domains }
    }
}

/// The jobs whose tasks a [`Count`] sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Namespace {
    /// `self/`, the default: the job of the task being placed.
    Own,
    /// `not-self/`.
    Others,
    /// `all/`.
    All,
    /// `job/NAME/`, which is YARN's `app-id/`.
    Job(String),
    /// `job-tag/TAG/`, which is YARN's `app-tag/`.
    JobsTagged(String),
}
