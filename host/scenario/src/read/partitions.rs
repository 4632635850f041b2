//! `partitions`, and those that are made by being named.

use heddle_core::{DEFAULT, PartitionConfig};
use heddle_grammar::did_you_mean;
use heddle_wire::spec;
use indexmap::IndexMap;

use super::events::Timeline;
use super::{Names, queues, set, settings};
use crate::Diagnostic;
use crate::compact::CompactNode;
use crate::value::{Result, Value};

/// Shorter names that differ in one letter are seldom slips: `cpu` and `gpu`, `lab` and `labs`.
const MIN_MISSPELT: usize = 5;

pub(super) fn read(
    mut declared: IndexMap<String, spec::Partition>,
    place: &Value,
    names: &Names,
) -> Result<Vec<PartitionConfig>> {
    let mut all = Vec::new();
    for name in &names.partitions {
        let mut partition = PartitionConfig::new(name);
        if let Some(given) = declared.swap_remove(name) {
            set(&mut partition.exclusive, given.exclusive);
            partition.reclaim = given.reclaim.map(settings::reclaim);
            partition.borrowing =
                queues::borrowing(given.borrow_from, given.min_grace, place.at(name), names)?;
        }
        all.push(partition);
    }
    Ok(all)
}

/// Naming a partition makes it, so a slip in the name splits a partition or leaves it empty.
pub(super) fn slips(
    root: &Value,
    nodes: &[(CompactNode, Value)],
    timeline: &Timeline,
) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    let mut declared = Vec::new();
    // Each name so far, with its lower case.
    let mut known = IndexMap::from([(DEFAULT, DEFAULT.to_owned())]);
    for (key, _) in root.get("partitions").map_or(Ok(&[][..]), Value::entries)? {
        let name = key.text()?;
        let lower = name.to_lowercase();
        if let Some((other, _)) = known.iter().find(|(other, it)| **other != name && **it == lower)
        {
            warnings.push(key.error(format!("`{name}` and `{other}` are two partitions")));
        }
        declared.push(name);
        known.insert(name, lower);
    }
    let of_nodes = nodes.iter().map(|(node, source)| (&*node.template.partition, source));
    for (name, source) in of_nodes.chain(timeline.partitions()) {
        if known.contains_key(name) {
            continue;
        }
        let lower = name.to_lowercase();
        let hint = match known.iter().find(|(_, other)| is_slip(&lower, other)) {
            Some((other, _)) => format!("; did you mean `{other}`?"),
            None => did_you_mean(name, declared.iter().copied()),
        };
        if !hint.is_empty() {
            let cause = format!("this makes a partition `{name}` that is not declared{hint}");
            warnings.push(source.blame(name, cause));
        }
        known.insert(name, lower);
    }
    Ok(warnings)
}

/// Whether two names in lower case differ in at most one letter or separator. Names of a series, such
/// as `a100` and `h100` or `pool-a` and `pool-b`, are meant to differ.
fn is_slip(one: &str, other: &str) -> bool {
    let (one, other) = (one.as_bytes(), other.as_bytes());
    if one.len().abs_diff(other.len()) > 1 {
        return false;
    }
    let is_same = |(a, b): &(&u8, &u8)| a == b;
    let start = one.iter().zip(other).take_while(is_same).count();
    let (one_rest, other_rest) = (&one[start..], &other[start..]);
    let end = one_rest.iter().rev().zip(other_rest.iter().rev()).take_while(is_same).count();
    let difference = (&one_rest[..one_rest.len() - end], &other_rest[..other_rest.len() - end]);

    let is_letter = |at: usize| one.get(at).is_some_and(u8::is_ascii_alphabetic);
    let is_long = one.len().max(other.len()) >= MIN_MISSPELT;
    match difference {
        ([], []) => true,
        ([added], []) | ([], [added]) => is_long && !added.is_ascii_digit(),
        ([a], [b]) if a.is_ascii_alphanumeric() || b.is_ascii_alphanumeric() => {
            let is_inside_word = start > 0 && is_letter(start - 1) && is_letter(start + 1);
            is_long && is_inside_word && !a.is_ascii_digit() && !b.is_ascii_digit()
        }
        ([a], [b]) => a.is_ascii() && b.is_ascii(),
        ([a, b], [c, d]) => is_long && (a, b) == (d, c) && is_letter(start) && is_letter(start + 1),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_slip;

    #[test]
    fn a_slip_is_told_from_a_name_of_a_series() {
        let check = |pairs: &str, expected| {
            for (one, other) in pairs.split(' ').filter_map(|pair| pair.split_once('/')) {
                assert_eq!([is_slip(one, other), is_slip(other, one)], [expected; 2], "{one}");
            }
        };
        check("gpu/gpu acel/accel defualt/default defaolt/default a_b/a-b", true);
        check("cpu/gpu a100/h100 pool-a/pool-b teama/teamb rack1/rack10 r12-x/r21-x é/è", false);
    }
}
