//! Writes out the lists that the grants of a 0.2 plan share, so that the core sees only plain grants.
//!
//! If 2,000 partitions lend to each other, their lists of borrowers take 16 MB, which is over the
//! limit on an answer. So a plan can define a set of partitions once, and its grants can name the set.

use std::collections::BTreeMap;

use heddle_core::sharing::Grant;
use wasmtime::{Result, bail, ensure};

/// A plan's option `set:NAME` has partition ids, with spaces between them.
const SET_PREFIX: &str = "set:";

/// A grant's option that names a set. Its members borrow too, apart from the lender.
const BORROWERS_IN: &str = "borrowers-in";

/// A grant's option that names a set, whose members [`BORROWERS_IN`] leaves out.
const EXCEPT_IN: &str = "except-in";

/// A grant's option with the position of an earlier grant, whose weights replace its own.
const WEIGHTS_OF: &str = "weights-of";

/// The members and weights that all grants may refer to. Without a limit, a small answer could cost
/// the host any time and memory. This one lets 2,000 partitions lend to each other four times over.
const MAX_SHARED: usize = 16_000_000;

/// Takes the options above out of `grants`. Any other stays, and the core drops its grant.
pub(crate) fn write_out(grants: &mut [Grant], plan_options: &[(String, String)]) -> Result<()> {
    let sets = Sets::read(plan_options)?;
    let mut allowance = Allowance { left: MAX_SHARED };
    for position in 0..grants.len() {
        let (earlier, rest) = grants.split_at_mut(position);
        let grant = &mut rest[0];
        if let Some(name) = take_option(grant, BORROWERS_IN) {
            let members = sets.get(&name)?;
            let excepted = match take_option(grant, EXCEPT_IN) {
                Some(name) => sets.get(&name)?,
                None => &[],
            };
            allowance.spend(members.len())?;
            add_borrowers(grant, members, excepted);
        }
        if let Some(text) = take_option(grant, WEIGHTS_OF) {
            let Some(source) = text.parse().ok().and_then(|at: usize| earlier.get(at)) else {
                bail!(
                    "its grant {position} takes the weights of {text:.50?}, \
                     which is not the position of an earlier grant"
                );
            };
            allowance.spend(source.weights.as_ref().map_or(0, Vec::len))?;
            grant.weights.clone_from(&source.weights);
        }
    }
    Ok(())
}

fn take_option(grant: &mut Grant, key: &str) -> Option<String> {
    let position = grant.options.iter().position(|(other, _)| other == key)?;
    let (_, value) = grant.options.remove(position);
    Some(value)
}

/// `excepted` is sorted.
fn add_borrowers(grant: &mut Grant, members: &[u32], excepted: &[u32]) {
    grant.borrowers.reserve_exact(members.len());
    for &member in members {
        if member != grant.lender && excepted.binary_search(&member).is_err() {
            grant.borrowers.push(member);
        }
    }
}

/// By name. Each is sorted.
struct Sets<'a>(BTreeMap<&'a str, Vec<u32>>);

impl<'a> Sets<'a> {
    fn read(plan_options: &'a [(String, String)]) -> Result<Self> {
        let mut sets = BTreeMap::new();
        for (key, value) in plan_options {
            let Some(name) = key.strip_prefix(SET_PREFIX) else { continue };
            let mut members = Vec::new();
            for word in value.split_ascii_whitespace() {
                let Ok(id) = word.parse::<u32>() else {
                    bail!("its set {name:.50?} has {word:.50?}, which is not a partition's id");
                };
                members.push(id);
            }
            members.sort_unstable();
            members.dedup();
            let is_new = sets.insert(name, members).is_none();
            ensure!(is_new, "its plan defines the set {name:.50?} twice");
        }
        Ok(Self(sets))
    }

    fn get(&self, name: &str) -> Result<&[u32]> {
        match self.0.get(name) {
            Some(members) => Ok(members),
            None => bail!("a grant names the set {name:.50?}, which its plan does not define"),
        }
    }
}

/// What is left of [`MAX_SHARED`].
struct Allowance {
    left: usize,
}

impl Allowance {
    fn spend(&mut self, entries: usize) -> Result<()> {
        ensure!(
            entries <= self.left,
            "its grants are over the limit of {MAX_SHARED} shared borrowers and weights"
        );
        self.left -= entries;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
        pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    fn grant(lender: u32, borrowers: &[u32], options: &[(&str, &str)]) -> Grant {
        let mut grant = Grant::new(lender, borrowers.to_vec());
        grant.options = entries(options);
        grant
    }

    #[test]
    fn a_set_adds_its_members_but_the_lender_and_the_excepted() {
        let sets = entries(&[("set:all", "3 0 1 2 2"), ("set:near", "1 0"), ("other", "ignored")]);
        let mut grants = [
            grant(1, &[], &[(BORROWERS_IN, "all")]),
            grant(1, &[9], &[(EXCEPT_IN, "near"), (BORROWERS_IN, "all"), ("unknown", "")]),
        ];
        write_out(&mut grants, &sets).unwrap();
        assert_eq!(grants, [grant(1, &[0, 2, 3], &[]), grant(1, &[9, 2, 3], &[("unknown", "")])]);
    }

    #[test]
    fn a_grant_takes_the_weights_of_an_earlier_one() {
        let mut grants = [grant(0, &[1], &[]), grant(2, &[1], &[(WEIGHTS_OF, "0")])];
        grants[0].weights = Some(vec![(1, 5)]);
        write_out(&mut grants, &[]).unwrap();
        assert_eq!(grants[1].weights, Some(vec![(1, 5)]));
        assert_eq!(grants[1].options, []);
    }

    #[test]
    fn a_bad_set_or_reference_is_a_fault() {
        let cause = |sets: &[(&str, &str)], options: &[(&str, &str)]| {
            write_out(&mut [grant(0, &[], options)], &entries(sets)).unwrap_err().to_string()
        };
        assert!(cause(&[("set:a", "1 x")], &[]).contains(r#"has "x", which is not"#));
        assert!(cause(&[("set:a", "1"), ("set:a", "2")], &[]).contains("twice"));
        assert!(cause(&[], &[(BORROWERS_IN, "a")]).contains("does not define"));
        assert!(cause(&[], &[(WEIGHTS_OF, "0")]).contains("an earlier grant"));
    }

    #[test]
    fn members_and_weights_count_against_one_limit() {
        let ids = Vec::from_iter((0..4000).map(|id| id.to_string()));
        let sets = entries(&[("set:all", &ids.join(" "))]);
        let mut grants = vec![grant(0, &[], &[(BORROWERS_IN, "all")]); MAX_SHARED / ids.len()];
        grants[0].weights = Some(vec![(1, 5)]);
        write_out(&mut grants.clone(), &sets).unwrap();

        grants.push(grant(0, &[1], &[(WEIGHTS_OF, "0")]));
        let cause = write_out(&mut grants, &sets).unwrap_err().to_string();
        assert!(cause.contains("over the limit of 16000000"), "{cause}");
    }
}
